"""Quick looks at a grey stretch of a line: is it writing, and which way up?"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean

import cv2
import numpy as np
from cv2.typing import MatLike

from pagemill_worker.lines.models import DIRECTION_CLASSIFIER, open_model
from pagemill_worker.lines.recognition import shared_recogniser
from pagemill_worker.lines.strips import Strip

_open_model = cache(open_model)


@dataclass(frozen=True, slots=True)
class Sample:
    """The letters and digits in a strip, and the column where each stands."""

    text: str
    columns: list[int]
    confidence: float

    @property
    def legible(self) -> bool:
        """Print scores near 1. Turned or mirrored, or in an unknown script, seldom above 0.85."""
        return self.confidence >= 0.92


def read_sample(strip: MatLike) -> Sample:
    """About 20 ms."""
    height, width = strip.shape
    whole = Strip((width - 1) / 2, (height - 1) / 2, width, height, 0)
    read = shared_recogniser().read_level(cv2.cvtColor(strip, cv2.COLOR_GRAY2BGR), whole)
    letters = [index for index, character in enumerate(read.characters) if character.isalnum()]
    return Sample(
        "".join(read.characters[index] for index in letters),
        [int(read.positions[index] * width) for index in letters],
        # The strip's ends cut through a letter.
        fmean(read.confidences[index] for index in letters[1:-1]) if len(letters) > 3 else 0.0,
    )


def upright_chances(strips: Sequence[MatLike]) -> list[float]:
    """For each strip, the chance that it is not upside down. About 1 ms each, and fallible."""
    batch = np.stack(strips)[:, None].repeat(3, axis=1).astype(np.float32) / 127.5 - 1
    chances = _open_model(DIRECTION_CLASSIFIER).run(None, {"x": batch})[0]
    return [float(upright) for upright, _ in chances]


def warm_up() -> None:
    _open_model(DIRECTION_CLASSIFIER)
