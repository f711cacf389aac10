"""A model is data plus a parser."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from pagemill_core.document.blocks import Block
from pagemill_core.document.boxes import Box
from pagemill_core.document.lines import Line
from pagemill_core.document.page import Finding
from pagemill_worker.decoding.interface import ImageRule, Size
from pagemill_worker.profiles.parsers.boxes import to_box

Backend = Literal["vllm", "llamacpp", "transformers", "cpu"]

UNCACHED_IMAGES = ("--mm-processor-cache-gb", "0", "--no-enable-prefix-caching")
"""Serve flags: no two pages are alike, so vLLM's caches would only cost time and memory."""

PARSER_REVISION = 5
"""Raise it when a parser makes another page of the same reply, so that cached pages are redone."""

VLLM_VERSION, TRANSFORMERS_VERSION = "0.32.0", "5.19.0"
"""The pair on which CI loads every built-in model. Either, changed alone, has broken LightOnOCR."""
CUDA_VERSION, LEAST_DRIVER = (13, 0), 580
"""What that vLLM is built for, and the first NVIDIA driver that runs it."""

_NO_EFFECT_ON_A_PAGE = frozenset(
    {"description", "licence", "takes_prompt", "slots", "reads_pages", "extracts"}
)


@dataclass(frozen=True, slots=True)
class Region:
    """A part of the page, found by a layout pass and read in a request of its own."""

    label: str
    bbox: Box
    max_tokens: int
    has_text: bool
    """False for a picture, which becomes a block without a request."""


@dataclass(frozen=True, slots=True)
class Reading:
    """What a parser made of one reply. Parsers never raise and never drop text."""

    blocks: tuple[Block, ...]
    fault: str | None = None
    """Why the reply is not in the model's format; `blocks` then holds what could be saved."""
    turn_clockwise: int = 0
    """The model says that the page needs this many more degrees to stand upright."""
    pixel_boxes: Mapping[int, Box] = field(default_factory=dict)
    """By block index, boxes that the model gave in pixels, which only `on_image` can place."""
    lines: tuple[Line, ...] = ()
    findings: tuple[Finding, ...] = ()
    """What the reader itself says that it could not read."""
    regions: tuple[Region, ...] = ()
    """What a layout pass found, in place of blocks."""

    def on_image(self, size: Size) -> "Reading":
        """Gives the blocks their `pixel_boxes`, as fractions of the image that was sent."""
        blocks = list(self.blocks)
        for index, corners in self.pixel_boxes.items():
            blocks[index] = replace(blocks[index], bbox=to_box(corners, *size))
        return replace(self, blocks=tuple(blocks), pixel_boxes={})


@dataclass(frozen=True, slots=True, kw_only=True)
class LayoutPass:
    """A first request that finds the regions; the profile's own prompt then reads each."""

    prompt: str
    image: ImageRule
    max_tokens: int
    request_fields: Mapping[str, Any]
    padding_pixels: int
    find_regions: Callable[[str], tuple[Region, ...] | None]
    """None when the reply is no layout."""
    parse_region: Callable[[Region, str], Reading]


@dataclass(frozen=True, slots=True, kw_only=True)
class Gguf:
    repository: str
    model_file: str | None = None
    projector_file: str | None = None
    serve_flags: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Profile:
    name: str
    description: str
    weights: str
    """A Hub repository, and the name under which the server must serve the model."""
    licence: str
    reads_pages: bool = True
    extracts: bool = False
    """Whether it can fill a job's `schema` from text."""

    prompt: str | None = None
    takes_prompt: bool = False
    """Whether a job's `prompt` option may replace `prompt`."""
    prompt_first: bool = False
    image: ImageRule
    max_tokens: int
    temperatures: tuple[float, ...]
    """One per attempt."""
    top_p: float | None = None
    retry_top_p: float | None = None
    request_fields: Mapping[str, Any] = field(default_factory=dict)
    parse: Callable[[str, str | None], Reading]
    """Takes the reply and the prompt that it answers."""
    layout: LayoutPass | None = None
    can_loop: bool = True
    """False for a reader that generates nothing: what its reply repeats, the page repeats."""

    text_layer: Literal["off", "auto"] = "off"
    """For a job that does not say."""

    backend: Backend = "vllm"
    context_size: int
    """Tokens that one request needs: the image, the prompt and `max_tokens`."""
    slots: int | None = None
    """Requests that one server runs at once. With None, vLLM's follow the card's memory."""
    serve_flags: tuple[str, ...] = ()
    """For `vllm serve`, beside those derived from `weights`, `context_size` and `slots`."""
    vllm_version: str = VLLM_VERSION
    gguf: Gguf | None = None

    def fingerprint(self) -> str:
        """A hash of everything that decides a page's result, the same in every process."""
        facts = {key: fact for key, fact in asdict(self).items() if key not in _NO_EFFECT_ON_A_PAGE}
        text = json.dumps([PARSER_REVISION, facts], sort_keys=True, default=_function_name)
        return hashlib.sha256(text.encode()).hexdigest()


def _function_name(function: Callable[..., object]) -> str:
    return f"{function.__module__}.{function.__qualname__}"
