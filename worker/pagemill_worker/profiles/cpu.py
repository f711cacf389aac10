"""The built-in engine. Its reply is JSON Lines: the page's blocks, lines and findings."""

import re
from contextlib import suppress
from typing import cast, get_args

from pydantic import TypeAdapter

from pagemill_core.document.blocks import Block, Role
from pagemill_core.document.lines import Line
from pagemill_core.document.page import Finding
from pagemill_worker.decoding.interface import ImageRule
from pagemill_worker.markup.compose import Part, as_one, placed
from pagemill_worker.markup.markdown_blocks import read_markdown
from pagemill_worker.profiles.parsers.boxes import numbers_in, to_box
from pagemill_worker.profiles.profile import Profile, Reading

TYPED_PAGE = "typed_page"
"""The `response_format` that asks for that reply. Any other request gets markdown."""

_RECORD: TypeAdapter[Line | Finding | Block] = TypeAdapter(Line | Finding | Block)
_MARK = re.compile(r"^<!-- ([a-z]+)((?: [0-9]{1,4}){4}) -->$", re.MULTILINE)


def as_record(part: Line | Finding | Block) -> str:
    return _RECORD.dump_json(part, exclude_none=True).decode() + "\n"


def parse(reply: str, prompt: str | None) -> Reading:
    if not reply.startswith("{"):
        return _parse_markdown(reply)
    parts, records = [], reply.rstrip("\n").split("\n")
    for record in records:
        with suppress(ValueError):
            part = _RECORD.validate_json(record)
            # The first release's blocks hold markdown, which would reach users unescaped.
            if isinstance(part, Line | Finding) or '"markdown":' not in as_record(part):
                parts.append(part)
    return Reading(
        tuple(part for part in parts if not isinstance(part, Line | Finding)),
        "it holds what is neither a block nor a line" if len(parts) < len(records) else None,
        lines=tuple(part for part in parts if isinstance(part, Line)),
        findings=tuple(part for part in parts if isinstance(part, Finding)),
    )


def _parse_markdown(reply: str) -> Reading:
    """During an upgrade the sidecar may be of the first release, which knows no typed page."""
    stray, *fields = _MARK.split(reply)
    blocks = read_markdown(stray)
    for kind, numbers, markdown in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        found = read_markdown(markdown)
        if kind in get_args(Role) or kind == "figure":
            found = [as_one(found, cast(Part, kind))]
        blocks += placed(found, to_box(numbers_in(numbers), 1000, 1000))
    fault = "it does not start with a block's mark" if stray.strip() else None
    return Reading(tuple(blocks), fault)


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
    text_layer="auto",
    backend="cpu",
    context_size=65_536,
    slots=2,
)
