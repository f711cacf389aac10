"""CSV and TSV. They have no types, so every cell stays the text that it is."""

import csv
import io
import itertools
import sys
from collections.abc import Iterator

_DELIMITERS = ",;\t|"
_MOST_TITLE_LINES = 20


def read_delimited(text: str, column: str) -> list[dict[str, str | None]]:
    """The header is the line that names `column`, which also settles what separates the cells."""
    csv.field_size_limit(sys.maxsize)
    delimiter, header_line, header = _find_header(text, column)
    # `a, b` in the header means that a space follows each delimiter.
    is_spaced = len(header) > 1 and all(name.startswith(" ") for name in header[1:])
    names = _distinct([name.strip() for name in header])
    rows = []
    for line, cells in _records(text, delimiter, is_spaced=is_spaced, after=header_line):
        if any(cell.strip() for cell in cells[len(names) :]):
            raise ValueError(
                f"line {line} has more cells than the {len(names)} of the header. "
                f"Name every column, and quote a cell that holds {delimiter!r}."
            )
        rows.append({name: cell or None for name, cell in zip(names, cells, strict=False)})
    # A delimiter at the end of each line makes a column with neither a name nor a value.
    kept = [
        name
        for name, written in zip(names, header, strict=True)
        if written.strip() or any(row.get(name) for row in rows)
    ]
    return [{name: row.get(name) for name in kept} for row in rows]


def _find_header(text: str, column: str) -> tuple[str, int, list[str]]:
    """Returns the delimiter, the header's last line and its cells."""
    firsts = []
    for delimiter in _DELIMITERS:
        records = _records(text, delimiter, is_strict=False)
        for place, (line, cells) in enumerate(itertools.islice(records, _MOST_TITLE_LINES)):
            filled = [cell.strip(' "') for cell in cells if cell.strip()]
            if place == 0:
                firsts.append((delimiter, line, cells))
            if column in filled and (place == 0 or len(filled) > 1):
                return delimiter, line, cells
            # Above the header there may be a title, or Excel's `sep=;`, but no row of a table.
            if len(filled) > 1:
                break
    # The caller will say which columns there are.
    return max(firsts, key=lambda first: len(first[2]), default=(",", 0, []))


def _records(
    text: str, delimiter: str, *, is_spaced: bool = False, is_strict: bool = True, after: int = 0
) -> Iterator[tuple[int, list[str]]]:
    """Those beyond the line `after` that hold anything, each with the number of its last line."""
    lines = itertools.islice(io.StringIO(text, newline=""), after, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=is_spaced, strict=is_strict)
    line = after
    try:
        for cells in reader:
            line = after + reader.line_num
            if any(cell.strip() for cell in cells):
                yield line, cells
    except csv.Error as error:
        raise ValueError(f"line {line + 1} has a stray or unclosed quote ({error}).") from None


def _distinct(header: list[str]) -> list[str]:
    """Columns without a name, or with the same one, are called what pandas would call them."""
    names: list[str] = []
    for place, written in enumerate(header):
        name = written or f"Unnamed: {place}"
        if name in names:
            numbered = (f"{name}.{number}" for number in itertools.count(1))
            name = next(free for free in numbered if free not in names and free not in header)
        names.append(name)
    return names
