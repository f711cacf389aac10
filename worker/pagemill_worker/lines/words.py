"""A line with its words: made from a transcript, or carried over to another picture."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from pagemill_core.document.boxes import Box, around, rounded
from pagemill_core.document.lines import Line, Word
from pagemill_worker.lines import bidi
from pagemill_worker.lines.recognition import Transcript

_WORD = re.compile(r"[\u3000-\u9fff\uff00-\uffef]|[^\s\u3000-\u9fff\uff00-\uffef]+")
"""An ideograph is a word."""


def as_line(transcript: Transcript, size: tuple[int, int]) -> Line:
    """On a picture of `size`. A word is as sure as its least sure character."""
    strip, characters = transcript.strip, transcript.characters
    is_level = transcript.direction == "across"
    length, thickness = (strip.width, strip.height) if is_level else (strip.height, strip.width)
    sign = -1 if transcript.direction == "up" else 1
    edges = [0, *((before + after) / 2 for before, after in pairwise(transcript.positions)), 1]

    def box(start: float, end: float) -> Box:
        offsets = [
            (sign * (along - 0.5) * length, side * thickness / 2)
            for along in (start, end)
            for side in (-1, 1)
        ]
        corners = (strip.point(*(each if is_level else each[::-1])) for each in offsets)
        fractions = ((min(max(x / size[0], 0), 1), min(max(y / size[1], 0), 1)) for x, y in corners)
        return rounded(around((x, y, x, y) for x, y in fractions))

    spans = [word.span() for word in _WORD.finditer("".join(each[0] for each in characters))]
    words = tuple(
        Word(
            "".join(characters[start:end]),
            box(edges[start], edges[end]),
            round(min(transcript.confidences[start:end]), 3),
        )
        for start, end in spans
    )
    text, sure = transcript.text, round(transcript.confidence, 3)
    if bidi.RIGHT_TO_LEFT.search(text):
        leftwards = bidi.reads_right_to_left(text)
        words = tuple(bidi.in_reading_order(words, lambda word: word.text, leftwards=leftwards))
        text = " ".join(word.text for word in words)
    return Line(text, box(0, 1), words, "line_reader", sure, rotation=transcript.rotation)


def moved(line: Line, place: Callable[[Box], Box]) -> Line:
    """Its box follows its words, which also holds for a line that slants or curves."""
    words = tuple(replace(word, bbox=rounded(place(word.bbox))) for word in line.words)
    boxes = [word.bbox for word in words] or [rounded(place(line.bbox))]
    return replace(line, bbox=around(boxes), words=words)
