"""olmOCR 2: front matter that may dispute the page's rotation, then markdown."""

import re
from dataclasses import replace

from pagemill_core.document.boxes import Box
from pagemill_core.exports.markdown.escape import printable
from pagemill_worker.decoding.interface import ImageRule
from pagemill_worker.markup.markdown_blocks import read_markdown
from pagemill_worker.profiles.profile import Profile, Reading

_KEYS = ("primary_language", "is_rotation_valid", "rotation_correction", "is_table", "is_diagram")

# Not read as YAML: the body may follow broken front matter, and its text must survive.
_FRONT_MATTER = re.compile(
    rf"\s*+---[ \t]*+\n(?P<fields>(?:(?:{'|'.join(_KEYS)}):[ \t]*+\S*+[ \t]*+(?:\n|\Z))++)"
    r"(?P<end>---[ \t]*+(?:\n|\Z))?"
)
_FIGURE_FILE = re.compile(r"page" + r"_([0-9]{1,5})" * 4 + r"\.png")


def parse(reply: str, prompt: str | None) -> Reading:
    text = printable(reply)
    front = _FRONT_MATTER.match(text)
    blocks = read_markdown(text[front.end() :] if front else text, _pixel_box)
    reading = Reading(
        tuple(replace(block, bbox=None) for block in blocks),
        pixel_boxes={index: block.bbox for index, block in enumerate(blocks) if block.bbox},
    )
    if not text.strip():
        return reading
    fields = dict(re.findall(r"(\w+):[ \t]*(\S*)", front["fields"].lower())) if front else {}
    upright, correction = fields.get("is_rotation_valid"), fields.get("rotation_correction")
    if not (front and front["end"] and len(fields) == len(_KEYS)):
        return replace(reading, fault="it does not open with olmOCR's front matter")
    if upright not in ("true", "false") or correction not in ("0", "90", "180", "270"):
        return replace(reading, fault="its front matter gives no usable rotation")
    # The model counts counter-clockwise.
    return replace(reading, turn_clockwise=0 if upright == "true" else -int(correction) % 360)


def _pixel_box(file_name: str) -> Box | None:
    named = _FIGURE_FILE.fullmatch(file_name)
    if not named:
        return None
    left, top, width, height = map(float, named.groups())
    return left, top, left + width, top + height


PROFILE = Profile(
    name="olmocr-2",
    description="olmOCR 2 (7B): strong on hard scans; needs 12 GB of GPU memory",
    weights="allenai/olmOCR-2-7B-1025-FP8",
    licence="Apache-2.0 (unverified: see the model card)",
    # The model was trained on exactly these words, "LateX" included.
    prompt=(
        "Attached is one page of a document that you must process. Just return the plain text "
        "representation of this document as if you were reading it naturally. Convert equations "
        "to LateX and tables to HTML.\n"
        "If there are any figures or charts, label them with the following markdown syntax "
        "![Alt text describing the contents of the figure](page_startx_starty_width_height.png)\n"
        "Return your output as markdown, with a front matter section on top specifying values for "
        "the primary_language, is_rotation_valid, rotation_correction, is_table, and is_diagram "
        "parameters."
    ),
    prompt_first=True,
    image=ImageRule(longest_side=1288),
    max_tokens=8000,
    temperatures=(0.1, 0.1, 0.2, 0.3, 0.5, 0.8, 0.9, 1.0),
    parse=parse,
    context_size=16_384,
    serve_flags=("--limit-mm-per-prompt", '{"video": 0}'),
)
