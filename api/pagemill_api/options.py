"""A request's options: their shapes, and the checks that need the deployment's settings."""

import json
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator
from pydantic_core import from_json

from pagemill_api.problems import invalid_option
from pagemill_core.errors import InvalidOption, SetupError, TooLarge
from pagemill_core.ledger.fleet import ModelOffer, offered_models
from pagemill_core.page_options import PageOptions, SamplingOptions
from pagemill_core.page_ranges import parse_ranges
from pagemill_core.resources import Priority
from pagemill_core.services import Services

LONGEST_URL = 8000


class RequestOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    model: str | None = Field(None, max_length=200, description="A profile from `/v1/models`.")
    pages: str | None = Field(None, max_length=20_000, examples=["1-3,7,10-"])
    password: str | None = Field(
        None, max_length=1000, repr=False, description="For an encrypted PDF. Never returned."
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_the_empty(cls, given: dict[str, Any]) -> dict[str, Any]:
        return {
            name: value
            for name, value in given.items()
            if name not in cls.model_fields or value not in (None, "")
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

    @model_validator(mode="after")
    def _check_pages(self) -> Self:
        if self.pages is not None:
            parse_ranges(self.pages)
        return self


class JobOptions(PageOptions, RequestOptions):
    priority: Priority = "normal"
    webhook_url: str | None = Field(
        None, max_length=LONGEST_URL, description="Told when the job turns final."
    )
    reference: str | None = Field(None, max_length=500, description="Your own name for the job.")
    metadata: dict[str, Any] = Field(
        default_factory=dict, description="Returned as given. In a form, JSON text."
    )
    output: str | None = Field(
        None, max_length=1300, description="A granted `s3://` prefix that also gets the result."
    )
    cache: bool = Field(True, description="Reuses your earlier result for the same page.")
    filename: str | None = Field(
        None, max_length=1000, description="Replaces the name from the upload or the URL."
    )

    @field_validator("metadata", mode="before")
    @classmethod
    def _take_json_text(cls, value: Any) -> Any:
        return from_json(value, allow_inf_nan=False) if isinstance(value, str) else value


class JsonSubmission(JobOptions):
    """Exactly one of `url` and `base64`."""

    url: str | None = Field(None, max_length=LONGEST_URL, description="`https://` or `s3://`.")
    base64: str | None = Field(None, repr=False, description="The document; a data URI will do.")


class RetryOptions(SamplingOptions, RequestOptions):
    """`pages` defaults to those that did not succeed, and the rest to what was submitted."""


SomeOptions = TypeVar("SomeOptions", bound=BaseModel)


def parse_options(kind: type[SomeOptions], given: dict[str, Any]) -> SomeOptions:
    try:
        return kind.model_validate(given)
    except ValidationError as invalid:
        raise invalid_option(invalid.errors()) from None


def page_options_of(options: BaseModel) -> dict[str, Any]:
    return options.model_dump(include=set(PageOptions.model_fields), exclude_defaults=True)


def find_model(services: Services, name: str) -> ModelOffer:
    offers = offered_models(services.database)
    if name not in offers:
        raise InvalidOption(f"model: there is no {name!r}. Choose one of: {', '.join(offers)}.")
    return offers[name]


def check_default_model(services: Services) -> None:
    try:
        find_model(services, services.settings.default_model)
    except InvalidOption as unknown:
        raise SetupError(
            f"PAGEMILL_DEFAULT_MODEL{unknown.detail.removeprefix('model')} "
            "`pagemill migrate` adds those of PAGEMILL_PROFILES_FILE."
        ) from None


def check_sampling(services: Services, model: ModelOffer, options: SamplingOptions) -> None:
    if options.prompt is not None and not model.takes_prompt:
        raise InvalidOption(
            f"prompt: the model {model.name} takes none. Leave it out, or choose a model "
            "that has `takes_prompt` in /v1/models."
        )
    for name, value, limit in (
        ("max_tokens", options.max_tokens, services.settings.max_tokens),
        ("image_size", options.image_size, services.settings.max_image_size),
    ):
        if value is not None and value > limit:
            raise InvalidOption(f"{name}: this deployment allows at most {limit}.")


def metadata_text(metadata: dict[str, Any], limit: int) -> str:
    try:
        text = json.dumps(metadata, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    except ValueError:
        raise InvalidOption("metadata: a number in it is too large for JSON.") from None
    if len(text.encode()) > limit:
        raise TooLarge(f"metadata: it is larger than the limit of {limit:,} bytes.")
    return text
