"""Which of Tesseract's models reads some lines, and which way up."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from cv2.typing import MatLike

from pagemill_core.languages import TESSERACT_MODELS
from pagemill_worker.lines import tesseract
from pagemill_worker.lines.tesseract import ReadWord

TRIAL_LINES = 3
TRIAL_WIDTH = 1200
CONVINCING = 0.75
LEAST_LETTERS = 4

# By Tesseract's name for a script. Other languages of these scripts need the `language` option.
_MODELS = {
    "Cyrillic": ("rus", "ukr", "srp", "bul"),
    "Arabic": ("fas", "ara", "urd"),
    "Greek": ("ell",),
    "Hebrew": ("heb",),
    "Devanagari": ("hin",),
    "Bengali": ("ben",),
    "Thai": ("tha",),
    "Korean": ("kor",),
    "Tamil": ("tam",),
    "Telugu": ("tel",),
    "Kannada": ("kan",),
    "Malayalam": ("mal",),
    "Gujarati": ("guj",),
    "Gurmukhi": ("pan",),
    "Oriya": ("ori",),
    "Sinhala": ("sin",),
}
USUAL_MODELS = frozenset(("osd", "vie")).union(*_MODELS.values())
_LIKE_KOREAN = ("Han", "Hangul", "Japanese", "Katakana", "Hiragana")
# A model reads its neighbour's language as confidently as its own, so it must show its own signs.
_SIGNS = {
    "ukr": re.compile("[іїєґ]"),
    "srp": re.compile("[ђћџљњј]"),
    "bul": re.compile("ъ"),
    "ara": re.compile(r"\b(?:و?ال\w\w|في\b|على\b)"),
    "urd": re.compile("[ٹڈڑںے]"),
}
_OWN_LETTER = re.compile("[\u0370-\u1cff\u1ea0-\u1fff\uac00-\ud7afăđơưĂĐƠƯ]")


class Identity(NamedTuple):
    model: str
    is_upside_down: bool = False


def models_for(languages: Iterable[str]) -> list[str]:
    return [TESSERACT_MODELS[each] for each in languages if each in TESSERACT_MODELS]


def identify(
    lines: Sequence[MatLike], likely: Sequence[str] = (), *, is_thorough: bool = True
) -> Identity | None:
    """Takes grey lines, the best first. Unless it `is_thorough`, it tries one script at most."""
    lines = [line[:, :TRIAL_WIDTH] for line in lines[:TRIAL_LINES]]
    if model := _best(lines, likely):
        return Identity(model)
    script, is_upside_down = _guess_script(lines) or ("", False)
    turned = [cv2.rotate(line, cv2.ROTATE_180) for line in lines]
    own = _MODELS.get(script, _MODELS["Korean"] if script in _LIKE_KOREAN else ())
    # Hangul looks much the same to it either way up.
    for flip in (is_upside_down, not is_upside_down)[: 2 if is_thorough or "kor" in own else 1]:
        if model := _best(turned if flip else lines, own):
            return Identity(model, flip)
    # Its guess knows only some scripts, and may take any for Latin.
    others = [models for models in _MODELS.values() if models != own and is_thorough]
    first = _best(lines[:1], [models[0] for models in others])
    model = first and _best(lines, next(models for models in others if first in models))
    return Identity(model) if model else None


def _guess_script(lines: Sequence[MatLike]) -> tuple[str, bool] | None:
    width = max(line.shape[1] for line in lines)
    padded = (
        cv2.copyMakeBorder(line, 0, 0, 0, width - line.shape[1], cv2.BORDER_REPLICATE)
        for line in lines
    )
    return tesseract.script_of(np.vstack(list(padded)))


def confidence_of(words: Sequence[ReadWord]) -> float:
    size = sum(len(word.text) for word in words)
    return sum(word.confidence * len(word.text) for word in words) / (size or 1)


def own_letters(words: Sequence[ReadWord]) -> int:
    """Those that PP-OCR lacks."""
    return sum(len(_OWN_LETTER.findall(word.text)) for word in words)


def _best(lines: Sequence[MatLike], models: Iterable[str]) -> str | None:
    """The lines need not all be in one script, so one convincing line will do."""
    scores: dict[str, float] = {}
    for model in (model for model in models if model in tesseract.installed_models()):
        read = tesseract.read_lines(lines, model, tesseract.RAW_LINE)
        sure = [confidence_of(words) for words in read if own_letters(words) >= LEAST_LETTERS]
        if sure := [each for each in sure if each >= CONVINCING]:
            scores[model] = sum(sure) * _weight(model, read)
    return max(scores, key=scores.__getitem__, default=None)


def _weight(model: str, lines: Sequence[Sequence[ReadWord]]) -> float:
    if not (signs := _SIGNS.get(model)):
        return 1
    text = " ".join(word.text for line in lines for word in line if word.confidence >= CONVINCING)
    return 0.85 + 0.08 * min(len(signs.findall(text)), 3)
