"""PaddleOCR-VL: the prompt chooses between text, a table, a formula and a chart."""

import json
import re

from pagemill_core.document.blocks import Block, Paragraph
from pagemill_core.exports.markdown.escape import printable
from pagemill_worker.decoding.interface import ImageRule
from pagemill_worker.markup.compose import placed, tidy
from pagemill_worker.markup.markdown_blocks import read_inline
from pagemill_worker.markup.maths import (
    DISPLAY_GROUPS,
    DISPLAY_MATHS,
    formula,
    spans_with_maths,
)
from pagemill_worker.markup.pipe_rows import read_pipe_rows
from pagemill_worker.profiles.parsers.otsl import OTSL_TAG, read_otsl
from pagemill_worker.profiles.profile import UNCACHED_IMAGES, Gguf, Profile, Reading

_PIXELS = {"min_pixels": 112_896, "max_pixels": 1_003_520}
_BREAK = re.compile(rf"(?=[$\\\n])(?:{DISPLAY_MATHS} | (?P<gap>\n[ \t]*+\n) | \\.)", re.VERBOSE)
_DELIMITER = re.compile(r"(?<!\\)(?:\$|\\[\[(])")


def parse(reply: str, prompt: str | None) -> Reading:
    text, task = printable(reply).strip(), (prompt or "").strip().lower()
    fault = None
    if first_tag := OTSL_TAG.search(text):
        blocks = [*_prose(text[: first_tag.start()]), read_otsl(text[first_tag.start() :])]
    elif task.startswith("formula") and not _DELIMITER.search(text):
        blocks = [formula(text)]
    elif task.startswith("chart") and "|" in text:
        blocks = [read_pipe_rows([line for line in text.split("\n") if line.strip()], read_inline)]
    else:
        blocks = _prose(text)
        if text and task.startswith("table"):
            fault = "it holds no table, which the prompt asks for"
    return Reading(tuple(placed(blocks)), fault)


def _prose(text: str) -> list[Block]:
    """The model writes plain text, so a `#` or a `*` is the page's own."""
    blocks, position = [], 0
    for match in _BREAK.finditer(text):
        if match.lastgroup:
            blocks.append(_paragraph(text[position : match.start()]))
            position = match.end()
        if match.lastgroup in DISPLAY_GROUPS:
            blocks.append(formula(match[match.lastgroup]))
    return [*blocks, _paragraph(text[position:])]


def _paragraph(text: str) -> Block:
    return Paragraph(tidy(spans_with_maths(text)))


PROFILE = Profile(
    name="paddleocr-vl",
    description="PaddleOCR-VL 1.5 (0.9B): simple pages, and crops of tables, formulas and charts",
    weights="PaddlePaddle/PaddleOCR-VL-1.5",
    licence="Apache-2.0 (unverified: see the model card)",
    prompt="OCR:",
    takes_prompt=True,
    image=ImageRule(
        dpi=200, min_pixels=_PIXELS["min_pixels"], max_pixels=_PIXELS["max_pixels"], multiple_of=28
    ),
    max_tokens=4096,
    temperatures=(0.0, 0.2, 0.5),
    retry_top_p=0.95,
    parse=parse,
    context_size=8192,
    serve_flags=(
        "--trust-remote-code",
        *("--max-num-batched-tokens", "16384"),
        # vLLM refuses these in a request, which is where the makers' client puts them.
        *("--mm-processor-kwargs", json.dumps(_PIXELS)),
        *UNCACHED_IMAGES,
    ),
    gguf=Gguf(repository="PaddlePaddle/PaddleOCR-VL-1.5-GGUF"),
)
