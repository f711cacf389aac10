"""LightOnOCR: markdown with HTML tables and LaTeX.

Asked for `grounding`, version 3 opens each region with its label and its box, in thousandths:

    ![title](113,608,263,623) ## Harvest
"""

import re
from dataclasses import dataclass, replace
from textwrap import dedent

from pagemill_core.document.blocks import Block, Heading
from pagemill_core.document.boxes import Box, around
from pagemill_core.exports.markdown.escape import printable
from pagemill_worker.decoding.interface import ImageRule
from pagemill_worker.markup.compose import Part, as_one, code, placed
from pagemill_worker.markup.markdown_blocks import read_inline, read_markdown
from pagemill_worker.markup.maths import formula
from pagemill_worker.profiles.parsers.boxes import numbers_in, to_box
from pagemill_worker.profiles.profile import UNCACHED_IMAGES, Profile, Reading

_SCALE = 1000
_MARK = re.compile(r"!\[([a-z_]++)(\+?)\]\(((?: *+[0-9]++ *+,){3} *+[0-9]++ *+)\)[ \t]*+")
_CUT_OFF_MARK = re.compile(r"^!(?:\[[a-z_]*+\+?(?:\](?:\([0-9, ]*+)?)?)?\Z", re.MULTILINE)
_LIST_ITEM = re.compile(r"(?:[-+*]|[0-9]++[.)]) ")
# The model sometimes escapes its dollars.
_INLINE_FORMULA = re.compile(r"\\?\$([^$]+?)\\?\$")
_DELIMITED_FORMULA = re.compile(r"\$|^\\[\[(]")

_HEADING_LEVELS = {"title": 1, "section": 2}
_ONE_BLOCK: dict[str, Part] = {
    **dict.fromkeys(("header", "page_header", "header_image"), "header"),
    **dict.fromkeys(("footer", "page_footer", "footer_image", "page_number"), "footer"),
    **dict.fromkeys(("footnote", "page_footnote"), "footnote"),
    **dict.fromkeys(("caption", "figure_title"), "caption"),
    # A chart's table is the model's estimate, not something that the page prints.
    **dict.fromkeys(("image", "figure", "chart"), "figure"),
}


@dataclass(slots=True)
class _Region:
    label: str
    bbox: Box | None
    text: str


def parse(reply: str, prompt: str | None) -> Reading:
    return Reading(tuple(read_markdown(reply)))


def parse_grounded(reply: str, prompt: str | None) -> Reading:
    unlabelled, *fields = _MARK.split(_CUT_OFF_MARK.sub("", printable(reply)))
    blocks = read_markdown(unlabelled)
    for region in _regions(fields):
        blocks += placed(_blocks(region), region.bbox)
    return Reading(tuple(blocks))


def _regions(fields: list[str]) -> list[_Region]:
    """What runs on, as into the next column, is one region with a box around both parts."""
    regions: list[_Region] = []
    for label, runs_on, corners, text in zip(*(fields[n::4] for n in range(4)), strict=True):
        region = _Region(label, to_box(numbers_in(corners), _SCALE, _SCALE), dedent(text).strip())
        if runs_on and regions and label == (last := regions[-1]).label:
            last.text = _joined(last, region.text)
            boxes = list(filter(None, (last.bbox, region.bbox)))
            last.bbox = around(boxes) if boxes else None
        else:
            regions.append(region)
    return regions


def _joined(region: _Region, more: str) -> str:
    text = region.text
    if region.label == "table" and more.startswith("<tr"):
        return text.removesuffix("</table>") + more
    if region.label in ("table", "chart", "code", "formula") or (
        region.label == "list" and _LIST_ITEM.match(more)
    ):
        return f"{text}\n{more}"
    return text + more if text.endswith("-") else f"{text} {more}"


def _blocks(region: _Region) -> list[Block]:
    """The model may leave out the markup that a label implies."""
    label, text = region.label, region.text
    if label == "code" and not text.startswith(("```", "~~~")):
        return [code(text)]
    if label == "formula" and (inline := _INLINE_FORMULA.fullmatch(text)):
        return [formula(inline[1])]
    if label == "formula" and not _DELIMITED_FORMULA.search(text):
        return [formula(text)]
    blocks = read_markdown(text)
    if label == "page_number" and region.bbox and region.bbox[3] < 0.5:
        return [as_one(blocks, "header")]
    if label in _ONE_BLOCK:
        return [as_one(blocks, _ONE_BLOCK[label])]
    # "1. Scope" reads as a list.
    if label in _HEADING_LEVELS and [block.type for block in blocks] in (["text"], ["list"]):
        return [Heading(_HEADING_LEVELS[label], read_inline(text))]
    return blocks


_SECOND = Profile(
    name="lightonocr-2",
    description="LightOnOCR-2 (1B): fast and accurate on whole pages, with tables and formulas",
    weights="lightonai/LightOnOCR-2-1B",
    licence="Apache-2.0",
    image=ImageRule(longest_side=1540),
    max_tokens=4096,
    temperatures=(0.2, 0.4, 0.7),
    top_p=0.9,
    parse=parse,
    context_size=8192,
    serve_flags=("--limit-mm-per-prompt", '{"image": 1}', *UNCACHED_IMAGES),
)

# The request with which the makers scored it.
_THIRD = replace(
    _SECOND,
    name="lightonocr-3",
    description="LightOnOCR-3 (1B): typed blocks with boxes, and heads and feet told apart",
    weights="lightonai/LightOnOCR-3-1B",
    licence="Apache-2.0 (unverified: see the model card)",
    prompt="grounding",
    max_tokens=12_288,
    temperatures=(0.1, 0.4, 0.7),
    top_p=1.0,
    request_fields={"chat_template_kwargs": {"enable_thinking": False}},
    parse=parse_grounded,
    context_size=16_384,
)

PROFILES = (
    _SECOND,
    _THIRD,
    *(
        replace(
            _THIRD,
            name=f"lightonocr-3-{size.lower()}",
            description=f"LightOnOCR-3 ({size}): typed blocks with boxes, from a larger image",
            weights=f"lightonai/LightOnOCR-3-{size}",
            image=ImageRule(longest_side=2048),
            context_size=18_000,
            # Room for a video, which no page is, would be taken from the pages' memory.
            serve_flags=("--limit-mm-per-prompt", '{"image": 1, "video": 0}', *UNCACHED_IMAGES),
        )
        for size in ("0.8B", "4B")
    ),
)
