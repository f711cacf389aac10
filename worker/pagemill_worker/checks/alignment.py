"""Finds where each letter and number of a reading stands among the page's lines.

Order plays no part. Long equal stretches are paired first, since they cannot be chance. What is
left is paired where it continues such a stretch, then wherever it fits best. A symbol is used once.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice

from rapidfuzz import fuzz
from rapidfuzz.distance import OSA, Indel, Postfix, Prefix

from pagemill_core.document.blocks import Block
from pagemill_core.document.boxes import Box, around, rounded
from pagemill_core.document.lines import Line, Word
from pagemill_worker.checks.passages import passages
from pagemill_worker.checks.symbols import FREE, Symbols, Token

_STRETCH_LENGTHS = (40, 12)
_MOST_CANDIDATES = 16
_ALIKE_IN_PLACE, _ALIKE_ANYWHERE = 60, 80
_LEAST_SIZE_TO_DIFFER = 6
_MOST_GROUPS_IN_A_NUMBER = 8
_LEAST_CONTEXT, _MOST_CONTEXT = 6, 20
_TAKEN = "\0"


class Alignment:
    def __init__(self, blocks: Sequence[Block], lines: Sequence[Line]) -> None:
        self.blocks, self.lines, self.passages = blocks, lines, passages(blocks)
        numbers: dict[str, str] = {}
        self.page = page = Symbols([line.text for line in lines], numbers)
        self.read = read = Symbols([passage.text for passage in self.passages], numbers)
        for length in _STRETCH_LENGTHS:
            _pair_stretches(page, read, length)
        _pair_continuations(page, read)
        _pair_pieces(page, read, may_differ=False)
        _pair_pieces(page, read, may_differ=True)
        # A line may run through several cells.
        _pair_pieces(read, page, may_differ=False)
        _pair_continuations(page, read)
        self.misread = _misread_numbers(page, read)
        """For a number of the page, the other one that the reading has in its place."""
        for key in ("number", "digits"):
            _pair_numbers(page, read, key, self.misread)
        _pair_split_numbers(page, read)
        _pair_split_numbers(read, page)

    def share_read(self, line: int) -> float:
        part = self.page.of_text(line)
        return 1 - self.page.free_size(part) / (self.page.size(part) or 1)

    def word(self, token: Token) -> Word:
        """The word in which a token of the page starts; the line, if that has no words."""
        line, end = self.lines[token.text], 0
        for word in line.words:
            end = line.text.find(word.text, end) + len(word.text)
            if end > token.start:
                return word
        return Word(line.text, line.bbox, line.confidence)

    def is_in_formula(self, token: Token) -> bool:
        """For a token of the reading."""
        return self.passages[token.text].span_at(token.start)[0].kind == "latex"

    def place(self, part: Iterable[int]) -> Box | None:
        """Of some symbols of the reading, as far as the page has them."""
        partners = (self.read.partner[position] for position in part)
        tokens = {self.page.token_at[partner] for partner in partners if partner != FREE}
        return rounded(around(self.word(token).bbox for token in tokens)) if tokens else None


def _pair(a: Symbols, start_a: int, b: Symbols, start_b: int, length: int) -> None:
    a.partner[start_a : start_a + length] = range(start_b, start_b + length)
    b.partner[start_b : start_b + length] = range(start_a, start_a + length)


def _pair_alike(a: Symbols, part_a: range, b: Symbols, part_b: range) -> None:
    strings = a.string[part_a.start : part_a.stop], b.string[part_b.start : part_b.stop]
    for same in Indel.opcodes(*strings).as_matching_blocks():
        _pair(a, part_a.start + same.a, b, part_b.start + same.b, same.size)


def _remainder(side: Symbols) -> str:
    pairs = zip(side.string, side.partner, strict=True)
    return "".join([symbol if partner == FREE else _TAKEN for symbol, partner in pairs])


def _without(remainder: str, start: int, end: int) -> str:
    return remainder[:start] + _TAKEN * (end - start) + remainder[end:]


def _pair_stretches(page: Symbols, read: Symbols, length: int) -> None:
    remainder, starts = _remainder(read), defaultdict(list)
    for run in read.free_runs(range(len(read))):
        for start in range(run.start, run.stop - length + 1):
            starts[remainder[start : start + length]].append(start)
    for run in list(page.free_runs(range(len(page)))):
        position = run.start
        while position <= run.stop - length:
            seed = page.string[position : position + length]
            free = (start for start in starts.get(seed, ()) if remainder.startswith(seed, start))
            if not (candidates := list(islice(free, _MOST_CANDIDATES))):
                position += 1
                continue
            rest = page.string[position : run.stop]
            lengths = {start: Prefix.similarity(rest, remainder[start:]) for start in candidates}
            start = max(lengths, key=lengths.__getitem__)
            # The next line may begin with the same letter by chance.
            end = position + lengths[start]
            line = page.of_text(page.token_at[end - 1].text)
            if end < line.stop and end - line.start < length // 4:
                end = line.start
            _pair(page, position, read, start, end - position)
            remainder = _without(remainder, start, start + end - position)
            position = end


def _pieces(side: Symbols) -> list[range]:
    return [run for text in range(len(side.texts)) for run in side.free_runs(side.of_text(text))]


def _pair_continuations(page: Symbols, read: Symbols) -> None:
    """Carries on past a misread letter, to either side of what is paired."""
    for step in (1, -1):
        for piece in _pieces(page)[::step]:
            neighbour = piece[::step][0] - step
            if not 0 <= neighbour < len(page) or page.is_free(neighbour):
                continue
            first = end = page.partner[neighbour] + step
            while abs(end - first) < len(piece) + 2 and read.is_free(end):
                end += step
            ahead = range(first, end, step)
            own, other = (
                "".join(s.string[i] for i in part)
                for s, part in ((page, piece[::step]), (read, ahead))
            )
            if other.startswith(own):
                ahead = ahead[: len(own)]
            elif page.token_at[neighbour].text != page.token_at[piece.start].text:
                if not fuzz.ratio(own, other, score_cutoff=_ALIKE_ANYWHERE):
                    continue
            elif not fuzz.ratio(own, other, score_cutoff=_ALIKE_IN_PLACE):
                continue
            _pair_alike(page, piece, read, range(min(ahead), max(ahead) + 1))


def _pair_pieces(a: Symbols, b: Symbols, *, may_differ: bool) -> None:
    """What is left of each text of `a`, the longest first, anywhere in what is left of `b`."""
    if not (pieces := _pieces(a)):
        return
    remainder = _remainder(b)
    for piece in sorted(pieces, key=a.size, reverse=True):
        symbols, is_short = (
            a.string[piece.start : piece.stop],
            a.size(piece) < _LEAST_SIZE_TO_DIFFER,
        )
        if may_differ:
            padded = remainder.ljust(len(symbols) + 1, _TAKEN)
            # Ideographs are so many that few are alike by chance.
            alike = _ALIKE_IN_PLACE if a.size(piece) > 2 * len(piece) > 12 else _ALIKE_ANYWHERE
            fit = not is_short and fuzz.partial_ratio_alignment(symbols, padded, score_cutoff=alike)
            if not fit:
                continue
            window = remainder[fit.dest_start : fit.dest_end]
            for same in Indel.opcodes(symbols, window).as_matching_blocks():
                start = fit.dest_start + same.b
                _pair(a, piece.start + same.a, b, start, same.size)
                remainder = _without(remainder, start, start + same.size)
        elif not is_short or (a.starts_token(piece.start) and a.starts_token(piece.stop)):
            after = a.partner[piece.start - 1] + 1 if piece.start else 0
            for start in _occurrences(symbols, remainder, after):
                end = start + len(symbols)
                if not is_short or (b.starts_token(start) and b.starts_token(end)):
                    _pair(a, piece.start, b, start, len(symbols))
                    remainder = _without(remainder, start, end)
                    break


def _occurrences(symbols: str, within: str, after: int) -> Iterator[int]:
    """From `after` to the end, and then from the start."""
    for start, end in ((after, len(within)), (0, after + len(symbols) - 1)):
        while (found := within.find(symbols, start, end)) >= 0:
            yield found
            start = found + 1


def _misread_numbers(page: Symbols, read: Symbols) -> dict[Token, Token]:
    """Unpairs them, where either was paired with a twin that stands elsewhere on the page."""
    on_page, in_reading = (Counter(token.digits for token in side.numbers) for side in (page, read))
    misread = {}
    for own in page.numbers:
        for step in (-1, 1):
            beside = own.position + step
            if not 0 <= beside < len(page) or page.is_free(beside):
                continue
            if not 0 <= (position := page.partner[beside] - step) < len(read):
                continue
            other = read.token_at[position]
            if not other.number or own.digits in other.digits or other.digits in own.digits:
                continue
            # Where the two sides order a table differently, each number has its twin elsewhere.
            twins = (own.digits in in_reading) + (other.digits in on_page)
            if twins and OSA.distance(own.digits, other.digits) > 1:
                continue
            is_lacking = on_page[own.digits] > in_reading[own.digits]
            if not (is_lacking or in_reading[other.digits] > on_page[other.digits]):
                continue
            rivals = (own.position, page.partner[own.position]), (read.partner[position], position)
            rivals_context = max(_context(page, a, read, b) for a, b in rivals)
            context = _context(page, own.position, read, position)
            if context >= max(_LEAST_CONTEXT, rivals_context + _LEAST_CONTEXT):
                for a, b in rivals:
                    if FREE not in (a, b):
                        page.partner[a] = read.partner[b] = FREE
                misread[own] = other
    return misread


def _context(page: Symbols, own: int, read: Symbols, other: int) -> int:
    """How many symbols are the same before the two positions, and after them."""
    if FREE in (own, other):
        return 0
    sides = (page.string, own), (read.string, other)
    before = (string[max(at - _MOST_CONTEXT, 0) : at] for string, at in sides)
    after = (string[at + 1 : at + 1 + _MOST_CONTEXT] for string, at in sides)
    return Postfix.similarity(*before) + Prefix.similarity(*after)


def _free_numbers(
    side: Symbols, key: str, except_for: Collection[Token] = ()
) -> dict[str, list[int]]:
    positions = defaultdict(list)
    for token in reversed(side.numbers):
        if side.is_free(token.position) and token not in except_for:
            positions[getattr(token, key)].append(token.position)
    return positions


def _pair_numbers(page: Symbols, read: Symbols, key: str, misread: dict[Token, Token]) -> None:
    in_reading = _free_numbers(read, key, set(misread.values()))
    for number, positions in _free_numbers(page, key, misread).items():
        for own, other in zip(positions, in_reading.get(number, ()), strict=False):
            _pair(page, own, read, other, 1)


def _pair_split_numbers(a: Symbols, b: Symbols) -> None:
    """Pairs a number with neighbours that spell it: 1000 with 1 000, or 102 with 10^{2}."""
    wholes = _free_numbers(a, "digits")
    for first in b.numbers if wholes else ():
        digits, free = "", []
        for token in b.token_at[first.position : first.position + _MOST_GROUPS_IN_A_NUMBER]:
            if not token.number:
                break
            digits += token.digits
            free += [token.position] * b.is_free(token.position)
            if free and token is not first and wholes.get(digits):
                whole = wholes[digits].pop()
                for position in reversed(free):
                    _pair(a, whole, b, position, 1)
                break
