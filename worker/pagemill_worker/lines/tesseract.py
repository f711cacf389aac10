"""Tesseract as a reader of single lines. It runs as a program, once for all of a page's lines."""

import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import cv2
from cv2.typing import MatLike

from pagemill_core.programs.tesseract import find_tesseract
from pagemill_worker.lines.bidi import RIGHT_TO_LEFT

SECONDS = 50
"""For one run, which is less than a decoding process has for its page."""

ONE_LINE, RAW_LINE, SCRIPT_ALONE = "7", "13", "0"
"""Its page segmentation modes."""

_WORD_LEVEL = "5"
_CLEAN = 96
"""Its confidence in clean print."""
# It marks directions, and its Greek has the micro sign for mu.
_PLAIN = {0x200E: None, 0x200F: None, 0xB5: "μ"}
_SCRIPT = re.compile(r"Rotate: (\d+).*Script: (\w+)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class ReadWord:
    text: str
    left: int
    right: int
    confidence: float
    """From 0 to 1."""


def installed_models() -> frozenset[str]:
    """Empty without Tesseract."""
    return _models_of(program) if (program := find_tesseract()) else frozenset()


def script_of(lines: MatLike) -> tuple[str, bool] | None:
    """Its name for the script of some lines, and whether they are upside down."""
    if "osd" not in installed_models():
        return None
    (report,) = _run([lines], ["--psm", SCRIPT_ALONE, "-c", "min_characters_to_try=6"], ["osd"])
    return (found[2], found[1] == "180") if (found := _SCRIPT.search(report)) else None


def read_lines(lines: Sequence[MatLike], models: str, mode: str = ONE_LINE) -> list[list[ReadWord]]:
    """The words of each grey picture, in reading order. `models` are joined by a plus."""
    settings = ("tessedit_create_tsv=1", "tessedit_create_txt=1", "preserve_interword_spaces=1")
    flags = ["-l", models, "--psm", mode, "--dpi", "300", *(x for s in settings for x in ("-c", s))]
    table, text = _run(lines, flags, ["tsv", "txt"]) if lines else ("", "")
    words: list[list[ReadWord]] = [[] for _ in lines]
    for row in table.translate(_PLAIN).split("\n"):
        if (cells := row.split("\t"))[0] == _WORD_LEVEL and len(cells) == 12 and cells[11].strip():
            left, width, confidence = (
                int(cells[6]),
                int(cells[8]),
                min(float(cells[10]) / _CLEAN, 1),
            )
            words[int(cells[1]) - 1].append(
                ReadWord(cells[11].strip(), left, left + width, confidence)
            )
    pages = iter(text.translate(_PLAIN).split("\f"))
    return [_as_spaced(own, next(pages, "")) for own in words]


def _as_spaced(words: list[ReadWord], text: str) -> list[ReadWord]:
    """Its table has a row for each syllable of Thai or Korean. Only its text has their spaces."""
    spaced: list[ReadWord] = []
    end = 0
    for word in words:
        start = text.find(word.text, end)
        if spaced and start == end and not RIGHT_TO_LEFT.search(text):
            last = spaced.pop()
            weights = len(last.text), len(word.text)
            sure = (last.confidence * weights[0] + word.confidence * weights[1]) / sum(weights)
            left, right = min(last.left, word.left), max(last.right, word.right)
            spaced.append(
                replace(last, text=last.text + word.text, left=left, right=right, confidence=sure)
            )
        else:
            spaced.append(word)
        end = start + len(word.text) if start >= 0 else end
    return spaced


@cache
def _models_of(program: str) -> frozenset[str]:
    listing = subprocess.run([program, "--list-langs"], capture_output=True, text=True, check=False)
    return frozenset(listing.stdout.splitlines()[1:])


def _run(pictures: Sequence[MatLike], flags: Sequence[str], outputs: Sequence[str]) -> list[str]:
    """What it fails to write is empty, which leaves those lines unread and warned of."""
    with tempfile.TemporaryDirectory(prefix="pagemill-lines-") as folder:
        source, result = Path(folder, "lines.tif"), Path(folder, "result")
        cv2.imwritemulti(str(source), list(pictures))
        command = [str(find_tesseract()), str(source), str(result), *flags]
        try:
            environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
            subprocess.run(
                command, capture_output=True, env=environment, timeout=SECONDS, check=False
            )
        except subprocess.TimeoutExpired:
            return [""] * len(outputs)
        paths = (result.with_suffix(f".{output}") for output in outputs)
        return [path.read_text("utf-8", "replace") if path.exists() else "" for path in paths]
