"""What Mistral's clients send to /v1/ocr."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from pagemill_api.options import ExtractionModel
from pagemill_api.protocols.foreign_options import CheckOptions, ForeignOptions
from pagemill_core.as_typed import Keyword, Url
from pagemill_core.errors import InvalidOption
from pagemill_core.page_ranges import Ranges, parse_ranges

_Index = Annotated[int, Field(ge=0, lt=10**8)]


class ImageUrl(ForeignOptions):
    WITHOUT_EFFECT = frozenset({"detail"})

    url: Url = Field(min_length=1, repr=False, description="`https://`, `s3://` or a data URI.")


class OcrDocument(ForeignOptions):
    """Exactly one of `document_url`, `image_url` and `file_id`."""

    type: Keyword[Literal["document_url", "image_url", "file"]] | None = None
    document_url: Url | None = Field(None, min_length=1, repr=False)
    document_name: str | None = None
    image_url: Annotated[Url, Field(min_length=1)] | ImageUrl | None = Field(None, repr=False)
    file_id: Keyword[str] | None = None

    @model_validator(mode="after")
    def _check_one_source(self) -> Self:
        if len({"document_url", "image_url", "file_id"} & self.model_fields_set) != 1:
            raise ValueError("give exactly one of `document_url`, `image_url` and `file_id`")
        return self

    @property
    def url(self) -> str | None:
        image = self.image_url
        return self.document_url or (image.url if isinstance(image, ImageUrl) else image)


class PageLayout(ForeignOptions):
    """The options that shape the reply."""

    include_image_base64: bool = False
    image_limit: NonNegativeInt | None = None
    image_min_size: NonNegativeInt = 0
    extract_header: bool = False
    extract_footer: bool = False
    include_blocks: bool = True
    table_format: Keyword[Literal["markdown", "html"]] | None = None
    confidence_scores_granularity: Keyword[Literal["page", "block", "word"]] | None = None


class NamedSchema(ForeignOptions):
    WITHOUT_EFFECT = frozenset({"name", "strict"})

    definition: dict[str, Any] = Field(alias="schema")
    description: str | None = None


class AnnotationFormat(ForeignOptions):
    type: Keyword[Literal["json_schema"]] = "json_schema"
    json_schema: NamedSchema


class OcrRequest(PageLayout, CheckOptions):
    UNSUPPORTED: ClassVar[dict[str, list[Any]]] = {"bbox_annotation_format": []}
    WITHOUT_EFFECT = frozenset({"id"})

    model: Keyword[str] | None = Field(
        None, description="A profile, or `mistral-ocr-*` for the default."
    )
    document: OcrDocument
    pages: (
        Annotated[list[_Index], Field(max_length=100_000)]
        | Annotated[str, Field(max_length=20_000)]
        | None
    ) = Field(None, description="From 0.", examples=[[0, 1], "0,2-4"])
    document_annotation_format: AnnotationFormat | None = None
    document_annotation_prompt: str | None = Field(None, max_length=8000)
    extraction_model: ExtractionModel = None

    def extraction(self) -> dict[str, Any]:
        """As a job's options. The prompt joins the schema's description, which the model sees."""
        if not self.document_annotation_format:
            if self.document_annotation_prompt:
                raise InvalidOption("document_annotation_prompt: it needs its format beside it.")
            return self.model_dump(include={"extraction_model"}, exclude_none=True)
        named = self.document_annotation_format.json_schema
        notes = named.definition.get("description"), named.description
        about = "\n".join(map(str, filter(None, (*notes, self.document_annotation_prompt))))
        schema = named.definition | ({"description": about} if about else {})
        return {"schema": schema, "extraction_model": self.extraction_model}

    def layout(self) -> PageLayout:
        """Without the document, which may be large, and need not be kept during the wait."""
        return PageLayout(**self.model_dump(include=set(PageLayout.model_fields)))

    def page_selection(self) -> str | None:
        """As a job's `pages`, which count from 1."""
        if isinstance(self.pages, str):
            runs = parse_ranges(self.pages, first_page=0)
        else:
            runs = _runs(self.pages or [])
        shifted = (f"{first + 1}-{'' if last is None else last + 1}" for first, last in runs)
        return ",".join(shifted) or None


def _runs(indexes: list[int]) -> Ranges:
    chosen = set(indexes)
    firsts = sorted(index for index in chosen if index - 1 not in chosen)
    lasts = sorted(index for index in chosen if index + 1 not in chosen)
    return list(zip(firsts, lasts, strict=True))
