"""The built-in engine. Its reply is JSON Lines: the page's blocks, and then its lines."""

from pydantic import TypeAdapter

from pagemill_core.document.blocks import Block, Paragraph
from pagemill_core.document.lines import Line
from pagemill_core.document.spans import Span
from pagemill_worker.decoding.interface import ImageRule
from pagemill_worker.profiles.profile import Profile, Reading

TYPED_PAGE = "typed_page"
"""The `response_format` that asks for that reply. Any other request gets markdown."""

_RECORD: TypeAdapter[Line | Block] = TypeAdapter(Line | Block)


def as_record(part: Line | Block) -> str:
    return _RECORD.dump_json(part, exclude_none=True).decode() + "\n"


def parse(reply: str, prompt: str | None) -> Reading:
    parts, fault = [], None
    for record in filter(str.strip, reply.split("\n")):
        try:
            parts.append(_RECORD.validate_json(record))
        except ValueError:
            fault = "it is no typed page, so the engine may be of another release"
            if not record.startswith("{"):
                parts.append(Paragraph((Span(record),)))
    lines = tuple(part for part in parts if isinstance(part, Line))
    return Reading(tuple(part for part in parts if not isinstance(part, Line)), fault, lines=lines)


PROFILE = Profile(
    name="cpu",
    description="PP-OCRv6 small with rule-based layout. Needs no GPU and no download",
    weights="pagemill/cpu",
    licence="Apache-2.0",
    image=ImageRule(longest_side=2400),
    max_tokens=65_536,
    # The engine samples nothing, so a second attempt would repeat the first.
    temperatures=(0.0,),
    request_fields={"response_format": {"type": TYPED_PAGE}},
    parse=parse,
    can_loop=False,
    backend="cpu",
    context_size=65_536,
    slots=2,
)
