"""What a page's lines can prove: which of them are sure, and which a reading must hold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from pagemill_core.document.blocks import Block
from pagemill_core.document.boxes import BODY, Box, holds, middle
from pagemill_core.document.lines import Line
from pagemill_worker.checks.alignment import Alignment
from pagemill_worker.checks.symbols import Token
from pagemill_worker.decoding.interface import Size

SURE_LINE = 0.93
LABEL_LETTERS = 40
"""A longer line is prose, even inside a figure."""
MOST_WRITING_IN_FIGURES = 0.8
LETTERS_IN_AN_EM = 3

Kind = Literal["missing", "invented", "number", "lost_number", "swapped", "misplaced"]


@dataclass(frozen=True, slots=True)
class Difference:
    kind: Kind
    bbox: Box | None
    read: str | None
    expected: str | None
    blocks: frozenset[int] = frozenset()
    """The indices of the reading's blocks that it is about."""
    own: Token | None = None
    """The page's number, if it is about one."""
    other: Token | None = None
    """The number that the reading has in its stead."""
    is_in_place: bool = False
    """The text around the two numbers shows that one stands for the other."""


class Evidence(Alignment):
    def __init__(
        self, blocks: Sequence[Block], lines: Sequence[Line], size: Size, *, complete: bool
    ) -> None:
        super().__init__(blocks, lines)
        self.complete, self.size = complete, size
        self.sizes = [self.page.size(self.page.of_text(n)) for n in range(len(lines))]
        self.sure = [n for n, line in enumerate(lines) if is_sure(line) and self.sizes[n]]
        figures = [block.bbox for block in blocks if block.type == "figure"]
        self.has_unplaced_figure = None in figures
        self.labels = self._labels([box for box in figures if box])
        """Lines inside the reading's figures."""
        own = [n for n in self.sure if n not in self.labels]
        in_body = {n for n in own if holds(BODY, middle(lines[n].bbox))}
        self.required = in_body if in_body or figures else set(own)

    @property
    def is_all_exact(self) -> bool:
        return all(line.source == "text_layer" for line in self.lines) and bool(self.lines)

    def is_exact(self, own: Token) -> bool:
        """Whether it is the page's own text, which nobody had to read."""
        return self.lines[own.text].source == "text_layer"

    def blocks_at(self, positions: Iterable[int]) -> frozenset[int]:
        return frozenset(self.passages[self.read.token_at[at].text].block for at in positions)

    def weight(self, lines: Iterable[int]) -> int:
        return sum(self.sizes[n] for n in lines)

    def unexplained_room(self) -> float:
        """How many letters may stand where the second reader saw writing and could not read it."""
        unsure = (n for n, line in enumerate(self.lines) if not is_sure(line))
        return sum(max(self._room(n) - self._paired(n), 0) for n in unsure if not self._is_read(n))

    def legible_share(self) -> float:
        rooms = [self._room(n) for n in range(len(self.lines))]
        return sum(rooms[n] for n in self.sure) / (sum(rooms) or 1)

    def _is_read(self, line: int) -> bool:
        return self._paired(line) >= 0.5 * self._room(line) or (
            self.sizes[line] >= 4 and self.share_read(line) >= 0.8
        )

    def _paired(self, line: int) -> int:
        return self.sizes[line] - self.page.free_size(self.page.of_text(line))

    def _room(self, line: int) -> float:
        left, top, right, bottom = self.lines[line].bbox
        sides = (right - left) * self.size[0], (bottom - top) * self.size[1]
        return max(LETTERS_IN_AN_EM * max(sides) / max(min(sides), 1), self.sizes[line])

    def _labels(self, figures: Sequence[Box]) -> set[int]:
        """None if the figures would excuse the page itself."""
        places = {n: middle(self.lines[n].bbox) for n in self.sure}
        inside = [n for n in self.sure if any(holds(box, places[n]) for box in figures)]
        if self.weight(inside) > MOST_WRITING_IN_FIGURES * self.weight(self.sure):
            return set()
        return {n for n in inside if self.sizes[n] < LABEL_LETTERS}


def is_sure(line: Line) -> bool:
    return line.source == "text_layer" or (line.confidence or 0) >= SURE_LINE
