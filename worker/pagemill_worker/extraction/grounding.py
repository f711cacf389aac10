"""Traces each value of a reply to the place where the document prints it."""

import re
from dataclasses import dataclass
from typing import Any

from pagemill_core.document.boxes import Box
from pagemill_core.field_schemas import Schema
from pagemill_core.resources import FieldSource
from pagemill_worker.checks.folding import fold
from pagemill_worker.extraction.lookup import Occurrence, occurrences
from pagemill_worker.extraction.printed_text import PrintedText
from pagemill_worker.extraction.shapes import inner_shape, is_choice

MOST_PLACES = 5

_WORD = re.compile(r"[^\W\d_]{3,}")
_RATE = re.compile(
    "%|rat[ei]|per ?cent|pct|pro[cz]ent|po[u]?rcent|share|margin|satz|taux|tasa", re.I
)
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


@dataclass(frozen=True, slots=True)
class Traced:
    """A value that holds no others."""

    value: Any = None
    grounded: bool | None = None
    sources: tuple[FieldSource, ...] = ()
    fit: float = 0
    """How well the words before it name the field."""
    is_ambiguous: bool = False
    is_doubted: bool = False
    """The page has a warning at that place."""
    rivals: tuple[int, ...] = ()
    """Pages on which another value was found for the field."""


Tree = Traced | dict[str, "Tree"] | list["Tree"]


def traced(answer: Any, shape: Schema, printed: PrintedText) -> Tree:
    return _Tracer(printed).trace(answer, shape, "", None)


class _Tracer:
    def __init__(self, printed: PrintedText) -> None:
        self._printed = printed
        self._found: dict[str | float, list[Occurrence]] = {}
        self._taken: set[Occurrence] = set()

    def trace(self, value: Any, shape: Schema, name: str, anchor: int | None) -> Tree:
        """`anchor` is where the list's item that holds the value is printed."""
        if isinstance(value, dict):
            names = dict.fromkeys([*shape.get("properties", ()), *value])
            return {
                key: self.trace(value.get(key), inner_shape(shape, value, key), key, anchor)
                for key in names
            }
        if isinstance(value, list):
            items, after = [], anchor or 0
            for index, item in enumerate(value):
                start = self._start_of(item, after)
                items.append(self.trace(item, inner_shape(shape, value, index), name, start))
                after = after if start is None else start + 1
            return items
        if value is None or isinstance(value, bool):
            return Traced(value)
        if isinstance(value, str) and not value.strip():
            return Traced()
        is_rate = _RATE.search(f"{name} {shape.get('title')} {shape.get('description')}")
        if not (found := [x for x in self._occurrences(value) if is_rate or not x.is_percentage]):
            return Traced(value, None if is_choice(shape) else False)
        return self._best(value, found, _names(name, shape), anchor)

    def _occurrences(self, value: str | float) -> list[Occurrence]:
        if value not in self._found:
            self._found[value] = occurrences(value, self._printed)
        return self._found[value]

    def _start_of(self, item: Any, after: int) -> int | None:
        """Where its rarest value is next printed, since items come in the document's order."""
        values = item.values() if isinstance(item, dict) else [item]
        places = [self._occurrences(x) for x in values if type(x) in (str, int, float)]
        starts = [each.spans[0][0] for each in min(filter(None, places), key=len, default=())]
        return next((start for start in starts if start >= after), starts[0] if starts else None)

    def _best(
        self, value: Any, found: list[Occurrence], names: dict[str, float], anchor: int | None
    ) -> Traced:
        if anchor is None:
            fits = {each: self._fit(each, names) for each in found}
        else:
            fits = {each: -self._distance(each, anchor) for each in found}
        fit = max(fits.values())
        best = [each for each in found if fits[each] == fit][:MOST_PLACES]
        if anchor is not None:
            self._taken.add(best[0])
        sources = [x for each in best for span in each.spans for x in self._printed.sources(span)]
        is_ambiguous = all(each.is_ambiguous for each in best)
        return Traced(value, True, tuple(sources), fit, is_ambiguous, self._is_doubted(sources[0]))

    def _fit(self, occurrence: Occurrence, names: dict[str, float]) -> float:
        """`Total` fits the field `total` better than `Total before tax` does."""
        label = set(_WORD.findall(fold(self._printed.label_of(occurrence.spans[0]))))
        named = sum(names.get(word, 0) for word in label)
        return named and named - 0.05 * len(label - names.keys())

    def _distance(self, occurrence: Occurrence, anchor: int) -> float:
        """A row's values follow its start, and a price equal to the total has a cell of its own."""
        offset = occurrence.spans[0][0] - anchor
        return (offset if offset >= 0 else -4 * offset) + 40 * (occurrence in self._taken)

    def _is_doubted(self, source: FieldSource) -> bool:
        warnings = (x for x in self._printed.pages[source.page].findings if x.is_warning)
        return any(x.bbox and source.bbox and _overlap(x.bbox, source.bbox) for x in warnings)


def _names(name: str, shape: Schema) -> dict[str, float]:
    """The words by which a page might label the field, each with its weight."""
    own = _CAMEL_HUMP.sub(" ", f"{name} {shape.get('title', '')}")
    described = _WORD.findall(fold(str(shape.get("description", ""))))
    return dict.fromkeys(described, 0.3) | dict.fromkeys(_WORD.findall(fold(own)), 1)


def _overlap(one: Box, other: Box) -> bool:
    return all(one[side] < other[side + 2] and other[side] < one[side + 2] for side in (0, 1))
