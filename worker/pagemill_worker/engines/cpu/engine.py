"""The CPU engine as the server sees it."""

import math
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np
from PIL.Image import Image

from pagemill_core.document.blocks import Block, Paragraph
from pagemill_core.document.page import Page
from pagemill_core.document.spans import Span
from pagemill_core.exports.markdown.blocks import block_markdown
from pagemill_core.exports.text import block_text
from pagemill_worker.engines.chat_request import BadPrompt, Prompt
from pagemill_worker.engines.cpu.page import lay_out
from pagemill_worker.engines.cpu.reader import Reader
from pagemill_worker.engines.engine import Finish
from pagemill_worker.lines.illegible import illegible
from pagemill_worker.profiles.cpu import PROFILE, TYPED_PAGE, as_record

CHARACTERS_PER_TOKEN = 4
"""The engine has no tokens, but usage and `max_tokens` count the page's markdown in them."""
MAX_SIDE = 5000


class CpuEngine:
    context_size = PROFILE.context_size

    def __init__(self) -> None:
        self._reader = Reader()

    def generate(self, prompt: Prompt, stop: threading.Event) -> Iterator[str | Finish]:
        if len(images := prompt.images()) != 1:
            raise BadPrompt("The CPU engine reads exactly one image in a request.", "messages")
        room = (prompt.token_limit or self.context_size) * CHARACTERS_PER_TOKEN
        is_typed = prompt.response_format and prompt.response_format.type == TYPED_PAGE
        page, length = self.read(images[0], stop, prompt.languages), 0
        for block in page.blocks:
            markdown = _marked(block)
            if len(markdown) > (left := room - length):
                start = Paragraph((Span(block_text(block)[:left]),), bbox=block.bbox)
                yield as_record(start) if is_typed else markdown[:left]
                yield Finish("length", 0, room // CHARACTERS_PER_TOKEN)
                return
            yield as_record(block) if is_typed else markdown
            length += len(markdown)
        if is_typed:
            yield from map(as_record, page.lines)
            yield from map(as_record, page.findings)
        yield Finish("stop", 0, math.ceil(length / CHARACTERS_PER_TOKEN))

    def read(self, image: Image, stop: threading.Event, languages: Sequence[str] = ()) -> Page:
        """Takes an RGB image. Returns nothing once `stop` is set."""
        if max(image.size) > MAX_SIDE:
            image = image.reduce(math.ceil(max(image.size) / MAX_SIDE))
        page = cv2.cvtColor(np.asarray(image), cv2.COLOR_RGB2BGR)
        transcripts = self._reader.transcribe(page, stop, languages)
        if stop.is_set():
            return Page()
        read = lay_out(page, self._reader.legible(page, transcripts))
        return replace(read, findings=illegible(transcripts, read.lines, image.size))


def _marked(block: Block) -> str:
    """Under a comment that gives its type, and its box in thousandths of the page."""
    box = "".join(f" {round(side * 1000)}" for side in block.bbox or ())
    return f"<!-- {block.type}{box} -->\n{block_markdown(block)}\n\n"
