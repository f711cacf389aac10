"""The options of a job. None means the default; the service checks the values."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict

if TYPE_CHECKING:
    from pydantic import BaseModel


class RetryOptions(TypedDict, total=False):
    model: str | None
    pages: str | int | Sequence[int] | None
    password: str | None
    prompt: str | None
    max_tokens: int | None
    temperature: float | None
    top_p: float | None
    image_size: int | None
    verify: Literal["sample", "full", "off"] | None
    fallback_model: str | None
    """A profile, or "none" to do without the service's own."""
    extraction_model: str | None


class JobOptions(RetryOptions, total=False):
    priority: Literal["low", "normal", "high"] | None
    webhook_url: str | None
    reference: str | None
    metadata: Mapping[str, Any] | None
    output: str | None
    headers_footers: Literal["keep", "omit"] | None
    text_layer: Literal["off", "auto"] | None
    language: str | None
    """BCP 47 tags, separated by commas."""
    figures: bool | None
    exports: str | Sequence[str] | None
    """Any of "pdf", "hocr" and "alto". With "txt", "chunks" or "source", `output` gets those."""
    schema: "Mapping[str, Any] | type[BaseModel] | None"
    """A JSON Schema or a Pydantic class, of the fields to extract."""
    cache: bool | None
    filename: str | None


def as_sent(options: Mapping[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value is not None}
    if not isinstance(pages := given.get("pages", ""), str | int):
        if not pages:
            # Left out, it would mean every page.
            raise ValueError("`pages` is empty. Leave it out to read every page.")
        given["pages"] = ",".join(map(str, pages))
    if not isinstance(exports := given.get("exports", ""), str):
        given["exports"] = ",".join(exports)
    if hasattr(given.get("schema"), "model_json_schema"):
        given["schema"] = given["schema"].model_json_schema()
    for name in ("metadata", "schema"):
        if isinstance(given.get(name), Mapping):
            given[name] = dict(given[name])
    return given
