"""The built-in engine. Its reply is markdown with a comment before each block:

    <!-- heading 118 74 562 101 -->
    # Quarterly report

The numbers are the block's left, top, right and bottom, in thousandths of the page.
"""

import re
from typing import cast, get_args

from pagemill_core.document.boxes import Box
from pagemill_core.document.written import BlockType, WrittenBlock
from pagemill_worker.decoding.interface import ImageRule
from pagemill_worker.profiles.profile import Profile, Reading

_SCALE = 1000
_MARK = re.compile(
    rf"^<!-- ({'|'.join(get_args(BlockType))})((?: [0-9]{{1,4}}){{4}})? -->$", re.MULTILINE
)
_CUT_OFF_MARK = re.compile(r"(?:\A|(?<=\n\n))<(?:!-?|!--(?: [a-z]*(?: [0-9]{0,4}){0,5}-?-?)?)?\Z")


def write_block(block: WrittenBlock) -> str:
    box = "".join(f" {round(side * _SCALE)}" for side in block.bbox or ())
    return f"<!-- {block.type}{box} -->\n{block.markdown}\n\n"


def parse(reply: str, prompt: str | None) -> Reading:
    stray, *fields = _MARK.split(_CUT_OFF_MARK.sub("", reply))
    blocks = [
        WrittenBlock(cast(BlockType, kind), markdown.strip(), _box(numbers))
        for kind, numbers, markdown in zip(fields[::3], fields[1::3], fields[2::3], strict=True)
        if markdown.strip() or kind == "figure"
    ]
    if stray.strip():
        fault = "The reply does not start with a block's mark."
        return Reading((WrittenBlock("text", stray.strip()), *blocks), fault)
    return Reading(tuple(blocks))


def _box(numbers: str | None) -> Box | None:
    if not numbers:
        return None
    left, top, right, bottom = (min(int(number) / _SCALE, 1.0) for number in numbers.split())
    return left, top, right, bottom


PROFILE = Profile(
    name="cpu",
    description="PP-OCRv6 small with rule-based layout. Needs no GPU and no download",
    weights="pagemill/cpu",
    licence="Apache-2.0",
    image=ImageRule(longest_side=2400),
    max_tokens=65_536,
    # The engine samples nothing, so a second attempt would repeat the first.
    temperatures=(0.0,),
    parse=parse,
    backend="cpu",
    context_size=65_536,
    slots=2,
)
