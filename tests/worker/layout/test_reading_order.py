import pytest

from pagemill_core.document.lines import Line
from tests.worker.layout.typesetting import Sheet, box, prose


@pytest.mark.parametrize("count", [2, 3, 4])
def test_columns_are_read_in_turn_between_the_text_that_spans_them(count):
    sheet, step = Sheet(), 520 / count
    sheet.write("A Title That Runs Across All the Columns", 60, 110, size=22)
    expected = []
    for column in range(count):
        y = 160
        for name in "AB":
            expected.append(prose(f"{name}{column}"))
            y = sheet.paragraph(expected[-1], 40 + column * step, y, step - 15) + 8
    sheet.write("Afterword", 40, y + 20, bold=True)
    sheet.paragraph(prose("Last"), 40, y + 38, 520)
    title = "# A Title That Runs Across All the Columns"
    assert sheet.texts() == [title, *expected, "### Afterword", prose("Last")]


def test_a_paragraph_goes_on_in_the_next_column():
    sheet = Sheet()
    end = sheet.paragraph(prose("One", 6), 40, 120, 250)
    half = len(sheet.lines) // 2
    for index, line in enumerate(sheet.lines[half:]):
        sheet.write(line.text, 310, 120 + 13 * index)
    del sheet.lines[half : round((end - 120) / 13)]
    assert sheet.texts() == [prose("One", 6)]


def test_a_newspaper_is_read_article_by_article():
    sheet = Sheet()
    for name, y in (("Upper", 120), ("Lower", 320)):
        sheet.write(f"{name} Story Makes the Headlines", 40, y, size=20)
        sheet.paragraph(prose(f"{name}1"), 40, y + 30, 160)
        sheet.paragraph(prose(f"{name}2"), 215, y + 30, 160)
    sheet.paragraph(prose("Side", 10), 390, 120, 160)
    starts = [text.lstrip("# ").split()[0] for text in sheet.texts()]
    assert starts == ["Upper", "Upper1", "Upper2", "Lower", "Lower1", "Lower2", "Side"]


def test_text_runs_past_a_picture_that_sits_on_the_gutter():
    sheet = Sheet()
    sheet.pictures.append(box(210, 165, 390, 250))
    for name, x, beside in (("Left", 40, 40), ("Right", 310, 400)):
        for index in range(14):
            narrow = 3 <= index <= 10
            text = f"{name.lower()} words go on and on " + "and on and on and on " * (not narrow)
            sheet.write(text.strip(), beside if narrow else x, 120 + 13 * index)
    words = [word for word in " ".join(sheet.texts()).split() if word in ("left", "right")]
    assert words == ["left"] * 14 + ["right"] * 14


@pytest.mark.parametrize("numbers", [(1, 2, 3, 4), (1, 3, 2, 4)])
def test_numbered_panels_are_read_by_their_numbers(numbers):
    sheet = Sheet()
    places = ((40, 120), (310, 120), (40, 320), (310, 320))
    for number, (x, y) in zip(numbers, places, strict=True):
        sheet.write(f"{number}. Panel", x, y, size=14, bold=True)
        sheet.paragraph(prose(f"P{number}", number), x, y + 25, 240)
    assert sheet.texts() == [x for n in (1, 2, 3, 4) for x in (f"## {n}. Panel", prose(f"P{n}", n))]


def test_right_to_left_columns_start_at_the_right():
    sheet = Sheet()
    for word, x in (("שלום", 320), ("עולם", 60)):
        for index in range(5):
            sheet.write(" ".join([word] * 9), x, 200 + 13 * index)
    assert " ".join(sheet.texts()).split() == ["שלום"] * 45 + ["עולם"] * 45


def test_vertical_writing_runs_from_right_to_left():
    sheet, texts = Sheet(), ["春眠不觉晓处处闻啼鸟", "夜来风雨声花落知多少", "床前明月光疑是地上霜"]
    for index, text in enumerate(texts):
        sheet.lines.append(
            Line(text, box(300 - 15 * index, 200, 310 - 15 * index, 300), (), "text_layer")
        )
    (block,) = sheet.blocks()
    assert sheet.texts() == ["".join(texts)]
    assert block.bbox == pytest.approx(box(270, 200, 310, 300))
