"""Carries a line that was read on one picture over to another, with its words."""

from collections.abc import Callable
from dataclasses import replace

from pagemill_core.document.boxes import Box, around, rounded
from pagemill_core.document.lines import Line, Word


def moved(line: Line, place: Callable[[Box], Box]) -> Line:
    """Its box follows its words, which also holds for a line that slants or curves."""
    words = tuple(Word(w.text, rounded(place(w.bbox)), w.confidence) for w in line.words)
    boxes = [word.bbox for word in words] or [rounded(place(line.bbox))]
    return replace(line, bbox=around(boxes), words=words)
