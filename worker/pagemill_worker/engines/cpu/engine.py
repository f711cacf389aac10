"""The CPU engine as the server sees it."""

import math
import threading
from collections.abc import Iterator

import cv2
import numpy as np
from PIL.Image import Image

from pagemill_core.document.written import WrittenBlock
from pagemill_worker.engines.cpu.page import lay_out
from pagemill_worker.engines.cpu.reader import Reader
from pagemill_worker.engines.engine import BadPrompt, Finish, Prompt
from pagemill_worker.profiles.cpu import PROFILE, write_block

CHARACTERS_PER_TOKEN = 4
"""The engine has no tokens, but usage and `max_tokens` are counted in them."""
MAX_SIDE = 5000


class CpuEngine:
    context_size = PROFILE.context_size

    def __init__(self) -> None:
        self._reader = Reader()

    def generate(self, prompt: Prompt, stop: threading.Event) -> Iterator[str | Finish]:
        if len(prompt.images) != 1:
            raise BadPrompt("The CPU engine reads exactly one image in a request.", "messages")
        room = (prompt.max_tokens or self.context_size) * CHARACTERS_PER_TOKEN
        length = 0
        for piece in map(write_block, self.read(prompt.images[0], stop)):
            yield piece[: room - length]
            length += len(piece)
            if length > room:
                break
        tokens = math.ceil(min(length, room) / CHARACTERS_PER_TOKEN)
        yield Finish("length" if length > room else "stop", 0, tokens)

    def read(self, image: Image, stop: threading.Event) -> list[WrittenBlock]:
        """Takes an RGB image. Returns nothing once `stop` is set."""
        if max(image.size) > MAX_SIDE:
            image = image.reduce(math.ceil(max(image.size) / MAX_SIDE))
        page = cv2.cvtColor(np.asarray(image), cv2.COLOR_RGB2BGR)
        transcripts = self._reader.transcribe(page, stop)
        return [] if stop.is_set() else lay_out(page, transcripts)
