"""The CPU engine as the server sees it."""

import math
import threading
from collections.abc import Iterator

import cv2
import numpy as np

from pagemill_worker.engines.cpu.detection import Detector
from pagemill_worker.engines.cpu.models import open_model, usable_cores
from pagemill_worker.engines.engine import BadPrompt, Finish, Prompt
from pagemill_worker.layout.arrange import arrange
from pagemill_worker.layout.lines import TextLine
from pagemill_worker.profiles.cpu import PROFILE, write_block

CHARACTERS_PER_TOKEN = 4
"""The engine has no tokens, but usage and `max_tokens` are counted in them."""


class CpuEngine:
    context_size = PROFILE.context_size

    def __init__(self) -> None:
        self._detector = Detector(usable_cores())
        self._model = open_model("rec", usable_cores())
        self._alphabet = [
            "",
            *self._model.get_modelmeta().custom_metadata_map["character"].splitlines(),
            " ",
        ]

    def generate(self, prompt: Prompt, stop: threading.Event) -> Iterator[str | Finish]:
        if len(prompt.images) != 1:
            raise BadPrompt("The CPU engine reads exactly one image in a request.", "messages")
        page = cv2.cvtColor(np.asarray(prompt.images[0]), cv2.COLOR_RGB2BGR)
        h, w = page.shape[:2]
        lines = []
        for s in self._detector.find(page, min(2, 1280 / max(h, w))):
            matrix = cv2.getRotationMatrix2D((s.x, s.y), math.degrees(s.angle), 48 / s.height)
            width = max(16, round(s.width * 48 / s.height))
            matrix[:, 2] += (width / 2 - s.x, 24 - s.y)
            crop = cv2.warpAffine(page, matrix, (width, 48), borderMode=cv2.BORDER_REPLICATE)
            best = self._model.run(
                None, {"x": cv2.dnn.blobFromImage(crop, 1 / 127.5, mean=(127.5,) * 3)}
            )[0][0].argmax(1)
            text = "".join(
                self._alphabet[c] for i, c in enumerate(best) if not i or c != best[i - 1]
            )
            box = (
                (s.x - s.width / 2) / w,
                (s.y - s.height / 2) / h,
                (s.x + s.width / 2) / w,
                (s.y + s.height / 2) / h,
            )
            lines.append(TextLine(text, tuple(min(1, max(0, v)) for v in box)))
        reply = "".join(map(write_block, arrange(lines, (w, h))))
        sent = reply[: (prompt.max_tokens or self.context_size) * CHARACTERS_PER_TOKEN]
        yield sent
        tokens = math.ceil(len(sent) / CHARACTERS_PER_TOKEN)
        yield Finish("stop" if sent == reply else "length", 0, tokens)
