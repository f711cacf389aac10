"""Workbooks. A sheet is a page, with its numbers and dates as it shows them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import anydoc
from lxml import etree

from pagemill_core.document.page import HIDDEN, UNREADABLE, Finding
from pagemill_worker.decoding.native.anydoc_tree import AnydocTree
from pagemill_worker.decoding.native.dates import as_shown, date_formats
from pagemill_worker.decoding.native.file import NativeFile, damaged_page
from pagemill_worker.decoding.native.marks import LEVEL, mark_runs
from pagemill_worker.decoding.native.packages import DAMAGED, Package, Xml, paragraphs, reference
from pagemill_worker.decoding.native.sheets import Row, add_sheet
from pagemill_worker.markup.tree import Element, Node

_WITHOUT_VALUE = re.compile(rb"(?:</f>|<f\b[^<>]*/>)\s*+(?:<v\s*+/>|<v></v>)?\s*+</c>")
_HIDES = re.compile(rb'<(?:row|col)\b[^<>]*\shidden="(?:1|true)"')
HIDDEN_CELLS = Finding(HIDDEN, "Rows or columns that the sheet hides are left out.")
HIDDEN_SHEETS = Finding(HIDDEN, "Sheets that the workbook hides are left out.")
_UNCALCULATED = Finding(
    UNREADABLE,
    "Some formulas were never calculated, and stand in place of their values. "
    "Open the workbook, and save it again.",
)
_DAMAGED_PAGE = damaged_page("this sheet is damaged or missing; save the workbook anew")


def read_excel(package: Package, main: str, file: NativeFile) -> None:
    mark_runs(package, package.related(main, "sharedStrings").values())
    parts, listed = (
        package.related(main, "worksheet"),
        package.xml(main).findall("{*}sheets/{*}sheet"),
    )
    shown = [sheet for sheet in listed if sheet.get("state") not in ("hidden", "veryHidden")]
    sheets = {sheet.get("name", ""): parts.get(reference(sheet)) for sheet in shown}
    styles = package.present(main, "styles")
    formats = date_formats(package.xml(styles[0])) if styles else {}
    is_1904 = any(
        x.get("date1904") in ("1", "true") for x in package.xml(main).iter("{*}workbookPr")
    )
    prepare = partial(_prepare, package, formats, is_1904)
    findings = {name: prepare(part) if part else () for name, part in sheets.items()}
    tree = AnydocTree(package.without_media(), file, package)
    tables = {name or next(iter(sheets)): table for name, table in _tables(tree) if table}
    notes: tuple[Finding, ...] = (HIDDEN_SHEETS,) * (len(shown) < len(listed))
    for name, part in sheets.items():
        if (found := findings[name]) is None:
            file.pages.append(_DAMAGED_PAGE)
            continue
        rows = _rows(tree, tables[name]) if name in tables else ()
        extras = list(_drawings_and_comments(package, part, file)) if part else []
        add_sheet(file, rows, [Element("h2", {}, [name])], extras, found + notes)
        notes = ()


def add_sheets(tree: AnydocTree, file: NativeFile, findings: tuple[Finding, ...]) -> None:
    for name, table in _tables(tree) or [("", None)]:
        add_sheet(
            file, _rows(tree, table) if table else (), [Element("h2", {}, [name])], (), findings
        )
        findings = ()


def _tables(tree: AnydocTree) -> list[tuple[str, anydoc.Table | None]]:
    """A workbook's only sheet comes without its name."""
    name, tables = "", list[tuple[str, anydoc.Table | None]]()
    for block in tree.blocks:
        if block.kind == "heading":
            name = _plain(block.content or ())
        elif table := block.table:
            tables.append((name, table))
    return tables


def _rows(tree: AnydocTree, table: anydoc.Table) -> Iterator[Row]:
    for row in table.grid:
        yield [(cell := slot.cell) and _compact(tree, cell) for slot in row]


def _compact(tree: AnydocTree, cell: anydoc.Cell) -> str | Element:
    """A string takes a tenth of the memory, and nearly every cell is no more."""
    blocks = cell.blocks
    if cell.row_span == cell.col_span == 1 and len(blocks) <= 1:
        inlines = blocks[0].content if blocks else []
        is_plain = inlines is not None and all(inline.kind == "text" for inline in inlines)
        if is_plain and LEVEL not in (text := _plain(inlines or ())):
            return text.strip()
    return tree.cell(cell)


def _plain(inlines: Sequence[anydoc.Inline]) -> str:
    return "".join(inline.text or "" for inline in inlines)


def _prepare(
    package: Package, formats: Mapping[str, list[str]], is_1904: bool, part: str
) -> tuple[Finding, ...] | None:
    """Spells out what anydoc would not. None for a sheet that it would pass over."""
    try:
        mark_runs(package, [part])
        data, sheet = package.read(part), package.xml(part)
    except DAMAGED:
        return None
    if formats:
        for cell in sheet.iter("{*}c"):
            if (tokens := formats.get(cell.get("s", ""))) and cell.get("t", "n") == "n":
                days = float(cell.findtext("{*}v") or -1)
                if text := as_shown(days, tokens, counts_from_1904=is_1904):
                    _make_text(cell, text)
    uncalculated = list(_uncalculated(sheet)) if _WITHOUT_VALUE.search(data) else []
    for cell in uncalculated:
        _make_text(cell, f"={cell.findtext('{*}f') or '…'}")
    if formats or uncalculated:
        package.change(part, sheet)
    return (_UNCALCULATED,) * bool(uncalculated) + (HIDDEN_CELLS,) * bool(_HIDES.search(data))


def _uncalculated(sheet: Xml) -> Iterator[Xml]:
    """A formula that gives an empty text says so."""
    cells = (cell for formula in sheet.iter("{*}f") if (cell := formula.getparent()) is not None)
    own = (cell for cell in cells if str(cell.tag).endswith("}c"))
    return (cell for cell in own if not cell.findtext("{*}v") and cell.get("t") != "str")


def _make_text(cell: Xml, text: str) -> None:
    del cell[:]
    cell.attrib.update({"t": "str", "s": "0"})
    etree.SubElement(cell, f"{str(cell.tag)[:-1]}v").text = text


def _drawings_and_comments(package: Package, sheet: str, file: NativeFile) -> Iterator[Node]:
    for drawing in package.present(sheet, "drawing"):
        yield from (Element("p", {}, [text]) for text in paragraphs(package.xml(drawing)))
        yield from (
            file.picture(package.member(name)) for name in package.present(drawing, "image")
        )
    for part in package.present(sheet, "comments"):
        for note in package.xml(part).iter("{*}comment"):
            text = "".join(piece.text or "" for piece in note.iter("{*}t"))
            yield Element("blockquote", {}, [f"Comment on {note.get('ref')}: {text}"])
