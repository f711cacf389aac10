"""Passages that the page has and the reading lacks, and the reverse."""

from collections.abc import Collection, Iterator

from rapidfuzz.distance import OSA

from pagemill_core.document.boxes import Box, around, rounded
from pagemill_worker.checks.evidence import Difference, Evidence

READ_SHARE = 0.45
"""With less of a line in the reading, what is paired may be chance."""
PROSE_LINE_LETTERS = 20
"""Shorter lines are labels, cells and bits of formulas, which cannot tell of a lost passage."""
PASSAGE_LETTERS = 50
MOST_LINES_IN_A_RUNNING_HEAD = 2
MOST_UNREAD_SHARE, MOST_UNREAD_SHARE_WITH_A_FIGURE = 0.25, 0.8
LEAST_UNREAD_LETTERS = 12
LONG_NUMBER_DIGITS = 3
CELLS_IN_A_TABLE = 4


def unread_lines(evidence: Evidence) -> list[int]:
    return [line for line in evidence.sure if evidence.share_read(line) < READ_SHARE]


def missing_passages(evidence: Evidence) -> list[list[int]]:
    """The lines of each. Short lines count only if they are much of the page, as on a receipt."""
    unread = [line for line in unread_lines(evidence) if line not in evidence.labels]
    required = [line for line in unread if line in evidence.required]
    most = MOST_UNREAD_SHARE_WITH_A_FIGURE if evidence.has_unplaced_figure else MOST_UNREAD_SHARE
    lost, whole = evidence.weight(required), evidence.weight(evidence.required)
    if lost > most * whole and lost >= min(PASSAGE_LETTERS, max(0.8 * whole, LEAST_UNREAD_LETTERS)):
        return [required]
    return [lines for lines in _neighbourhoods(evidence, unread) if _is_passage(evidence, lines)]


def as_missing(evidence: Evidence, lines: list[int]) -> Difference:
    box = rounded(around(evidence.lines[line].bbox for line in lines))
    return Difference("missing", box, None, " ".join(evidence.lines[line].text for line in lines))


def _is_passage(evidence: Evidence, lines: list[int]) -> bool:
    prose = [line for line in lines if _letters(evidence, line) >= PROSE_LINE_LETTERS]
    if evidence.required.isdisjoint(prose):
        return len(prose) > MOST_LINES_IN_A_RUNNING_HEAD
    return evidence.weight(lines) >= PASSAGE_LETTERS


def _letters(evidence: Evidence, line: int) -> int:
    part = evidence.page.of_text(line)
    return evidence.page.size(part) - sum(map(str.isdigit, evidence.lines[line].text))


def _neighbourhoods(evidence: Evidence, lines: list[int]) -> list[list[int]]:
    """Groups lines that lie at most about a line apart."""
    groups: list[tuple[Box, list[int]]] = []
    for line in lines:
        left, top, right, bottom = evidence.lines[line].bbox
        reach = 0.6 * min(right - left, bottom - top)
        box, members = (left - reach, top - reach, right + reach, bottom + reach), [line]
        for near in [group for group in groups if _overlap(group[0], box)]:
            groups.remove(near)
            box, members = around((box, near[0])), near[1] + members
        groups.append((box, members))
    return [sorted(members) for _, members in groups]


def _overlap(a: Box, b: Box) -> bool:
    return a[0] <= b[2] and b[0] <= a[2] and a[1] <= b[3] and b[1] <= a[3]


def invented_passages(evidence: Evidence, misread: Collection[int]) -> list[range]:
    """As positions in the reading. Those of the `misread` numbers are accounted for."""
    read, on_page = evidence.read, {token.digits for token in evidence.page.numbers}
    is_exact = evidence.is_all_exact
    room, found = evidence.unexplained_room(), []
    for part, is_whole in _free_stretches(evidence):
        tokens = {read.token_at[at] for at in part if read.is_free(at) and at not in misread}
        has_new_number = (is_exact or is_whole) and any(
            len(token.digits) >= LONG_NUMBER_DIGITS
            and not _is_among(token.digits, on_page, is_exact)
            for token in tokens
        )
        cells = {token.text for token in tokens if evidence.passages[token.text].cell}
        is_table = is_exact and len(cells) >= CELLS_IN_A_TABLE
        size = read.free_size(part)
        if size - room >= PASSAGE_LETTERS or ((has_new_number or is_table) and size > room):
            found.append(part)
    return found


def _is_among(digits: str, on_page: set[str], is_exact: bool) -> bool:
    """The second reader may have misread it, or joined it to its neighbour."""
    return digits in on_page or (
        not is_exact and any(digits in own or OSA.distance(digits, own) <= 1 for own in on_page)
    )


def as_invented(evidence: Evidence, part: range) -> Difference:
    """It is placed where the model says, or else beside the text that it follows."""
    block = evidence.blocks[evidence.passages[evidence.read.token_at[part.start].text].block]
    paired = [at for at in range(len(evidence.read)) if not evidence.read.is_free(at)]
    nearest = [at for at in paired if at < part.start][-1:] or paired[:1]
    box = block.bbox or evidence.place(nearest)
    return Difference("invented", box, evidence.read.excerpt(part), None, evidence.blocks_at(part))


def _free_stretches(evidence: Evidence) -> Iterator[tuple[range, bool]]:
    """Runs of whole passages that the page lacks, and the gaps in the other passages."""
    read, run, said = evidence.read, range(0), set()
    for index, passage in enumerate(evidence.passages):
        if not (part := read.of_text(index)):
            continue
        symbols = read.string[part.start : part.stop]
        # A model may fill in the cells that a merged one covers.
        is_excused = passage.in_figure or passage.is_formula or (passage.cell and symbols in said)
        is_free = read.free_size(part) > (1 - READ_SHARE) * read.size(part)
        if is_free and not is_excused:
            run = range(run.start if run else part.start, part.stop)
            continue
        if run:
            yield run, True
        run = range(0)
        if not is_excused:
            said.add(symbols)
            yield from ((gap, False) for gap in read.free_runs(part))
    if run:
        yield run, True
