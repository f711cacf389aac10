"""Word, PowerPoint, Excel and their kin."""

import datetime
import io

import msoffcrypto.format.ooxml
import openpyxl
import pytest

from pagemill_core.errors import (
    CorruptDocument,
    PasswordRequired,
    RenderFailed,
    TooLarge,
    WrongPassword,
)
from pagemill_worker.decoding.native import packages, sheets
from tests.support.documents import PROSE, image_file, text_image, text_picture
from tests.support.office import (
    open_document,
    sheet_of,
    slide_show,
    with_parts,
    word_file,
    workbook,
    zipped,
)

STOCK = "| Item | Kilos |\n| --- | --- |\n| Rags | 12 |"


def letter(document):
    document.sections[0].header.paragraphs[0].text = "Aldbeck Mill"
    document.add_heading("Order", 1)
    paragraph = document.add_paragraph("Send 10")
    paragraph.add_run("3").font.superscript = True
    paragraph.add_run(" sheets ")
    paragraph.add_run("today").bold = True
    paragraph.add_run(" or never").font.hidden = True
    document.add_comment(paragraph.runs[0], "Too many?", author="Clerk")
    document.add_paragraph("Linen", "List Number")
    table = document.add_table(2, 2)
    for cell, text in zip(table._cells, ("Item", "Kilos", "Rags", "12"), strict=True):
        cell.text = text


def test_a_word_file_reads_as_it_shows(read):
    assert read(word_file(letter)) == [
        "Aldbeck Mill\n\n# Order\n\nSend 10<sup>3</sup> sheets **today**\n\n1. Linen\n\n"
        f"{STOCK}\n\n> Comment by Clerk: Too many?"
    ]


def with_picture(picture):
    def fill(document):
        document.add_paragraph("Before.")
        document.add_picture(io.BytesIO(picture))
        document.add_paragraph("After.")

    return word_file(fill)


def test_a_logo_is_read_where_it_stands_without_the_model(read):
    logo = text_image("Aldbeck Mill", size=(420, 90))
    assert read(with_picture(logo)) == ["Before.\n\nAldbeck Mill\n\nAfter."]


def test_only_a_picture_with_much_writing_is_left_to_the_model(renderer, saved):
    for picture, unread in ((text_image(PROSE * 2), 1), (image_file(text_picture("")), 0)):
        assert (
            len(renderer.read_native(saved(with_picture(picture)), 1, {}, False, ()).unread)
            == unread
        )


def test_a_picture_that_cannot_be_drawn_is_warned_of(pages):
    broken = with_parts(with_picture(text_image("x")), {"word/media/image1.png": b"\1\0\0\0l"})
    assert pages(broken)[0].warnings == ["unreadable"]


def test_a_slide_is_a_page_with_or_without_a_title(read):
    show = slide_show(("Wheel", "It turns."), (None, None), (None, "No title."), ("End", None))
    assert read(show) == ["## Wheel\n\nIt turns.", "", "No title.", "## End"]


def test_a_damaged_slide_fails_alone(renderer, saved):
    show = slide_show(("One", None), ("Two", None), ("Three", None))
    document = saved(with_parts(show, {"ppt/slides/slide2.xml": b"\0\0\0"}))
    with pytest.raises(RenderFailed, match="slide is damaged"):
        renderer.read_native(document, 2, {}, False, ())
    assert renderer.read_native(document, 3, {}, False, ()).page.blocks[0].spans[0].text == "Three"


def accounts(book):
    sheet = book.active
    sheet.title = "Sales"
    for row in (
        ["March, by day"],
        [],
        [None, "Day", "Share", "Sum"],
        [None, datetime.date(2026, 3, 1), 0.125, 1234.5],
    ):
        sheet.append(row)
    for cell, shown in {"B4": "dd.mm.yyyy", "C4": "0.0%", "D4": '#,##0.00 "€"'}.items():
        sheet[cell].number_format = shown
    sheet["D4"].comment = openpyxl.comments.Comment("Without tax", "Clerk")
    book.create_sheet("Empty")
    book.create_sheet("Wages").sheet_state = "hidden"
    book["Wages"]["A1"] = "secret"


def test_a_sheet_is_a_page_with_its_numbers_as_shown(read, pages):
    assert read(workbook(accounts)) == [
        "## Sales\n\nMarch, by day\n\n| Day | Share | Sum |\n| --- | --- | --- |\n"
        "| 01.03.2026 | 12.5% | 1,234.50 € |\n\n> Comment on D4: Without tax",
        "## Empty",
    ]
    first = pages(workbook(accounts))[0]
    assert ([finding.code for finding in first.findings], first.warnings) == (["hidden"], [])


@pytest.mark.parametrize(
    ("code", "shown"),
    {
        "m/d/yy h:mm AM/PM": "3/1/26 2:05 PM",
        r"[$-409]dddd\,\ mmmm\ d\,\ yyyy;@": "Sunday, March 1, 2026",
        'yyyy"年"m"月"': "2026年3月",
        "mmm-yy": "Mar-26",
        "HH:MM:SS": "14:05:09",
        "[$-407]d. mmmm yyyy": "2026-03-01",
    }.items(),
)
def test_a_date_is_spelled_as_its_cell_shows_it_or_else_as_iso_does(read, code, shown):
    def fill(book):
        book.active["A1"] = datetime.datetime(2026, 3, 1, 14, 5, 9)
        book.active["A1"].number_format = code

    assert f"| {shown}" in read(workbook(fill))[0]


def test_a_formula_that_was_never_calculated_shows_and_is_warned_of(read, pages):
    book = sheet_of([["Kilos", "Twice"], [12, "=A2+A2"]])
    assert read(book)[0].endswith("| 12 | =A2+A2 |")
    assert pages(book)[0].warnings == ["unreadable"]


def test_merged_cells_keep_their_spans(read):
    def fill(book):
        for row in (["Vat", "Day"], ["A", 1], [None, 2]):
            book.active.append(row)
        book.active.merge_cells("A2:A3")

    assert (
        '<tr><td rowspan="2">A</td><td>1</td></tr>\n<tr><td>2</td></tr>' in read(workbook(fill))[0]
    )


def test_a_long_sheet_goes_on_under_its_head(read, monkeypatch):
    monkeypatch.setattr(sheets, "PAGE_CELLS", 4)
    first, second = read(sheet_of([["Item", "Kilos"], ["a", 1], ["b", 2], ["Rags", 12]]))
    assert first.endswith("| a | 1 |\n| b | 2 |")
    assert second == STOCK


def test_open_document_files(read):
    raised = '<style:style style:name="T" style:family="text"><style:text-properties '
    raised += 'style:text-position="super 58%"/></style:style>'
    text = '<text:p>5 m<text:span text:style-name="T">2</text:span></text:p>'
    assert read(open_document("text", text, raised)) == ["5 m<sup>2</sup>"]
    box = "<draw:text-box><text:p>%s</text:p></draw:text-box>"
    slide = f"<draw:page><draw:frame>{box}</draw:frame></draw:page>"
    assert read(open_document("presentation", slide % "One" + slide % "Two")) == ["One", "Two"]
    cell = "<table:table-cell><text:p>%s</text:p></table:table-cell>"
    rows = "".join(
        f"<table:table-row>{cell % a}{cell % b}</table:table-row>"
        for a, b in (("Item", "Kilos"), ("Rags", 12))
    )
    assert read(open_document("spreadsheet", f"<table:table>{rows}</table:table>")) == [STOCK]


def test_an_open_document_keeps_its_comments_apart_and_its_hidden_sheets_hidden(read, pages):
    note = "<office:annotation><text:p>Why?</text:p></office:annotation>"
    text = f"<text:p>Send {note}rags.</text:p>"
    assert read(open_document("text", text)) == ["Send rags.\n\n> Comment: Why?"]
    hidden = (
        '<style:style style:name="H"><style:table-properties table:display="false"/></style:style>'
    )
    cell = "<table:table-cell><text:p>%s</text:p></table:table-cell>"
    row = f"<table:table-row>{cell}</table:table-row>"
    body = f'<table:table table:style-name="H">{row % "secret"}</table:table>'
    book = open_document("spreadsheet", f"{body}<table:table>{row % 'open'}</table:table>", hidden)
    assert read(book) == ["| open |\n| --- |"]
    assert pages(book)[0].findings[0].code == "hidden"


def test_rtf(read):
    rtf = rb"{\rtf1\ansi Gr\'fcn {\b fett} 10{\super 3} H\sub 2\nosupersub O{\v secret}\par}"
    assert read(rtf) == ["Grün **fett** 10<sup>3</sup> H<sub>2</sub>O"]


def test_a_chapter_of_a_book_is_a_page(read):
    book = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<container><rootfile full-path="b/a.opf"/></container>',
        "b/a.opf": '<package><item id="2" href="x%20y.xhtml"/><item id="1" href="z.xhtml"/>'
        '<itemref idref="1"/><itemref idref="2"/></package>',
        "b/z.xhtml": '<?xml version="1.0"?><html><head><title/></head><h1>One</h1></html>',
        "b/x y.xhtml": "<p>Twö</p>",
    }
    assert read(zipped(book)) == ["# One", "Twö"]


def test_an_encrypted_file_opens_with_its_password(read):
    plain = msoffcrypto.format.ooxml.OOXMLFile(io.BytesIO(word_file(letter)))
    plain.encrypt("vat", locked := io.BytesIO())
    assert read(locked.getvalue(), password="vat") == read(word_file(letter))
    for password, error in ((None, PasswordRequired), ("tub", WrongPassword)):
        with pytest.raises(error):
            read(locked.getvalue(), password=password)


def test_a_file_that_is_cut_off_or_swells_is_refused(read, monkeypatch):
    with pytest.raises(CorruptDocument, match="cut off"):
        read(word_file(letter)[:9000])
    monkeypatch.setattr(packages, "MOST_FILE_BYTES", 5_000_000)
    with pytest.raises(TooLarge, match="when unpacked"):
        read(with_parts(word_file(letter), {"word/document.xml": bytes(6_000_000)}))
