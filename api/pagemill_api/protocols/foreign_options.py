"""Requests written for another service: each option is honoured, or refused by its name."""

from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, model_validator

from pagemill_api.options import FallbackModel, Verify
from pagemill_core.errors import InvalidOption
from pagemill_core.settings import Settings


class ForeignOptions(BaseModel):
    """Null counts as not given."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    UNSUPPORTED: ClassVar[dict[str, list[Any]]] = {}
    """Options that Pagemill lacks, each with the values that ask for nothing."""
    WITHOUT_EFFECT: ClassVar[frozenset[str]] = frozenset()
    """Labels and hints, on which no reply of the other service depends either."""

    @model_validator(mode="before")
    @classmethod
    def _keep_what_is_asked(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        asked = {
            name: value
            for name, value in given.items()
            if value is not None
            and value not in cls.UNSUPPORTED.get(name, [])
            and name not in cls.WITHOUT_EFFECT
        }
        if refused := [name for name in asked if name in cls.UNSUPPORTED]:
            raise InvalidOption(
                f"{', '.join(refused)}: Pagemill cannot honour this. Leave it out of the request."
            )
        return asked


class CheckOptions(ForeignOptions):
    """Pagemill's own, which a request may have beside the other service's."""

    verify: Verify | None = None
    fallback_model: FallbackModel = None

    def checks(self) -> dict[str, Any]:
        return self.model_dump(include=set(CheckOptions.model_fields), exclude_none=True)


def profile_named(model: str | None, settings: Settings) -> str:
    if not model or model == "default" or model.startswith("mistral-ocr"):
        return settings.default_model
    return model
