import pytest

from pagemill_core.document.spans import Span
from pagemill_worker.layout.joining import Joiner
from pagemill_worker.layout.roles import MAX_LIST_DEPTH
from pagemill_worker.layout.shapes import LineBox
from tests.worker.layout.typesetting import Sheet, box, prose


@pytest.fixture
def sheet():
    """With body text in the middle, to set the size that the rest is measured by."""
    sheet = Sheet()
    sheet.paragraph(prose("Body", 8), 60, 400, 480)
    return sheet


BODY = ("text", prose("Body", 8))


def test_an_indent_alone_starts_a_paragraph():
    sheet, y = Sheet(), 120
    for name in "ABC":
        y = sheet.paragraph(prose(name), 60, y, 400, indent=4)
    assert sheet.texts() == [prose(name) for name in "ABC"]


@pytest.mark.parametrize(
    ("lines", "joined"),
    [
        (["the ham-", "mers fall"], "the hammers fall"),
        (["a well-known and well-", "known mill"], "a well-known and well-known mill"),
        (["state-of-the-", "art"], "state-of-the-art"),
        (["Anglo-", "Saxon"], "Anglo-Saxon"),
        (["at www.mill.example/rag-", "paper"], "at www.mill.example/rag-paper"),
        (["a short-", "or long-term lease"], "a short- or long-term lease"),
        (["a thous-", "and rags"], "a thousand rags"),
        (["pages 10-", "12"], "pages 10-12"),
        (["a dash -", "stays"], "a dash - stays"),
        (["水车转动", "纸浆成形"], "水车转动纸浆成形"),
        (["물레방아가", "돈다"], "물레방아가 돈다"),
    ],
)
def test_broken_lines_join_as_their_language_wants(lines, joined):
    boxes = [LineBox(0, 0, 1, 1, (), text, 1) for text in lines]
    assert Joiner(boxes).spans(boxes) == (Span(joined),)


def test_an_address_keeps_its_lines(sheet):
    sheet.rows([["Old Paper Mill"], ["12 Weir Lane"], ["Millbrook"]], [60], 200, step=13)
    assert sheet.read() == [("text", "Old Paper Mill  \n12 Weir Lane  \nMillbrook"), BODY]


def test_headings_take_their_level_from_size_or_number(sheet):
    sheet.write("Title", 60, 150, size=22)
    sheet.write("Section", 60, 200, size=14)
    sheet.write("Bold words", 60, 250, bold=True)
    sheet.write("2.1.3 Numbered", 60, 300)
    assert sheet.texts()[:4] == ["# Title", "## Section", "### Bold words", "#### 2.1.3 Numbered"]


def test_lists_nest_and_their_items_wrap(sheet):
    sheet.write("1.", 60, 200)
    y = sheet.paragraph(prose("First", 2), 80, 200, 400)
    sheet.rows([["• Inner"], ["• Another"]], [80], y, step=13)
    sheet.write("2. Second", 60, y + 26)
    items = f"1. {prose('First', 2)}\n   - Inner\n   - Another\n2. Second"
    assert sheet.read() == [("list", items), BODY]


def test_a_paragraph_or_an_item_that_is_bold_throughout_is_marked_so(sheet):
    notice = "Payment is due within thirty days of the day on which the paper leaves the mill."
    sheet.write(notice, 60, 200, bold=True)
    sheet.write("• Rags are sorted.", 60, 240, bold=True)
    sheet.write("• Sheets are pressed.", 60, 253)
    assert sheet.texts()[:2] == [
        f"**{notice}**",
        "- **Rags are sorted.**\n- Sheets are pressed.",
    ]


def test_a_staircase_of_items_nests_only_so_deep():
    sheet = Sheet()
    for step in range(100):
        sheet.write(f"• An item that stands on step {step}", 20 + 4 * step, 150 + 5 * step, size=4)
    (markdown,) = sheet.texts()
    indents = [line.index("-") for line in markdown.split("\n")]
    assert indents == [2 * min(step, MAX_LIST_DEPTH - 1) for step in range(100)]


def test_a_list_keeps_the_marks_that_say_what_was_chosen(sheet):
    sheet.rows([["□ Fire"], ["■ Flood"]], [60], 200, step=13)
    sheet.write("○ Inner", 80, 226)
    assert sheet.texts()[0] == "- □ Fire\n- ■ Flood\n  - Inner"


@pytest.mark.parametrize(("row", "y"), [(["Amount due", "199"], 680), (["Invoice", "20417"], 72)])
def test_a_labelled_number_is_no_page_number(sheet, row, y):
    sheet.rows([row], [60, 180], y)
    assert not {"header", "footer"} & {kind for kind, _ in sheet.read()}


def test_a_figure_is_followed_by_its_labels_and_its_caption(sheet):
    sheet.pictures.append(box(100, 150, 500, 330))
    sheet.write("Depth in metres", 250, 300)
    sheet.write("Figure 2: The race", 220, 345)
    figure = [("figure", ""), ("text", "Depth in metres"), ("caption", "Figure 2: The race")]
    assert sheet.read() == [*figure, BODY]


def test_running_heads_and_page_numbers_are_told_from_a_footnote(sheet):
    sheet.write("Annual Report", 60, 40, size=9)
    sheet.write("1 The weir was rebuilt in 1902.", 60, 715, size=8)
    sheet.write("Page 3 of 9", 270, 750)
    note = ("footnote", "1 The weir was rebuilt in 1902.")
    assert sheet.read() == [("header", "Annual Report"), BODY, note, ("footer", "Page 3 of 9")]


@pytest.mark.parametrize(
    ("text", "y", "style"),
    [
        ("A Large Title", 30, {"size": 20}),
        ("A Bold Heading", 45, {"bold": True}),
        ("and so the sentence ends.", 45, {}),
        ("Payment is due within thirty days of this date.", 760, {}),
    ],
)
def test_content_near_an_edge_is_no_running_head(sheet, text, y, style):
    sheet.write(text, 60, y, **style)
    assert not {"header", "footer"} & {kind for kind, _ in sheet.read()}


def test_a_pages_only_line_is_its_text():
    sheet = Sheet()
    sheet.write("Received with thanks", 60, 30)
    assert sheet.read() == [("text", "Received with thanks")]


@pytest.mark.parametrize(
    ("text", "markdown"),
    [
        ("<script>", "&lt;script>"),
        ("− 5 degrees", "− 5 degrees"),
        ("– EUR 250.00 brought forward", "– EUR 250.00 brought forward"),
        ("# 1", "\\# 1"),
        ("a *b* $c$", "a \\*b\\* \\$c\\$"),
    ],
)
def test_the_documents_text_stays_text(sheet, text, markdown):
    sheet.write(text, 60, 200)
    assert sheet.texts()[0] == markdown
