"""Mathematics as LaTeX, from the fonts and places of a PDF's own glyphs."""

import re
import unicodedata
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from pagemill_core.document.boxes import around
from pagemill_core.document.lines import Word
from pagemill_core.document.spans import Span
from pagemill_worker.decoding.interface import Size
from pagemill_worker.decoding.pdf.runs import Placed
from pagemill_worker.decoding.pdf.words import DESCENT, PdfWord
from pagemill_worker.layout.shapes import Shape
from pagemill_worker.lines.latex import FUNCTIONS, to_latex

AXIS = 0.25
"""The height of a fraction's bar above the baseline, in ems."""
SCRIPT = 0.86
"""A script is smaller than this part of its base."""
MOST_STACKS = 400
WIDEST_BAR = 0.6
"""Of the page's width."""
MOST_WORDS_IN_A_DISPLAY = 2

# TeX's font of large symbols, by its codes.
_LARGE = dict(
    zip(
        map(chr, [*range(0x30), *range(0x44, 0x46), *range(0x48, 0x4A), *range(0x4C, 0x54)]),
        "()[]⌊⌋⌈⌉{}⟨⟩|‖/\\()()[]⌊⌋⌈⌉{}⟨⟩/\\()[]⌊⌋⌈⌉{}⟨⟩/\\/\\⟨⟩∮∮⨁⨁⨂⨂∑∏∫⋃",
        strict=True,
    ),
    **dict(zip("TXYZ[\\hijklmnopqrs", "⋂∑∏∫⋃⋂[]⌊⌋⌈⌉{}√√√√", strict=True)),
)
# Its font of other symbols has no digits or small letters, so these can only be bare codes.
_SYMBOLS = str.maketrans("0123689bcdefghijknpr\\", "′∞∈∋\u0338∀∃⌊⌋⌈⌉{}⟨⟩|‖∖√∇∖")
_ACCENTS = {
    "ˆ": "hat",
    "^": "hat",
    "¯": "bar",
    "ˉ": "bar",
    "˜": "tilde",
    "˙": "dot",
    "\u20d7": "vec",
}
_ALPHABETS = {"MSBM": "mathbb", "CMSY": "mathcal", "EUFM": "mathfrak", "RSFS": "mathscr"}
_TAKES_LIMITS = re.compile("[∑∏∫∮⋃⋂⨁⨂]|lim|max|min|sup|inf")
_RELATION = re.compile(r"=|\\(?:[lg][et]|ne|approx|equiv|sim|to|in|subset|frac|sum|int)\b")
_NEUTRAL = re.compile(rf"(?:{FUNCTIONS}|[^\w\"“”‘’•©]|\d|[Α-ω])+")
_VARIABLE = re.compile(r"[A-Za-zΑ-ωϵϕϑℓ∂∇∑∏∫]")
_OPERATOR = re.compile(r"[-+=<>^_(|]|\\(?:[a-z]+ [^$]|[a-z]+\{)")
_SHORT_WORDS = frozenset(
    re.findall(r"\w+", "an as at be by do if If in In is it It no of on or so to up we We")
)
_IN_A_DISPLAY = re.compile(r"if|for|and|[-+=0-9.,;:()]+")
_TRAILING = re.compile(r"[.,;:]+|[-–—]")


def has_maths(words: Sequence[PdfWord]) -> bool:
    """In fonts of its own, or as italic letters beside an equals sign."""
    if any(word.typeface.maths and _VARIABLE.search(_symbols(word)) for word in words):
        return True
    return any("=" in word.text for word in words) and any(map(_is_variable, words))


def with_stacks(words: list[PdfWord], rules: Iterable[Shape], size: Size) -> list[PdfWord]:
    """Makes one word of each fraction, root, accented letter and operator with limits."""
    parts = [
        Placed.on(replace(word, text=_symbols(word)) if word.typeface.maths else word, size)
        for word in words
    ]
    for part in parts:
        if part.word.typeface.has_large_symbols and not part.word.rotation:
            _centre_on_axis(part, parts, size)
    stacks = _Stacks(parts, size)
    stacks.set_accents()
    # A ruled table has hundreds of strokes, and no variable near most of them.
    heights = sorted(p.y for p in parts if p.word.typeface.maths or _is_variable(p.word))
    reach = max(size) / 25
    rules = [r for r in rules if bisect(heights, r.y - reach) < bisect(heights, r.y + reach)]
    for bar in sorted(rules, key=lambda rule: rule.width)[:MOST_STACKS]:
        stacks.set_bar(bar)
    stacks.set_limits()
    return [part.word for part in parts if part not in stacks.taken]


def with_inline_formulas(parts: list[Placed]) -> list[Placed]:
    """Makes one word of each formula in a run. A lone letter or sign stays text."""
    words = [part.word for part in parts]
    if not (any(word.typeface.maths for word in words) or has_maths(words)):
        return parts
    parts, kept = sorted(parts, key=lambda part: part.left), []
    em = max(part.height for part in parts)
    for is_formula, group in groupby(parts, key=lambda part: _may_be_maths(part, em)):
        members, tail = list(group), list[Placed]()
        while members and _is_prose_mark(members):
            tail.insert(0, members.pop())
        latex = _latex(members) if is_formula and members else None
        if latex and _is_formula(members, latex, is_alone=len(members) + len(tail) == len(parts)):
            area, first = Shape.around(members), members[0].word
            main = max(members, key=lambda part: part.height)
            text = "".join(part.word.text for part in members)
            box = around(part.word.bbox for part in members)
            word = replace(first, text=text, bbox=box, latex=latex)
            members = [Placed(area.left, main.top, area.right, main.bottom, word)]
        kept += members + tail
    # PDFium's spaces follow its own order of the glyphs.
    return [replace(part, word=replace(part.word, joined=None)) for part in kept]


def displayed(words: Sequence[Word]) -> str | None:
    """The LaTeX of a line that is an equation and little else."""
    spans = [span for word in words for span in word.spans or (Span(word.text),)]
    latex = [span.text for span in spans if span.kind == "latex"]
    if not _RELATION.search(" ".join(latex)):
        return None
    prose = [span.text for span in spans if span.kind != "latex"]
    if len(prose) > MOST_WORDS_IN_A_DISPLAY or not all(map(_IN_A_DISPLAY.fullmatch, prose)):
        return None
    return " ".join(
        rf"\text{{ {span.text} }}" if span.kind != "latex" and span.text.isalpha() else span.text
        for span in spans
    )


class _Stacks:
    def __init__(self, parts: list[Placed], size: Size) -> None:
        self._parts, self._size = [part for part in parts if not part.word.rotation], size
        self.taken: set[Placed] = set()

    def set_accents(self) -> None:
        for accent in [p for p in self._parts if p.word.text in _ACCENTS][:MOST_STACKS]:
            bases = [
                part
                for part in self._near(accent, accent.height / 2)
                if part.left < accent.x < part.right and part.word.typeface.maths
                if len(part.word.text) == 1 and part is not accent
            ]
            if bases and (base := _latex(bases[:1])):
                latex = f"\\{_ACCENTS[accent.word.text]}{{{base}}}"
                self._replace(bases[0], [accent], latex, bases[0].word.text, bases[0])

    def set_bar(self, bar: Shape) -> None:
        if bar.width > WIDEST_BAR * self._size[0]:
            return
        roots = [
            part
            for part in self._parts
            if part.word.text == "√" and abs(part.right - bar.left) < 0.3 * part.height
            if part not in self.taken and abs(part.y - bar.y) < 1.5 * part.height
        ]
        above, below = self._side(bar, -1), self._side(bar, 1)
        upper, lower = _latex(above), _latex(below)
        if roots and lower:
            main = max(below, key=lambda part: part.height)
            place = Shape(roots[0].left, main.top, bar.right, main.bottom)
            self._replace(roots[0], below, rf"\sqrt{{{lower}}}", f"√{_text(below)}", place)
        elif upper and lower and _is_fraction(bar, above, below):
            em = max(part.height for part in above + below)
            bottom = bar.y + (AXIS + DESCENT) * em
            place, text = Shape(bar.left, bottom - em, bar.right, bottom), _text(above, below)
            self._replace(above[0], above[1:] + below, rf"\frac{{{upper}}}{{{lower}}}", text, place)

    def set_limits(self) -> None:
        operators = [p for p in self._parts if _TAKES_LIMITS.fullmatch(p.word.text)]
        for operator in operators[:MOST_STACKS]:
            below, above = self._limit(operator, 1), self._limit(operator, -1)
            is_spelt = all(_latex(parts) for parts in ([operator], below, above) if parts)
            if (below or above) and is_spelt and operator not in self.taken:
                scripts = "".join(
                    f"{sign}{{{_latex(parts)}}}"
                    for sign, parts in (("_", below), ("^", above))
                    if parts
                )
                latex = (_latex([operator]) or "") + scripts
                area = Shape.around([operator, *below, *above])
                place = Shape(area.left, operator.top, area.right, operator.bottom)
                text = operator.word.text + _text(below, above)
                self._replace(operator, below + above, latex, text, place)

    def _near(self, shape: Shape, reach: float) -> Iterator[Placed]:
        return (p for p in self._parts if abs(p.y - shape.y) < reach and p not in self.taken)

    def _side(self, bar: Shape, sign: int) -> list[Placed]:
        """The nearest row over or under a bar, with its scripts."""
        parts = [
            part
            for part in self._parts
            if bar.left < part.x < bar.right and 0 < sign * (part.y - bar.y) < 2 * part.height
            if part not in self.taken
        ]
        em = max((part.height for part in parts), default=0)
        mains = [part for part in parts if part.height > SCRIPT * em] if em else []
        nearest = min(parts, key=lambda part: abs(part.y - bar.y), default=None)
        if not nearest or abs(nearest.y - bar.y) > 1.3 * nearest.height:
            return []
        row = min(mains, key=lambda part: abs(part.y - bar.y))
        row = row if abs(row.y - nearest.y) < 0.6 * row.height else nearest
        return [part for part in parts if abs(part.y - row.y) < 0.6 * row.height]

    def _limit(self, operator: Placed, sign: int) -> list[Placed]:
        em, is_integral = operator.height, operator.word.text in "∫∮"
        small = [
            part
            for part in self._near(operator, 1.8 * em)
            if part.height < SCRIPT * em and sign * (part.y - operator.y) > 0.55 * em
        ]
        reach = 0.5 * em if is_integral else 0
        limit = [p for p in small if p.left < operator.right + reach and p.right > operator.left]
        for _ in small if limit else ():
            area = Shape.around(limit)
            more = [p for p in small if p not in limit and p.overlap_across(area) > -0.3 * em]
            if not (more := [part for part in more if part.overlap_down(area) > 0]):
                break
            limit += more
        return limit

    def _replace(self, host: Placed, rest: list[Placed], latex: str, text: str, at: Shape) -> None:
        self.taken.update(rest)
        extent = around(part.word.extent for part in (host, *rest))
        _move(host, at, self._size)
        typeface = replace(host.word.typeface, name="", maths=True)
        host.word = replace(host.word, text=text, latex=latex, extent=extent, typeface=typeface)


def _symbols(word: PdfWord) -> str:
    if word.typeface.has_large_symbols:
        return "".join(_LARGE.get(c, "\ufffd") if c.isascii() else c for c in word.text)
    if word.typeface.name.startswith(("CMSY", "CMBSY")):
        return word.text.translate(_SYMBOLS)
    return word.text.replace("\\", "∖") if word.typeface.maths else word.text


def _centre_on_axis(part: Placed, parts: Sequence[Placed], size: Size) -> None:
    """A large symbol is given the size of the letters that follow it."""
    beside = [
        other.height
        for other in parts
        if part.top < other.y < part.bottom
        and abs(other.x - part.x) < 4 * other.height + part.width
        if not other.word.typeface.has_large_symbols and other is not part
    ]
    em = max(beside, default=part.height)
    bottom = part.y + (AXIS + DESCENT) * em
    _move(part, Shape(part.left, bottom - em, part.right, bottom), size)


def _move(part: Placed, to: Shape, size: Size) -> None:
    part.left, part.top, part.right, part.bottom = to.left, to.top, to.right, to.bottom
    box = to.left / size[0], to.top / size[1], to.right / size[0], to.bottom / size[1]
    part.word = replace(part.word, bbox=box)


def _is_fraction(bar: Shape, above: list[Placed], below: list[Placed]) -> bool:
    """A table's rule is wider than its cells, and an underline has no centred text below."""
    areas, em = [Shape.around(above), Shape.around(below)], above[0].height
    return (
        abs(max(area.width for area in areas) - bar.width) < 0.6 * em
        and all(abs(area.x - bar.x) < 0.4 * em for area in areas)
        and sum(not _may_be_maths(part, 0) for part in above + below) <= 2
    )


def _text(*rows: list[Placed]) -> str:
    texts = ("".join(p.word.text for p in sorted(row, key=lambda p: p.left)) for row in rows)
    return "/".join(filter(None, texts))


def _is_variable(word: PdfWord) -> bool:
    is_marked = word.typeface.italic or (word.typeface.bold and len(word.text) == 1)
    return (
        is_marked and len(word.text) <= 2 and word.text.isalpha() and word.text not in _SHORT_WORDS
    )


def _may_be_maths(part: Placed, em: float) -> bool:
    word = part.word
    if word.typeface.monospaced or word.link or "•" in word.text:
        return False
    is_short = _is_variable(word)
    is_script = part.height < SCRIPT * em and len(word.text) < 6
    return bool(word.typeface.maths or is_short or is_script or _NEUTRAL.fullmatch(word.text))


def _is_prose_mark(members: list[Placed]) -> bool:
    """The last one is a comma or a bracket of the sentence."""
    last, text = members[-1].word.text, "".join(part.word.text for part in members)
    is_unpaired = last == "(" or (last.rstrip(".,;") == ")" and text.count(")") > text.count("("))
    return is_unpaired or bool(_TRAILING.fullmatch(last))


def _is_formula(members: list[Placed], latex: str, *, is_alone: bool) -> bool:
    """In ordinary fonts, "n = 12" within a sentence reads as well without LaTeX."""
    words = [part.word for part in members]
    if any(word.latex for word in words):
        return True
    has_variable = any(
        _is_variable(word)
        or (word.typeface.maths and _VARIABLE.search(unicodedata.normalize("NFKC", word.text)))
        for word in words
    )
    if any(word.typeface.maths for word in words):
        return has_variable and bool(_OPERATOR.search(latex))
    return has_variable and "=" in latex and (is_alone or "^" in latex or "_" in latex)


def _latex(parts: Sequence[Placed]) -> str | None:
    """Of one row, with its scripts. None where a character has no known spelling."""
    if not parts:
        return None
    main = max(parts, key=lambda part: (round(part.height), not part.word.latex))
    written: list[str | None] = []

    def is_script(part: Placed) -> bool:
        shift = abs(part.baseline - main.baseline) / main.height
        return part.height < SCRIPT * main.height and shift > 0.1

    for are_scripts, group in groupby(sorted(parts, key=lambda p: p.left), key=is_script):
        if are_scripts:
            written += _scripts(list(group), main)
        else:
            written += map(_spelt, group)
    return None if None in written else "".join(filter(None, written)).strip()


def _scripts(parts: list[Placed], base: Placed) -> Iterator[str | None]:
    size = max(part.height for part in parts)
    firsts = [part for part in parts if part.height > SCRIPT * size]
    sides: dict[str, list[Placed]] = {"_": [], "^": []}
    for part in parts:
        # A script's own script goes where that script does.
        owners = [first for first in firsts if first.left <= part.left] or [part]
        owner = min(owners, key=lambda first: abs(first.y - part.y) + abs(first.right - part.left))
        leader = part if part in firsts else owner
        sides["^" if leader.baseline < base.baseline else "_"].append(part)
    for sign, own in sides.items():
        if own:
            body = _latex(own)
            is_prime = body is not None and not body.strip("'")
            yield body and (body if is_prime else f"{sign}{{{body}}}")


def _spelt(part: Placed) -> str | None:
    word = part.word
    if word.latex:
        return word.latex
    alphabet = _ALPHABETS.get(word.typeface.name[:4])
    alphabet = "mathbf" if word.typeface.bold and len(word.text) == 1 else alphabet
    if alphabet and word.text.isascii() and word.text.isalpha():
        return f"\\{alphabet}{{{word.text}}}"
    latex = to_latex([(character, "") for character in word.text])
    return latex and latex + " " * bool(re.search(r"\\[A-Za-z]+$", latex))
