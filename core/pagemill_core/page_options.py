"""The job options that decide how a page is read."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from pagemill_core.as_typed import Keyword
from pagemill_core.export_names import NEED_PLACES, Exports, export_names
from pagemill_core.languages import Languages

Verify = Literal["sample", "full", "off"]


class SamplingOptions(BaseModel):
    """None stands for the profile's own value."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    prompt: str | None = Field(
        None, max_length=8000, description="Replaces the profile's prompt, if it takes one."
    )
    max_tokens: int | None = Field(None, ge=1, description="The longest reply for one page.")
    temperature: float | None = Field(None, ge=0, le=2, description="Of the first attempt.")
    top_p: float | None = Field(None, gt=0, le=1)
    image_size: int | None = Field(
        None, ge=64, description="The longest side of the image sent to the model, in pixels."
    )


class ReadingOptions(SamplingOptions):
    headers_footers: Keyword[Literal["keep", "omit"]] = Field(
        "keep",
        description="`omit` leaves running heads, feet and page numbers out of the markdown.",
    )
    text_layer: Keyword[Literal["off", "auto"]] | None = Field(
        None,
        description="`auto` reads a PDF's page from its own text where that is sound. The default "
        "is `auto` for `cpu`, and `off` for other models.",
    )
    language: Languages | None = Field(
        None, description="BCP 47 tags, separated by commas. A hint for reading scanned lines."
    )
    verify: Keyword[Verify] = Field(
        "sample",
        description="How a page without a sound text layer is checked: a second reader reads a "
        "few of its lines, every line, or none.",
    )
    fallback_model: Keyword[str] | None = Field(
        None, max_length=200, description="Reads a page again if it fails or is warned."
    )
    figures: bool = Field(
        False, description="Stores figure crops and links them from the markdown."
    )
    exports: Exports = Field(
        None,
        description="Any of `pdf`, `hocr` and `alto`, with commas, which imply `verify=full`. "
        "With `txt`, `chunks` or `source`, `output` gets those too.",
    )


class PageOptions(ReadingOptions):
    """As the ledger keeps them."""

    has_schema: bool = False

    @property
    def needs_places(self) -> bool:
        return self.has_schema or self.exports_places

    @property
    def exports_places(self) -> bool:
        return not NEED_PLACES.isdisjoint(export_names(self.exports))

    @property
    def languages(self) -> tuple[str, ...]:
        return tuple(self.language.split(",")) if self.language else ()
