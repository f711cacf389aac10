"""Groups a PDF's words into runs: neighbours on one baseline."""

from collections.abc import Iterable
from dataclasses import dataclass

from pagemill_core.document.boxes import turn_box
from pagemill_worker.decoding import geometry
from pagemill_worker.decoding.interface import Size
from pagemill_worker.decoding.pdf.words import DESCENT, PdfWord
from pagemill_worker.layout.shapes import Shape, grouped

# In ems.
COLUMN_GAP = 1.0
"""The widest spaces of justified text stay below it."""
FIGURE_GAP = 0.45
"""Between two numbers. The space that parts thousands is narrower."""
TOUCHING = 0.45
DROP_CAP = 1.8


@dataclass(slots=True, eq=False)
class Placed(Shape):
    """A word, in the pixels of the page as it is turned to read that word."""

    word: PdfWord

    @staticmethod
    def on(word: PdfWord, size: Size) -> "Placed":
        width, height = geometry.turn_size(size, word.rotation)
        left, top, right, bottom = turn_box(word.bbox, word.rotation)
        return Placed(left * width, top * height, right * width, bottom * height, word)

    @property
    def baseline(self) -> float:
        return self.bottom - DESCENT * self.height


class Run:
    def __init__(self, first: Placed) -> None:
        self.parts, self.left, self.right = [first], first.left, first.right
        self.main = first
        """The word that gives the line its size and its baseline."""

    def add(self, part: Placed) -> None:
        self.parts.append(part)
        self.left = part.left if part.left < self.left else self.left
        self.right = part.right if part.right > self.right else self.right
        ratio = (part.bottom - part.top) / ((self.main.bottom - self.main.top) or 1)
        was_initial = ratio < 1 / DROP_CAP and len(self.main.word.text) == 1
        is_initial = ratio > DROP_CAP and len(part.word.text) == 1
        if (ratio > 1.05 and not is_initial) or (was_initial and part.word.text.isalpha()):
            self.main = part

    def takes(self, part: Placed) -> bool:
        main, last, word = self.main, self.parts[-1], part.word
        if (word.rotation, word.is_oblique) != (main.word.rotation, main.word.is_oblique):
            return False
        own, other = part.bottom - part.top, main.bottom - main.top
        small, large = (own, other) if own < other else (other, own)
        gap = max(part.left, self.left) - min(part.right, self.right)
        if word.is_oblique:
            return gap < small and part.overlap_down(last) > -small / 2
        if part.overlap_down(main) <= 0.45 * small or (large > 2.5 * small and gap < -small):
            return False
        em = min(large, 1.5 * small)
        if gap < FIGURE_GAP * em:
            return True
        if word.text[0].isdigit() and last.word.text[-1].isdigit() and not word.typeface.monospaced:
            return False
        return gap < COLUMN_GAP * em or gap < 2.4 * self._letter_spacing()

    def _letter_spacing(self) -> float:
        if len(last := self.parts[-3:]) == 3 and all(is_letter(part.word.text) for part in last):
            return min(last[2].left - last[1].right, last[1].left - last[0].right)
        return 0


def is_letter(text: str) -> bool:
    """One, of an alphabet that has capitals."""
    return len(text) == 1 and text.lower() != text.upper()


def runs_of(words: Iterable[Placed]) -> list[Run]:
    """In the order of the file, which also keeps apart what is printed over something else."""
    runs: list[Run] = []
    for part in words:
        if runs and runs[-1].takes(part):
            runs[-1].add(part)
        else:
            runs.append(Run(part))
    return _mended(runs)


def _mended(runs: list[Run]) -> list[Run]:
    """A file may draw the parts of a line at different times."""
    absorbed = set()
    for row in grouped(sorted(runs, key=_row_key), _is_level_with):
        row.sort(key=lambda run: run.left)
        host = row[0]
        for run in row[1:]:
            gap, em = run.left - host.right, min(host.main.height, run.main.height)
            if -0.6 * em < gap < TOUCHING * em and not run.main.word.is_oblique:
                absorbed.add(run)
                for part in run.parts:
                    host.add(part)
            elif run.right > host.right:
                host = run
    return [run for run in runs if run not in absorbed]


def _row_key(run: Run) -> tuple[int, float]:
    return run.main.word.rotation, run.main.baseline


def _is_level_with(row: list[Run], run: Run) -> bool:
    first, other = row[0].main, run.main
    is_turned_alike = first.word.rotation == other.word.rotation
    return is_turned_alike and other.baseline - first.baseline < 0.25 * other.height
