"""Reads the characters in a strip, and where along it each one lies."""

from dataclasses import dataclass, field
from functools import cache
from statistics import fmean
from typing import Literal

import cv2
import numpy as np
from cv2.typing import MatLike

from pagemill_worker.lines.models import RECOGNISER, open_model
from pagemill_worker.lines.strips import Strip

HEIGHT = 48
MIN_WIDTH = 96
MAX_WIDTH = 6400
SURE = 0.9
DOUBTFUL_CHARACTER = 0.7
CHARACTERS_FOR_A_DOUBT = 30
TALL = 1.5

Direction = Literal["across", "down", "up"]
_TO_LEVEL: dict[Direction, int] = {
    "down": cv2.ROTATE_90_COUNTERCLOCKWISE,
    "up": cv2.ROTATE_90_CLOCKWISE,
}


@dataclass(frozen=True, slots=True)
class Transcript:
    strip: Strip
    characters: list[str]
    positions: list[float]
    """Of each character's middle, as fractions of the strip's length."""
    spaces: list[float]
    """For each character, the chance that an unread space comes before it."""
    confidences: list[float]
    direction: Direction
    latex: str | None = None
    """LaTeX. The characters then have no positions, and the strip is one em high."""
    digit_chances: list[list[float]] = field(default_factory=list)
    """For each character, the chance that it is a 0, a 1 and so on."""
    is_foreign: bool = False
    """It seems to be in a script that has not been read."""
    model: str | None = None
    """Tesseract's, where that read it. Words then stand as printed, from left to right."""

    @property
    def ems(self) -> float:
        sides = self.strip.width, self.strip.height
        return max(sides) / max(min(sides), 1)

    @property
    def confidence(self) -> float:
        return fmean(self.confidences or [0])

    @property
    def rotation(self) -> int:
        """The clockwise turn that makes it upright. Ideographs may run down as they are."""
        is_column = 2 * sum(character >= "\u2e80" for character in self.text) > len(self.text)
        return 0 if is_column else {"across": 0, "up": 90, "down": 270}[self.direction]

    @property
    def text(self) -> str:
        return "".join(self.characters).strip()


class Recogniser:
    """Runs on the calling thread alone: lines side by side use the cores best."""

    def __init__(self) -> None:
        self._model = open_model(RECOGNISER)
        alphabet = self._model.get_modelmeta().custom_metadata_map["character"]
        self._alphabet = ["", *alphabet.splitlines(), " "]
        self._digits = [self._alphabet.index(digit) for digit in "0123456789"]

    def read(self, page: MatLike, strip: Strip, likely: Direction = "down") -> Transcript:
        if strip.height < TALL * strip.width:
            return self.read_level(page, strip)
        # A tall strip is a lone digit, or a line that runs downwards or upwards.
        readings = [self.read_level(page, strip)] if strip.height < 2 * TALL * strip.width else []
        for direction in sorted(_TO_LEVEL, key=lambda each: each != likely):
            # Letters that are upside down read as something. Upright ideographs may not.
            is_bare = direction == "up" != likely and not any(each.text for each in readings)
            if not readings or (readings[-1].confidence < SURE and not is_bare):
                readings.append(self.read_turned(page, strip, direction))
        return max(readings, key=lambda reading: reading.confidence)

    def read_best(self, page: MatLike, strip: Strip, likely: Direction = "down") -> Transcript:
        """First with a margin, which makes the line smaller and a fifth quicker to read.

        In doubt it is read at full size too. The two seldom go wrong in the same place.
        """
        if strip.width < MIN_WIDTH / HEIGHT * strip.height:
            return self.read(page, strip, likely)
        crop = strip.cut_from(page)
        margin = len(crop) // 8
        framed = cv2.copyMakeBorder(crop, margin, margin, 0, 0, cv2.BORDER_REPLICATE)
        first = self._read(framed, strip, "across")
        pairs = zip(first.characters, first.confidences, strict=True)
        doubts = sum(sure < DOUBTFUL_CHARACTER for each, sure in pairs if each.isalnum())
        # A long line nearly always has one, and costs most.
        if doubts <= len(first.characters) // CHARACTERS_FOR_A_DOUBT:
            return first
        return max(self._read(crop, strip, "across"), first, key=lambda each: each.confidence)

    def read_turned(self, page: MatLike, strip: Strip, direction: Direction) -> Transcript:
        return self._read(cv2.rotate(strip.cut_from(page), _TO_LEVEL[direction]), strip, direction)

    def read_level(self, page: MatLike, strip: Strip) -> Transcript:
        return self._read(strip.cut_from(page), strip, "across")

    def _read(self, crop: MatLike, strip: Strip, direction: Direction) -> Transcript:
        width = min(max(round(crop.shape[1] * HEIGHT / crop.shape[0]), 8), MAX_WIDTH)
        how = cv2.INTER_AREA if crop.shape[0] > 2 * HEIGHT else cv2.INTER_LINEAR
        batch = np.zeros((1, 3, HEIGHT, max(width + -width % 8, MIN_WIDTH)), np.float32)
        line = cv2.resize(crop, (width, HEIGHT), interpolation=how)
        batch[0, :, :, :width] = line.transpose(2, 0, 1) / np.float32(127.5) - 1
        chances = self._model.run(None, {"x": batch})[0][0]
        best = chances.argmax(axis=1)
        # CTC: a character is the first step of a run that is not blank.
        steps = np.flatnonzero((best != 0) & (np.diff(best, prepend=0) != 0))
        return Transcript(
            strip,
            [self._alphabet[index] for index in best[steps]],
            ((steps + 0.5) * batch.shape[3] / len(best) / width).tolist(),
            np.diff(chances[:, -1].cumsum()[steps], prepend=0).tolist(),
            chances[steps, best[steps]].tolist(),
            direction,
            digit_chances=chances[:, self._digits][steps].tolist(),
        )


shared_recogniser = cache(Recogniser)
"""One for the process, loaded when it is first needed."""
