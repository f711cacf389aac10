"""Surya 2: labelled HTML regions, for a whole page at once or for one region at a time."""

import json
from dataclasses import replace

from pagemill_core.document.blocks import Block, Formula, Heading, Paragraph
from pagemill_core.document.boxes import Box
from pagemill_core.document.spans import Span
from pagemill_core.exports.markdown.escape import printable
from pagemill_worker.decoding.interface import ImageRule
from pagemill_worker.markup.compose import Part, as_one, placed
from pagemill_worker.markup.html_blocks import html_blocks
from pagemill_worker.markup.html_tree import parse_html
from pagemill_worker.markup.tree import Element, Node
from pagemill_worker.profiles.parsers.boxes import numbers_in, to_box
from pagemill_worker.profiles.parsers.fences import without_fence
from pagemill_worker.profiles.profile import Gguf, LayoutPass, Profile, Reading, Region

_SCALE = 1000
_MAX_REGIONS = 200
_MAX_REGION_TOKENS = 8192
_MAX_PIXELS = 6_291_456

_BLANK = "Blank-Page"
_PICTURES = ("Image", "Figure", "Diagram")
_ONE_BLOCK: dict[str, Part] = {
    "Caption": "caption",
    "Footnote": "footnote",
    "Page-Header": "header",
    "Page-Footer": "footer",
    **dict.fromkeys(_PICTURES, "figure"),
}
_LABELS = (
    *_ONE_BLOCK,
    *("Section-Header", "Text", "List-Group", "Table", "Equation-Block", "Code-Block", "Form"),
    *("Complex-Block", "Chemical-Block", "Table-Of-Contents", "Bibliography", _BLANK),
)


def parse(reply: str, prompt: str | None) -> Reading:
    blocks: list[Block] = []
    loose: list[Node] = []
    labelled = False
    for node in _fragment(reply):
        if isinstance(node, Element) and "data-label" in node.attributes:
            labelled = True
            bbox = _box(node.attributes.get("data-bbox", ""))
            blocks += html_blocks(loose)
            blocks += _region_blocks(node.attributes["data-label"], bbox, [node])
            loose = []
        else:
            loose.append(node)
    blocks += html_blocks(loose)
    fault = "it holds no labelled regions" if blocks and not labelled else None
    return Reading(tuple(blocks), fault)


def parse_region(region: Region, reply: str) -> Reading:
    return Reading(tuple(_region_blocks(region.label, region.bbox, _fragment(reply))))


def find_regions(reply: str) -> tuple[Region, ...] | None:
    """One unreadable entry spoils the layout: leaving it out would lose its text unnoticed."""
    try:
        entries = json.loads(without_fence(reply, ("json",)))
        # The schema closes the list at its limit, whether or not the page has ended.
        if not isinstance(entries, list) or len(entries) >= _MAX_REGIONS:
            return None
        return tuple(_region(entry) for entry in entries if entry["label"] != _BLANK)
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        return None


def _region(entry: dict[str, str]) -> Region:
    label, bbox, count = str(entry["label"]), _box(str(entry["bbox"])), max(0, int(entry["count"]))
    if bbox is None:
        raise ValueError("The region has no area.")
    # The count is an estimate. Room to spare costs nothing, and a cut-off reply costs an attempt.
    max_tokens = min(2 * count + 200, _MAX_REGION_TOKENS)
    return Region(label, bbox, max_tokens, has_text=label not in _PICTURES or count > 0)


def _fragment(reply: str) -> list[Node]:
    return parse_html(without_fence(printable(reply), ("html",))).children


def _box(corners: str) -> Box | None:
    return to_box(numbers_in(corners), _SCALE, _SCALE)


def _region_blocks(label: str, bbox: Box | None, nodes: list[Node]) -> list[Block]:
    blocks = html_blocks(nodes)
    if label in _ONE_BLOCK:
        return placed([as_one(blocks, _ONE_BLOCK[label])], bbox)
    return placed((_as_labelled(label, block) for block in blocks), bbox)


def _as_labelled(label: str, block: Block) -> Block:
    match label, block:
        case "Section-Header", Paragraph(spans):
            return Heading(2, spans)
        case "Equation-Block", Paragraph([Span(latex, "latex")]):
            return Formula(latex)
    return block


_IMAGE = ImageRule(dpi=192, min_pixels=50_176, max_pixels=_MAX_PIXELS, multiple_of=28)

_WHOLE_PAGE = Profile(
    name="surya-2",
    description="Surya 2: typed blocks with boxes, for the whole page in one request",
    weights="datalab-to/surya-ocr-2",
    licence="Modified AI Pubs OpenRAIL-M: commercial use above $5M needs a licence from Datalab",
    prompt=(
        "OCR this image to HTML. Each block is a div with data-label and data-bbox "
        "(x0 y0 x1 y1, normalized 0-1000)."
    ),
    image=_IMAGE,
    max_tokens=12_288,
    temperatures=(0.0, 0.2, 0.4, 0.6),
    top_p=0.1,
    retry_top_p=0.95,
    parse=parse,
    # The makers' 18,000 cannot hold the largest image beside the longest reply.
    context_size=20_480,
    # Without the makers' speculative decoding, which has crashed vLLM under load.
    serve_flags=(
        *("--dtype", "bfloat16"),
        *("--gpu-memory-utilization", "0.85"),
        "--enable-prefix-caching",
        *("--mm-processor-kwargs", json.dumps({"min_pixels": 3136, "max_pixels": _MAX_PIXELS})),
    ),
    gguf=Gguf(
        repository="datalab-to/surya-ocr-2-gguf",
        model_file="surya-2.gguf",
        projector_file="surya-2-mmproj.gguf",
    ),
)

_REGION_FIELDS = {
    "label": {"type": "string", "enum": list(_LABELS)},
    "bbox": {"type": "string", "pattern": f"^{' '.join(['[0-9]{1,4}'] * 4)}$"},
    "count": {"type": "integer", "minimum": 0},
}
_LAYOUT_SCHEMA = {
    "type": "array",
    "maxItems": _MAX_REGIONS,
    "items": {
        "type": "object",
        "properties": _REGION_FIELDS,
        "required": list(_REGION_FIELDS),
        "additionalProperties": False,
    },
}

PROFILES = (
    _WHOLE_PAGE,
    replace(
        _WHOLE_PAGE,
        name="surya-2-blocks",
        description="Surya 2: the layout first, then each block in a request of its own",
        prompt="OCR this block image to HTML.",
        max_tokens=_MAX_REGION_TOKENS,
        layout=LayoutPass(
            prompt=(
                'Output the layout of this image as JSON. Each entry is a dict with "label", '
                '"bbox", and "count" fields. Bbox is x0 y0 x1 y1, normalized 0-1000.'
            ),
            image=replace(_IMAGE, dpi=96),
            max_tokens=3072,
            request_fields={
                "response_format": {
                    "type": "json_schema",
                    "json_schema": {"name": "layout", "schema": _LAYOUT_SCHEMA},
                }
            },
            padding_pixels=4,
            find_regions=find_regions,
            parse_region=parse_region,
        ),
    ),
)
