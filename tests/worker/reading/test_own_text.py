"""Born-digital pages, read from their own text."""

import random
import re

import pytest
from reportlab.pdfbase.pdfmetrics import stringWidth

from tests.support.documents import PROSE, drawn_pdf, text_pdf, text_picture
from tests.support.model_server import in_turn
from tests.support.scripts import HEBREW, any_script_font


def flow(canvas, y, *runs, x=72):
    """Each run is a text, or a text with its font and perhaps its size and rise."""
    for run in runs:
        text, font, size, rise = (
            *(run := [run] if isinstance(run, str) else run),
            *("Times-Roman", 11, 0)[len(run) - 1 :],
        )
        canvas.setFont(font, size)
        canvas.drawString(x, y + rise, text)
        x += stringWidth(text, font, size)
    return x


def body(canvas, top=600):
    for row in range(4):
        flow(canvas, top - 14 * row, PROSE[85 * row : 85 * row + 85].strip())


def test_cpu_needs_no_model_for_a_page_with_sound_text(read, model):
    page = read(text_pdf([PROSE]), "cpu")
    assert (page.method, page.markdown, model.requests) == ("text_layer", PROSE.strip(), [])


def test_fonts_give_bold_italics_and_code(read):
    def paint(canvas):
        runs = ("Never ", ("pull the lever", "Times-Bold"), " of a ", ("running", "Times-Italic"))
        flow(canvas, 700, *runs, " press; type ", ("stop --now", "Courier"), " first.")

    expected = "Never **pull the lever** of a *running* press; type `stop --now` first."
    assert read(drawn_pdf(paint), "cpu").markdown == expected


@pytest.mark.parametrize("name", ["cpu", "lightonocr-2"])
def test_only_the_writing_in_a_logo_is_recognised(read, model, name):
    def paint(canvas):
        canvas.drawInlineImage(
            text_picture("Aldbeck Mill", (330, 80), font_size=40), 72, 640, 132, 32
        )
        canvas.circle(500, 700, 20, fill=True)
        body(canvas)

    page = read(drawn_pdf(paint), name, text_layer="auto")
    assert (page.method, model.requests) == ("text_layer", [])
    assert [line.text for line in page.page.lines if line.source == "line_reader"] == [
        "Aldbeck Mill"
    ]
    assert page.markdown.index("Aldbeck Mill") < page.markdown.index("The mill stood")


def test_a_scan_with_a_stamp_goes_to_the_model(read, model):
    def paint(canvas):
        canvas.drawInlineImage(text_picture(PROSE * 2, (1200, 700)), 0, 300, 612, 357)
        flow(canvas, 40, "Filed 0042")

    model.script = in_turn(PROSE * 2 + "Filed 0042")
    assert read(drawn_pdf(paint), text_layer="auto").method == "model"


def equation(canvas):
    body(canvas, 700)
    italic = "Times-Italic"
    x = flow(
        canvas, 600, ("y", italic), " = ", ("a", italic), ("2", "Times-Roman", 7, 5), " + ", x=200
    )
    canvas.setLineWidth(0.4)
    canvas.line(x, 602.8, x + 24, 602.8)
    flow(canvas, 607, ("b", italic), ("i", italic, 7, -2), " - 1", x=x + 1)
    flow(canvas, 592, "2", ("c", italic), x=x + 7)


def test_an_equation_becomes_latex_from_its_glyphs(read):
    assert read(drawn_pdf(equation), "cpu").markdown.endswith(r"$$y=a^{2}+\frac{b_{i}-1}{2c}$$")


def test_a_gpu_model_gets_the_pages_with_mathematics(read, model):
    model.script = in_turn(PROSE + "\n\n$$y = a^2 + \\frac{b_i - 1}{2c}$$")
    assert read(drawn_pdf(equation), text_layer="auto").method == "model"


@pytest.mark.parametrize("stored", ["as it shows", "as it reads"])
def test_right_to_left_text_comes_in_reading_order(read, stored):
    text, shown = "המחיר (לדף) הוא 1,250 שקלים.", ".םילקש 1,250 אוה (ףדל) ריחמה"

    def paint(canvas):
        canvas.setFont(font := any_script_font(), 12)
        glyphs = [(100 + stringWidth(shown[:at], font, 12), c) for at, c in enumerate(shown)]
        for x, piece in [(100, shown)] if stored == "as it shows" else glyphs[::-1]:
            canvas.drawString(x, 600, piece)

    assert read(drawn_pdf(paint), "cpu").markdown == text


def test_a_model_that_reads_hebrew_rightly_agrees_with_the_pages_own_text(read, model):
    def paint(canvas):
        canvas.setFont(any_script_font(), 12)
        for row, line in enumerate(HEBREW):
            canvas.drawRightString(500, 600 - 16 * row, line[::-1])

    model.script = in_turn(" ".join(HEBREW))
    page = read(drawn_pdf(paint))
    assert (page.agreement, page.warnings) == (1, ())


def test_a_forms_fields_stand_beside_their_labels(read):
    def paint(canvas):
        flow(canvas, 700, "Tick what you ordered.")
        for y, label, checked in ((670, "Envelopes", False), (645, "Blotters", True)):
            canvas.acroForm.checkbox(name=label, checked=checked, x=72, y=y - 3, size=13)
            flow(canvas, y, label, x=92)

    assert read(drawn_pdf(paint), "cpu").markdown.endswith("- ☐ Envelopes\n- ☒ Blotters")


def test_a_tall_field_makes_no_heading(read):
    def paint(canvas):
        body(canvas)
        flow(canvas, 700, "Name:")
        canvas.acroForm.textfield(value="Ada Fenn", x=110, y=690, height=28, fontSize=11)

    assert read(drawn_pdf(paint), "cpu").markdown.startswith("Name: Ada Fenn\n\n")


def test_a_glyph_without_a_character_is_warned_of(read):
    def paint(canvas):
        body(canvas)
        flow(canvas, 700, "The balance is ", ("\uf400", any_script_font()), "40 pounds this year.")

    assert read(drawn_pdf(paint), "cpu").warnings == ("unreadable",)


@pytest.mark.parametrize("seed", range(25))
def test_every_word_of_any_page_comes_out_once(read, seed):
    chance, count = random.Random(seed), 0
    fonts = chance.sample(["Times-Roman", "Times-Italic", "Times-Bold", "Courier"], 2)
    fillers = ["x", "=", "-", "1,250", "(3)", "a" + " ." * 9, "2.1", "Table 1.", "#", "well-"]

    def paint(canvas):
        nonlocal count
        for y in range(740, 500, -chance.choice([13, 20])):
            for x in chance.sample(range(40, 500, 130), chance.randint(0, 4)):
                font, count = chance.choice(fonts), count + 1
                words = chance.sample([f"q{count}z", chance.choice(fillers)], 2)
                end = flow(canvas, y, (" ".join(words), font, chance.choice([7, 7, 9])), x=x)
                if chance.random() < 0.2:
                    canvas.line(x, y - 3, chance.choice([end, 560]), y - 3)
                if chance.random() < 0.1:
                    canvas.line(x - 4, y + 10, x - 4, y - 60)

    page = read(drawn_pdf(paint), "cpu")
    assert sorted(map(int, re.findall(r"q(\d+)z", page.markdown))) == list(range(1, count + 1))


def test_the_size_of_its_type_ranks_a_models_heading(read, model):
    def paint(canvas):
        flow(canvas, 700, ("The Aldbeck Mill", "Times-Bold", 22))
        flow(canvas, 660, ("Water and wheels", "Times-Bold", 14))
        body(canvas, 630)

    model.script = in_turn(f"# The Aldbeck Mill\n\n# Water and wheels\n\n{PROSE}")
    assert read(drawn_pdf(paint)).markdown.startswith("# The Aldbeck Mill\n\n## Water and wheels")


def test_omit_keeps_a_command_at_the_foot_of_a_page(read):
    def paint(canvas):
        body(canvas)
        flow(canvas, 50, ("# apt-get install mill", "Courier", 9))

    page = read(drawn_pdf(paint), "cpu", headers_footers="omit")
    assert page.markdown.endswith("```\n# apt-get install mill\n```")


def test_omit_keeps_the_lines_under_a_running_head(read):
    def paint(canvas):
        flow(canvas, 762, "The Aldbeck Mill")
        flow(canvas, 762, "12", x=520)
        canvas.line(72, 756, 540, 756)
        flow(canvas, 725, "Reams are counted in quires")
        canvas.line(72, 715, 540, 715)
        body(canvas, 690)

    page = read(drawn_pdf(paint), "cpu", headers_footers="omit")
    assert page.markdown.startswith("Reams are counted in quires")


def test_a_list_of_contents_keeps_its_lines_and_loses_its_dots(read):
    def paint(canvas):
        for y, title, number in (
            (700, "The wheel", 3),
            (686, "The vats", 11),
            (672, "The loft", 27),
        ):
            flow(canvas, y, title + " ." * 60 + f" {number}")

    assert (
        read(drawn_pdf(paint), "cpu").markdown == "The wheel … 3  \nThe vats … 11  \nThe loft … 27"
    )


def test_a_tables_caption_stays_outside_and_its_titles_span_their_columns(read):
    def paint(canvas):
        flow(canvas, 720, "Table 2.")
        flow(canvas, 720, "Reams that were made in each of the two mills", x=125)
        canvas.lines([(72, 712, 400, 712), (190, 695, 400, 695), (72, 664, 400, 664)])
        flow(canvas, 700, "Reams made", x=265)
        rows = [
            ("", "Upper", "Lower"),
            ("Year", "mill", "mill"),
            ("First", "410", "95"),
            ("Second", "388", "120"),
        ]
        for y, row in zip((683, 670, 651, 637), rows, strict=True):
            for x, text in zip((72, 220, 330), row, strict=True):
                flow(canvas, y, text, x=x)

    caption, table = read(drawn_pdf(paint), "cpu").blocks
    assert caption.type == "caption"
    head = [
        (cell.row, cell.colspan, cell.text) for cell in table.cells if cell.header and cell.text
    ]
    assert head == [
        (0, 2, "Reams made"),
        (1, 1, "Year"),
        (1, 1, "Upper mill"),
        (1, 1, "Lower mill"),
    ]


def test_a_layer_that_has_lost_its_ligatures_is_not_trusted(read, model):
    text = "In the oice of the mill the irst signiicant order of the year was a diicult one."
    model.script = in_turn(text)
    assert read(text_pdf([text]), text_layer="auto").method == "model"


@pytest.mark.parametrize("name", ["cpu", "lightonocr-2"])
def test_bookmarks_say_which_lines_are_headings_and_how_deep(read, model, name):
    def paint(canvas):
        canvas.bookmarkPage("here")
        for level, title in enumerate(["Machines", "Not printed here", "The wheel"]):
            canvas.bookmarkPage(title)
            canvas.addOutlineEntry(title, title, level)
        flow(canvas, 700, "Part 2 Machines")
        flow(canvas, 660, "The wheel")
        body(canvas, 630)

    model.script = in_turn(f"Part 2 Machines\n\n# The wheel\n\n{PROSE}")
    assert read(drawn_pdf(paint), name).markdown.startswith("# Part 2 Machines\n\n### The wheel\n")
