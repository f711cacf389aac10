"""The shapes of a request's options."""

import re
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator
from pydantic_core import from_json

from pagemill_api.problems import invalid_option
from pagemill_core.as_typed import Keyword, Url, trimmed
from pagemill_core.page_options import ReadingOptions, SamplingOptions
from pagemill_core.page_ranges import parse_ranges, plain_selection
from pagemill_core.resources import Priority

LONGEST_URL = 8000
NO_FALLBACK = "none"
_VERBATIM = ("password", "reference", "filename", "prompt")


Verify = Keyword[Literal["sample", "full", "off"]]
FallbackModel = Annotated[
    Keyword[str] | None,
    Field(
        max_length=200,
        description="A profile that reads a page again if it fails or is warned, or `none`.",
    ),
]
ExtractionModel = Annotated[
    Keyword[str] | None, Field(max_length=200, description="The profile that fills `schema`.")
]


class RequestOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    model: Keyword[str] | None = Field(
        None, max_length=200, description="A profile from `/v1/models`."
    )
    pages: str | None = Field(None, max_length=20_000, examples=["1-3,7,10-"])
    password: str | None = Field(
        None, max_length=1000, repr=False, description="For an encrypted document. Never returned."
    )

    @model_validator(mode="before")
    @classmethod
    def _trim_and_drop_the_empty(cls, given: dict[str, Any]) -> dict[str, Any]:
        known = {field.alias or name for name, field in cls.model_fields.items()}
        tidy = {
            name: trimmed(value) if isinstance(value, str) and name not in _VERBATIM else value
            for name, value in given.items()
        }
        return {
            name: value
            for name, value in tidy.items()
            if name not in known or value not in (None, "")
        }

    @field_validator("*")
    @classmethod
    def _refuse_nul(cls, value: Any) -> Any:
        if isinstance(value, str) and "\0" in value:
            raise ValueError("may not hold a NUL character")
        return value

    @field_validator("pages", mode="before")
    @classmethod
    def _take_page_numbers(cls, value: Any) -> Any:
        numbers = value if isinstance(value, list) else [value]
        are_numbers = all(type(number) is int for number in numbers)
        return ",".join(map(str, numbers)) if are_numbers else value

    @field_validator("pages")
    @classmethod
    def _check_pages(cls, typed: str) -> str:
        selection = "1-" if typed.lower() == "all" else plain_selection(typed)
        parse_ranges(selection)
        return selection

    @field_validator("temperature", "top_p", mode="before", check_fields=False)
    @classmethod
    def _take_a_decimal_comma(cls, value: Any) -> Any:
        has_comma = isinstance(value, str) and re.fullmatch("[0-9],[0-9]+", value)
        return value.replace(",", ".") if has_comma else value


class SubmissionOptions(ReadingOptions, RequestOptions):
    """Of a job or a batch."""

    fallback_model: FallbackModel = None
    priority: Keyword[Priority] = "normal"
    webhook_url: Url | None = Field(
        None, max_length=LONGEST_URL, description="Told when it turns final."
    )
    reference: str | None = Field(None, max_length=500, description="Your own name for it.")
    metadata: dict[str, Any] = Field(
        default_factory=dict, description="Returned as given. In a form, JSON text."
    )
    output: Url | None = Field(
        None, max_length=1300, description="A granted `s3://` prefix that also gets the result."
    )
    cache: bool = Field(True, description="Reuses your earlier result for the same page.")
    fields_schema: dict[str, Any] | None = Field(
        None,
        alias="schema",
        description="A JSON Schema of fields to extract. In a form, JSON text.",
    )
    extraction_model: ExtractionModel = None

    @field_validator("metadata", "fields_schema", mode="before")
    @classmethod
    def _take_json_text(cls, value: Any) -> Any:
        return from_json(value, allow_inf_nan=False) if isinstance(value, str) else value


class JobOptions(SubmissionOptions):
    filename: str | None = Field(
        None, max_length=1000, description="Replaces the name from the upload or the URL."
    )


class JsonSubmission(JobOptions):
    """Exactly one of `url`, `base64`, `file_id` and `job_id`."""

    url: Url | None = Field(None, max_length=LONGEST_URL, description="`https://` or `s3://`.")
    base64: str | None = Field(None, repr=False, description="The document; a data URI will do.")
    file_id: Keyword[str] | None = Field(None, max_length=100, description="From `/v1/files`.")
    job_id: Keyword[str] | None = Field(
        None, max_length=100, description="An earlier job, whose document is read again."
    )


class BatchSubmission(SubmissionOptions):
    """Exactly one of `prefix` and `urls`."""

    prefix: Url | None = Field(None, max_length=1300, description="A granted `s3://` folder.")
    urls: list[Annotated[Url, Field(max_length=LONGEST_URL)]] | None = Field(
        None,
        min_length=1,
        max_length=10_000,
        description="`https://` or `s3://`. Blank ones are passed over.",
    )

    @field_validator("urls")
    @classmethod
    def _refuse_only_blanks(cls, urls: list[str]) -> list[str]:
        if not any(urls):
            raise ValueError("it holds no URL")
        return urls


class RetryOptions(SamplingOptions, RequestOptions):
    """`pages` defaults to those that did not succeed, and the rest to what was submitted."""

    verify: Verify | None = None
    fallback_model: FallbackModel = None
    extraction_model: ExtractionModel = None


SomeOptions = TypeVar("SomeOptions", bound=BaseModel)


def parse_options(kind: type[SomeOptions], given: dict[str, Any]) -> SomeOptions:
    try:
        return kind.model_validate(given)
    except ValidationError as invalid:
        raise invalid_option(invalid.errors()) from None
