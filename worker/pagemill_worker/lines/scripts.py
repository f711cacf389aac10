"""Lines in scripts that PP-OCR lacks: its reading gives them away, and Tesseract reads them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import cv2
import numpy as np
from cv2.typing import MatLike

from pagemill_worker.lines import bidi, tesseract
from pagemill_worker.lines.identification import confidence_of, identify, models_for, own_letters
from pagemill_worker.lines.recognition import HEIGHT, Transcript
from pagemill_worker.lines.tesseract import ReadWord

MOST_MODELS = 4
LEAST_EMS = 3.0
UNREAD_EMS = 1.8
"""Writing this long between two characters that were read is a word that was skipped."""
GUESSED = 0.72
GOOD = 0.89
MISREAD = 0.7
"""The most confidence that is left to a line in which PP-OCR is sure, and wrong."""
THOROUGH = 0.3
"""With this part of the writing unread, it is worth trying every script."""
LEAST_EMS_TO_SEARCH = 20
MARGIN = 10

_GREEK = re.compile("[\u0370-\u03ff]")
_VIETNAMESE = re.compile("[ơưƠƯ]")
# Not of capitals that Greek and Cyrillic have too.
_LATIN_WORD = re.compile("(?![ABCEHIKMNOPTXYZ]{3})[A-Za-z]{3}")


def with_other_scripts(
    page: MatLike,
    transcripts: Sequence[Transcript],
    languages: Sequence[str] = (),
    *,
    searches: bool = True,
) -> list[Transcript]:
    """Takes the BGR page. Lines that are still foreign afterwards are marked so.

    Unless it `searches`, it tries only Tesseract's guess, and only if much is unread.
    """
    lines, likely = list(transcripts), models_for(languages)
    is_vietnamese = sum(len(_VIETNAMESE.findall(line.text)) for line in lines) > 1
    likely += ["vie"] * (is_vietnamese and "vie" not in likely)
    for at, line in enumerate(lines):
        if _is_misread(line, is_vietnamese or "vie" in likely):
            unsure = [min(sure, MISREAD) for sure in line.confidences]
            lines[at] = replace(line, confidences=unsure, is_foreign=True)
        elif _is_unread(page, line):
            lines[at] = replace(line, is_foreign=True)
    if not (likely or any(line.is_foreign for line in lines)) or not tesseract.installed_models():
        return lines
    level = [at for at, line in enumerate(lines) if line.direction == "across"]
    pictures = {at: _picture(page, lines[at]) for at in level}
    for _ in range(MOST_MODELS):
        left = sorted(
            (at for at in level if lines[at].is_foreign), key=lambda at: _urgency(lines[at])
        )
        if left:
            unread = sum(lines[at].ems for at in left if not _urgency(lines[at])[0])
            is_much = unread > THOROUGH * sum(line.ems for line in lines)
            if not (searches or is_much or likely):
                break
            is_thorough = searches and is_much and unread > LEAST_EMS_TO_SEARCH
            found = identify([pictures[at] for at in left], likely, is_thorough=is_thorough)
            model = found.model if found and not found.is_upside_down else None
        else:
            model = next(iter(set(likely) & tesseract.installed_models()), None)
        if model is None or any(line.model == model for line in lines):
            break
        likely = [each for each in likely if each != model]
        open_ = [at for at in level if not lines[at].model or lines[at].confidence < GOOD]
        for at, words in _read({at: pictures[at] for at in open_}, lines, model).items():
            if _is_better(words, lines[at]):
                lines[at] = _transcript(lines[at], words, pictures[at].shape[1], model)
    return lines


def _urgency(line: Transcript) -> tuple[bool, float]:
    """Lines of which nothing was made come first, and the longest of those."""
    return bool(line.model) and line.confidence >= GUESSED, -line.ems


def _is_misread(line: Transcript, is_vietnamese: bool) -> bool:
    """It has some letters of Greek and Vietnamese, and skips the others without losing faith."""
    if is_vietnamese:
        return not line.text.isascii() and line.text[:1] < "\u2e80"
    greek = len(_GREEK.findall(line.text))
    return greek >= 8 and 2 * greek > sum(map(str.isalpha, line.text))


def _is_unread(page: MatLike, line: Transcript) -> bool:
    if line.direction != "across" or line.ems < LEAST_EMS:
        return False
    printed = [at for at, each in zip(line.positions, line.characters, strict=True) if each.strip()]
    gaps = [(a, b) for a, b in pairwise([0, *printed, 1]) if (b - a) * line.ems > UNREAD_EMS]
    if not gaps:
        return line.confidence < GUESSED
    picture = _picture(page, line)[MARGIN:-MARGIN, MARGIN:-MARGIN]
    ink = cv2.threshold(picture, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1]
    # Letters cross the middle rows again and again. Dots, rules and bar codes' ends do not.
    middle = ink[HEIGHT * 2 // 5 : HEIGHT * 3 // 5]
    strokes = (middle[:, 1:] > middle[:, :-1]).mean(axis=0)
    for start, end in gaps:
        inner = strokes[round(start * len(strokes)) + HEIGHT // 4 : round(end * len(strokes))]
        if inner.sum() > 1.5 * len(inner) / HEIGHT:
            return True
    return line.confidence < GUESSED


def _picture(page: MatLike, line: Transcript) -> MatLike:
    """Dark on light, as Tesseract wants it."""
    grey = cv2.cvtColor(line.strip.cut_from(page), cv2.COLOR_BGR2GRAY)
    size = max(1, min(round(grey.shape[1] * HEIGHT / grey.shape[0]), 8000)), HEIGHT
    grey = cv2.resize(
        grey, size, interpolation=cv2.INTER_AREA if len(grey) > HEIGHT else cv2.INTER_CUBIC
    )
    grey = grey if np.median(grey) >= grey.mean() else 255 - grey
    paper = float(np.percentile(grey, 70))
    return cv2.copyMakeBorder(
        grey, MARGIN, MARGIN, MARGIN, MARGIN, cv2.BORDER_CONSTANT, value=(paper,)
    )


def _read(
    pictures: dict[int, MatLike], lines: Sequence[Transcript], model: str
) -> dict[int, list[ReadWord]]:
    """With English only where PP-OCR saw some: elsewhere it finds Latin words that are none."""
    has_english = "eng" in tesseract.installed_models() and model != "vie"
    mixed = [at for at in pictures if has_english and _has_latin_word(lines[at])]
    read: dict[int, list[ReadWord]] = {}
    for models, own in (
        (model, [at for at in pictures if at not in mixed]),
        (f"{model}+eng", mixed),
    ):
        read |= zip(own, tesseract.read_lines([pictures[at] for at in own], models), strict=True)
        # Its search for the line may cut off dots and marks. Without it, edges read worse.
        again = [at for at in own if confidence_of(read[at]) < GOOD and lines[at].confidence < 0.95]
        raw = tesseract.read_lines([pictures[at] for at in again], models, tesseract.RAW_LINE)
        read |= {
            at: max(read[at], words, key=confidence_of)
            for at, words in zip(again, raw, strict=True)
        }
    return read


def _has_latin_word(line: Transcript) -> bool:
    pairs = zip(line.characters, line.confidences, strict=True)
    return bool(_LATIN_WORD.search("".join(each if sure > GOOD else " " for each, sure in pairs)))


def _is_better(words: Sequence[ReadWord], line: Transcript) -> bool:
    """PP-OCR keeps what it can spell: figures, and lines in its own scripts."""
    own, sure = own_letters(words), confidence_of(words)
    if line.model:
        return own > 0 and sure > line.confidence + 0.06
    if line.is_foreign:
        return own > 0 and sure >= 0.3
    if line.confidence > 0.97 and 2 * own < sum(map(str.isalpha, line.text)):
        return False
    is_own = own > 1 or (own == 1 and not line.text.isascii())
    return is_own and (sure >= GOOD or (sure >= 0.5 and line.confidence < 0.93))


def _transcript(line: Transcript, words: Sequence[ReadWord], width: int, model: str) -> Transcript:
    """Its words stand from left to right, and each word's characters are spread over it."""
    characters: list[str] = []
    positions: list[float] = []
    confidences: list[float] = []
    ordered = _in_printed_order(words)
    # A word's box may reach far into its neighbour's.
    lefts = np.maximum.accumulate([word.left for word in ordered]).tolist()
    for word, left, limit in zip(ordered, lefts, [*lefts[1:], width], strict=True):
        places = np.linspace(left, max(left, min(word.right, limit)), 2 * len(word.text) + 1)
        characters += (" ", *word.text)
        positions += (
            ((np.array([left, *places[1::2]]) - MARGIN) / (width - 2 * MARGIN)).clip(0, 1).tolist()
        )
        confidences += [word.confidence] * (len(word.text) + 1)
    spaces = [0.0] * (len(characters) - 1)
    read = Transcript(line.strip, characters[1:], positions[1:], spaces, confidences[1:], "across")
    # Another script or language may read it better.
    return replace(read, model=model, is_foreign=read.confidence < GOOD and line.ems >= LEAST_EMS)


def _in_printed_order(words: Sequence[ReadWord]) -> list[ReadWord]:
    """Turning the order twice gives it back, and Tesseract's order is surer than its boxes."""
    leftwards = bidi.reads_right_to_left(" ".join(word.text for word in words))
    return bidi.in_reading_order(words, lambda word: word.text, leftwards=leftwards)
