"""What an operator's file may say about a profile. `false` removes an optional value."""

import json
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from pagemill_worker.profiles.profile import Backend

_OWN_REQUEST_FIELDS = (
    *("model", "messages", "n", "stream"),
    *("max_tokens", "max_completion_tokens", "temperature", "top_p"),
)
_DERIVED_FLAGS = {
    "--model": "weights",
    "--served-model-name": "weights",
    "--max-model-len": "context_size",
    "--max-num-seqs": "slots",
}


def _request_fields(fields: dict[str, Any]) -> dict[str, Any]:
    if taken := [name for name in fields if name in _OWN_REQUEST_FIELDS]:
        raise ValueError(f"Pagemill sets {taken[0]!r} itself, from the profile's other fields")
    try:
        json.dumps(fields, allow_nan=False)
    except (TypeError, ValueError):
        raise ValueError("dates, nan and inf cannot be sent as JSON") from None
    return fields


def _flags(flags: list[str]) -> list[str]:
    for flag in flags:
        name = flag.partition("=")[0]
        if name.startswith("--") and " " in name:
            raise ValueError(f"write {flag!r} as separate strings, one for each argument")
        if field := _DERIVED_FLAGS.get(name.replace("_", "-")):
            raise ValueError(f"{name} follows from {field}; set that instead")
    return flags


_Removable = BeforeValidator(lambda value: None if value is False else value)
_Text = Annotated[str, Field(pattern=r"\S")]
_Name = Annotated[str, Field(pattern=r"^\S+$")]
_Count = Annotated[int, Field(ge=1)]
_Temperature = Annotated[float, Field(ge=0, le=2)]
_TopP = Annotated[Annotated[float, Field(gt=0, le=1)] | None, _Removable]
_Pixels = Annotated[Annotated[int, Field(ge=1, le=300_000_000)] | None, _Removable]
_RequestFields = Annotated[dict[str, Any], AfterValidator(_request_fields)]
_Flags = Annotated[list[str], AfterValidator(_flags)]


class Fields(BaseModel):
    """A field that is None here was either not given or removed: see `model_fields_set`."""

    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class ImageFields(Fields):
    longest_side: Annotated[Annotated[int, Field(ge=64, le=16_384)] | None, _Removable] = None
    dpi: Annotated[Annotated[int, Field(ge=10, le=1200)] | None, _Removable] = None
    min_pixels: _Pixels = None
    max_pixels: _Pixels = None
    multiple_of: Annotated[int, Field(ge=1, le=1024)] | None = None
    encoding: Literal["jpeg", "png"] | None = None
    jpeg_quality: Annotated[int, Field(ge=1, le=100)] | None = None


class LayoutFields(Fields):
    prompt: _Text | None = None
    image: ImageFields | None = None
    max_tokens: _Count | None = None
    request_fields: _RequestFields | None = None
    padding_pixels: Annotated[int, Field(ge=0, le=1000)] | None = None


class GgufFields(Fields):
    repository: _Name | None = None
    model_file: Annotated[_Text | None, _Removable] = None
    projector_file: Annotated[_Text | None, _Removable] = None
    serve_flags: _Flags | None = None


TABLES: dict[str, type[Fields]] = {"image": ImageFields, "layout": LayoutFields, "gguf": GgufFields}


class ProfileFields(Fields):
    base: _Name | None = None
    description: _Text | None = None
    weights: _Text | None = None
    licence: _Text | None = None
    prompt: Annotated[_Text | None, _Removable] = None
    takes_prompt: bool | None = None
    extracts: bool | None = None
    prompt_first: bool | None = None
    image: ImageFields | None = None
    max_tokens: _Count | None = None
    temperatures: Annotated[list[_Temperature], Field(min_length=1, max_length=20)] | None = None
    top_p: _TopP = None
    retry_top_p: _TopP = None
    request_fields: _RequestFields | None = None
    layout: LayoutFields | None = None
    text_layer: Literal["off", "auto"] | None = None
    backend: Backend | None = None
    context_size: _Count | None = None
    slots: Annotated[int, Field(ge=1, le=4096)] | None = None
    serve_flags: _Flags | None = None
    vllm_version: _Name | None = None
    gguf: GgufFields | None = None
