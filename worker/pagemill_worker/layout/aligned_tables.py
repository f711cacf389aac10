"""Tables whose columns are held apart by white space, with or without horizontal rules."""

import math
import re
import statistics
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from pagemill_core.document.blocks import Cell, Table
from pagemill_worker.layout.joining import Joiner
from pagemill_worker.layout.ruled_tables import Grid
from pagemill_worker.layout.shapes import BlockBox, LineBox, Shape, grouped, merged
from pagemill_worker.layout.table_heads import Entry, crossed, head_length, head_rows
from pagemill_worker.layout.text_patterns import (
    BULLETS,
    is_contents_entry,
    is_figure,
    is_sign,
    opens_caption,
    word_count,
)

Row = list[LineBox]

WORD_GAP = 0.75
ROW_GAP = 3.0
"""Both in ems."""
MAX_LONE_ROWS = 5

_EQUATION_NUMBER = re.compile(r"\([0-9]{1,3}(?:\.[0-9]{1,3})?[a-z]?\)")


def find_tables(
    rows: Sequence[Row], rules: Sequence[Shape], joiner: Joiner
) -> Iterator[LineBox | BlockBox]:
    """Yields the rows of one column in order, each as a line or as part of a table."""
    rows = [_cells(row) for row in rows]
    done = index = 0
    while index < len(rows):
        if len(rows[index]) == 1:
            index += 1
            continue
        start, end = _extent(rows, index, done, rules)
        if table := _table(rows[start:end], rules, joiner):
            yield from map(merged, rows[done:start])
            yield table
            done = end
        index = end
    yield from map(merged, rows[done:])


def _cells(row: Row) -> Row:
    if len(row) < 4 and is_contents_entry(" ".join(line.text for line in row)):
        return [merged(row)]
    if len(row) > 1 and all(line.latex for line in row):
        return [replace(merged(row), latex=r" \qquad ".join(line.latex or "" for line in row))]
    if _EQUATION_NUMBER.fullmatch(row[-1].text) and any("=" in x.text or x.latex for x in row):
        equation = merged(row)
        if len(row) == 2 and row[0].latex:
            equation.latex = f"{row[0].latex}\\tag{{{row[1].text[1:-1]}}}"
        return [equation]

    def is_next_word(cell: Row, line: LineBox) -> bool:
        before = cell[-1]
        among_figures = len(row) > 4 and (is_figure(before.text) or is_figure(line.text))
        gap = (line.left - before.right) / min(before.size, line.size)
        is_parted = among_figures or (before.is_exact and line.is_exact and len(row) > 2)
        return gap < (WORD_GAP / 3 if is_parted else WORD_GAP)

    return [merged(cell) for cell in grouped(row, is_next_word)]


def _extent(
    rows: Sequence[Row], first: int, earliest: int, rules: Sequence[Shape]
) -> tuple[int, int]:
    """The rows around `first` that may make one table with it."""
    end, model = first + 1, rows[first]
    for index in range(first + 1, len(rows)):
        row, above = rows[index], rows[index - 1]
        gap = (row[0].top - max(line.bottom for line in above)) / row[0].size
        if gap > ROW_GAP or index - end >= MAX_LONE_ROWS or opens_caption(row[0].text):
            break
        if len(row) > 1:
            if gap > 1.3 and end - first > 1 and not _lines_up(row, model):
                break
            end, model = index + 1, max(row, model, key=len)
            continue
        under = sum(row[0].overlap_across(cell) > 0 for cell in model)
        wide = row[0].width > 0.6 * (model[-1].right - model[0].left)
        bulleted = row[0].text[0] in BULLETS and row[0].left < model[0].right
        # Between two rows of titles, a title may span most of the columns.
        wide = wide and not (index - first < 3 and row[0].left > model[0].right)
        if (under > 1 and (wide or row[0].wraps)) or (bulleted and gap > 0.8):
            break
        if gap > 1.2 and (row[0].size > 1.15 * model[0].size or gap > 2):
            break
        within = row[0].continues or row[0].text[0].islower() or row[0].left > model[0].right
        if index == end and under == 1 and gap < 0.6 and within:
            end = index + 1
    start = first
    while start > max(earliest, first - 3):
        title, head = rows[start - 1][0], rows[start]
        close = (
            head[0].top - title.bottom < title.size
            and not title.continues
            and title.size < 1.2 * head[0].size
        )
        over_values = (
            title.left > model[0].right
            and title.x > (model[0].left + model[-1].right) / 2 + title.size
        )
        # Under the table's top rule, which is as wide as the table.
        is_inside = title.left > model[0].right and any(
            0 < title.y - rule.y < 2.6 * title.size
            and rule.left < model[0].x
            and rule.right > model[-1].x
            for rule in rules
        )
        if not (close and (over_values or is_inside)) or opens_caption(title.text):
            break
        start -= 1
    return start, end


def _lines_up(row: Row, model: Row) -> bool:
    """Each cell of the shorter row stands in line with exactly one of the longer row's."""
    few, many = sorted((row, model), key=len)
    return all(sum(cell.overlap_across(other) > -cell.size for other in many) == 1 for cell in few)


def _table(rows: Sequence[Row], rules: Sequence[Shape], joiner: Joiner) -> BlockBox | None:
    full = [row for row in rows if len(row) > 1]
    if len(full) < 2:
        return None
    area = Shape.around(line for row in rows for line in row)
    em = statistics.median(row[0].size for row in full)
    rules = sorted(
        (r for r in rules if area.top - em < r.y < area.bottom + em and r.overlap_across(area) > 0),
        key=lambda rule: rule.y,
    )
    columns = _columns(full)
    entries = [_entries(row, columns) for row in rows]
    cells = [entry for row in entries if len(row) > 1 for entry in row]
    untidy = sum(
        entry.last > entry.first or len(entry.lines) > 1 + bool(is_sign(entry.lines[0].text))
        for entry in cells
    )
    if (
        len(columns) < 2
        or untidy > 0.3 * len(cells)
        or len(cells) < max(0.4 * len(full) * len(columns), 4 if rules else 6)
        or not (rules or _apart(columns, full, em))
    ):
        return None
    if _ruled_row_by_row(entries, columns, rules) and (
        ruled := _between_rules(rows, columns, rules, em).table(joiner)
    ):
        return ruled
    rule_ys = _full_rules(rules, columns)
    length = head_length(entries, rule_ys)
    head = head_rows(entries[:length], columns, rules, em) if length > 1 else []
    if not head:
        head_rows(entries[:1], columns, rules, em)
    records = head + _records(entries[length if head else 0 :], rule_ys)
    grid = [
        _row(record, len(columns), index < max(len(head), 1), joiner)
        for index, record in enumerate(records)
    ]
    lines = [line for record in records for entry in record for line in entry.lines]
    return BlockBox.of(Table(tuple(map(tuple, grid))), lines, area)


def _full_rules(rules: Sequence[Shape], columns: Sequence[Shape]) -> list[float]:
    """One may be drawn in pieces."""
    start, end = columns[0].x, columns[-1].x
    levels = grouped(rules, lambda level, rule: rule.y - level[0].y < 2)
    return [
        level[0].y
        for level in levels
        if min(rule.left for rule in level) < start
        and sum(r.width for r in level) > 0.8 * (end - start)
    ]


def _columns(rows: Sequence[Row]) -> list[Shape]:
    """Narrow cells mark out the columns, so that a cell which spans two cannot fuse them."""
    columns: list[Shape] = []
    members: dict[Shape, set[int]] = {}
    cells = [(line, number) for number, row in enumerate(rows) for line in row]
    for line, number in sorted(cells, key=lambda cell: cell[0].width):
        first, end = crossed(columns, line)
        if first == end:
            columns.insert(first, Shape.around([line]))
        elif end - first > 1:
            continue
        column = columns[first]
        column.left, column.right = min(column.left, line.left), max(column.right, line.right)
        members.setdefault(column, set()).add(number)
    # A title set flush left over figures set flush right: two stacks that never share a row.
    # Nor is a stack of signs without a title a column: accounts set them apart from their figures.
    worded = {id(columns[crossed(columns, line)[0]]) for line, _ in cells if not is_sign(line.text)}
    fused, is_signs = columns[:1], False
    for column in columns[1:]:
        follows_signs, is_signs = is_signs, id(column) not in worded
        if members[column] & members[fused[-1]] and not follows_signs:
            fused.append(column)
        else:
            fused[-1].right = column.right
            members[fused[-1]] |= members[column]
    return fused


def _apart(columns: Sequence[Shape], rows: Sequence[Row], em: float) -> bool:
    """Wide word spaces in a few lines of prose can line up by chance."""
    widest = max(after.left - before.right for before, after in pairwise(columns))
    wordy = sum(word_count(line.text) >= 3 for row in rows for line in row) > len(rows)
    return widest > (1.5 if wordy else 0.7) * em


def _entries(row: Row, columns: Sequence[Shape]) -> list[Entry]:
    entries: list[Entry] = []
    for line in row:
        first, end = crossed(columns, line)
        first = min(first, len(columns) - 1)
        last = max(first, end - 1)
        if entries and first <= entries[-1].last < last:
            first = entries[-1].last + 1
        if entries and first <= entries[-1].last:
            entries[-1].lines.append(line)
        else:
            entries.append(Entry(first, last, [line]))
    return entries


def _ruled_row_by_row(
    entries: Sequence[list[Entry]], columns: Sequence[Shape], rules: Sequence[Shape]
) -> bool:
    """A rule parts every two cells of the fullest column."""
    starts: list[list[float]] = [[] for _ in columns]
    for entry in (entry for row in entries for entry in row if not entry.lines[0].continues):
        starts[entry.first].append(entry.lines[0].y)
    ys, column = max(zip(starts, columns, strict=True), key=lambda pair: len(pair[0]))
    rule_ys = [rule.y for rule in rules if rule.left < column.x < rule.right]
    return len({bisect_left(rule_ys, y) for y in ys}) == len(ys) > 3


def _between_rules(
    rows: Sequence[Row], columns: Sequence[Shape], rules: Sequence[Shape], em: float
) -> Grid:
    """Draws the missing posts, each broken where a cell spans it."""
    lines = [line for row in rows for line in row]
    area = Shape.around(lines)
    posts = []
    for before, after in pairwise(columns):
        x = (before.right + after.left) / 2
        spanning = [line for line in lines if line.left < x - em and line.right > x + em]
        tops = [area.top, *(line.bottom for line in spanning)]
        bottoms = [*(line.top for line in spanning), area.bottom]
        posts += [Shape(x, top, x, bottom) for top, bottom in zip(tops, bottoms, strict=True)]
    inner = [rule for rule in rules if area.top < rule.y < area.bottom]
    return Grid(area, inner, posts, lines, em)


def _records(rows: Sequence[list[Entry]], rule_ys: Sequence[float]) -> list[list[Entry]]:
    """Joins the printed rows that belong to one row of the table."""
    ys = [row[0].lines[0].y for row in rows]
    steps = [after - before for before, after in pairwise(ys)]
    loose = sorted(steps)[len(steps) * 3 // 4] if steps else 0
    fullest = max(map(len, rows))
    records = [{entry.first: entry for entry in rows[0]}]
    for row, y, step, next_step in zip(
        rows[1:], ys[1:], steps, [*steps[1:], math.inf], strict=False
    ):
        record, size = records[-1], row[0].lines[0].size
        ruled = bisect_left(rule_ys, y - step) != bisect_left(rule_ys, y)
        # Around a cell that is centred in its row, the other cells' lines fall half a step off.
        leans_down = next_step < min(0.8 * size, 0.8 * step)
        tight = min(len(row), len(record)) < fullest and step < min(1.5 * size, 0.8 * loose)
        close = step < 0.8 * size or tight or _wraps(record, row, step / size)
        if ruled or leans_down or not close or not all(_fits(record, entry) for entry in row):
            record = {}
            records.append(record)
        for entry in row:
            if record.setdefault(entry.first, entry) is not entry:
                record[entry.first].lines += entry.lines
    return [[record[column] for column in sorted(record)] for record in records]


def _wraps(record: dict[int, Entry], row: Sequence[Entry], step: float) -> bool:
    """The row holds only the ends of cells that began above, `step` ems away."""
    lines = [entry.lines[0] for entry in row]
    if all(line.continues or line.text[0].islower() for line in lines):
        return step < 1.7 and (len(row) < len(record) or any(line.continues for line in lines))
    hangs = row[0].first > 0 and len(row) <= len(record) / 2
    return hangs and step < 1.4 and all(word_count(line.text) for line in lines)


def _fits(record: dict[int, Entry], entry: Entry) -> bool:
    """Its place is free, or holds a cell of the same span; two figures never share a cell."""
    if above := record.get(entry.first):
        words = word_count(above.lines[-1].text + entry.lines[0].text)
        return above.last == entry.last and words > 0
    return not any(o.first <= entry.last and entry.first <= o.last for o in record.values())


def _row(entries: Sequence[Entry], width: int, header: bool, joiner: Joiner) -> list[Cell]:
    cells: list[Cell] = []
    column = 0
    for entry in entries:
        cells += [Cell((), header=header)] * (entry.first - column)
        colspan = entry.last - entry.first + 1
        cells.append(Cell(joiner.cell(entry.lines), colspan=colspan, header=header))
        column = entry.last + 1
    return cells + [Cell((), header=header)] * (width - column)
