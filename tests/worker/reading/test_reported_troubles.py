"""What other tools are known to get wrong, read from a PDF's own text and from its image."""

import pytest
from reportlab.pdfbase.pdfmetrics import stringWidth

from tests.support.documents import drawn_pdf

SIZE = (420, 420)


@pytest.fixture(params=["auto", "off"], ids=["own text", "image"])
def markdown(request, read_with_cpu):
    def markdown(*painters):
        pdf = drawn_pdf(lambda canvas: [paint(canvas) for paint in painters], size=SIZE)
        page = read_with_cpu(pdf, text_layer=request.param, image_size=1260, verify="off")
        assert page.method == {"auto": "text_layer", "off": "model"}[request.param]
        assert not page.warnings
        return page.markdown.replace("**", "")

    return markdown


def write(canvas, x, y, text, font="Times-Roman", size=11, **options):
    canvas.setFont(font, size)
    canvas.drawString(x, y, text, **options)
    return x + stringWidth(text, font, size)


def lines(*texts, top=340, font="Times-Roman"):
    return lambda c: [write(c, 40, top - 14 * n, text, font) for n, text in enumerate(texts)]


def table(rows, xs=(40, 150, 240, 330), top=300, ruled=True):
    def paint(canvas):
        if ruled:
            canvas.grid(xs, [top - 20 * n for n in range(len(rows) + 1)])
        for n, row in enumerate(rows):
            for x, text in zip(xs, row, strict=False):
                write(canvas, x + 5, top - 14 - 20 * n, text)

    return paint


STOCK = [("Paper", "Reams", "Price"), ("Laid", "140", "31.50"), ("Wove", "265", "27.25")]
STOCK_ROWS = "| Laid | 140 | 31.50 |\n| Wove | 265 | 27.25 |"


@pytest.mark.parametrize("ruled", [True, False])
def test_a_minus_at_the_far_side_of_its_cell_stays_with_its_figure(markdown, ruled):
    def figures(canvas):
        for y, row in ((266, ("-4,120", "380")), (246, ("975", "-1,064")), (226, ("-212", "-48"))):
            for left, figure in zip((150, 240), row, strict=True):
                canvas.drawRightString(left + 85, y, figure.lstrip("-"))
                write(canvas, left + 22, y, "-" * (figure[0] == "-"))
        canvas.drawRightString(235, 286, "Spring")
        canvas.drawRightString(325, 286, "Autumn")

    text = markdown(table([("Account",), ("Rags",), ("Wages",), ("Coal",)], ruled=ruled), figures)
    assert "| Rags | -4,120 | 380 |\n| Wages | 975 | -1,064 |\n| Coal | -212 | -48 |" in text


def test_raised_digits_do_not_join_the_number(markdown):
    def paint(canvas):
        x = write(canvas, 40, 340, "The new wheel cost 3,780")
        x = write(canvas, x, 344.5, "4", size=7)
        x = write(canvas, x, 340, " pounds and holds 3")
        write(canvas, write(canvas, x, 344.5, "12", size=7), 340, " nails in all.")

    assert markdown(paint) == "The new wheel cost 3,780⁴ pounds and holds 3¹² nails in all."


def test_struck_words_are_marked_and_underlined_ones_are_not(markdown):
    def paint(canvas):
        x = write(canvas, 40, 340, "The rent is due on ")
        canvas.setLineWidth(0.6)
        canvas.line(x, 343, end := write(canvas, x, 340, "Monday"), 343)
        x = write(canvas, end, 340, " Friday of ")
        canvas.line(x, 338, end := write(canvas, x, 340, "each"), 338)
        write(canvas, end, 340, " week.")

    assert markdown(paint) == "The rent is due on ~~Monday~~ Friday of each week."


def test_boxes_say_whether_they_are_ticked(markdown):
    def paint(canvas):
        for y, label in ((320, "Cream paper"), (300, "Gilt edges"), (280, "Plain cover")):
            canvas.rect(40, y - 1, 10, 10)
            write(canvas, 58, y, label)
        canvas.lines([(42, 304, 44.5, 301), (44.5, 301, 49, 308)])

    text = markdown(lines("Choose what you want for the book:"), paint)
    assert text.endswith("- ☐ Cream paper\n- ☒ Gilt edges\n- ☐ Plain cover")


def test_a_real_hyphen_or_minus_at_a_lines_end_is_kept(markdown):
    text = markdown(
        lines(
            "The vats of the old mill are lined with a well-",
            "known alloy, and are checked each year by x-",
            "ray. In winter the loft is never colder than -",
            "12 degrees, which is enough to keep the manu-",
            "facture of the best paper going until spring.",
        )
    )
    assert all(word in text for word in ("well-known", "x-ray", "than -12 ", "manufacture"))


def test_code_keeps_its_lines_and_their_indentation(markdown):
    code = (
        "while vat.level() > 0:",
        "    sheet = mould.dip(vat)",
        "    if sheet.torn:",
        "        waste += 1",
    )
    text = markdown(lines("Each shift runs this loop.", top=365), lines(*code, font="Courier"))
    assert text == "Each shift runs this loop.\n\n```\n" + "\n".join(code) + "\n```"


def test_a_link_keeps_its_address(markdown):
    def paint(canvas):
        start = write(canvas, 40, 340, "Prices are on ")
        end = write(canvas, start, 340, "our list")
        write(canvas, end, 340, " and change each spring.")
        canvas.linkURL("https://mill.example/prices", (start, 337, end, 349))

    expected = "Prices are on [our list](https://mill.example/prices) and change each spring."
    assert markdown(paint) == expected


@pytest.mark.parametrize("placed", [False, True], ids=["tracked", "glyph by glyph"])
def test_letter_spacing_makes_no_spaces(markdown, placed):
    def paint(canvas):
        x = 40
        for text in "WATER FOR COLOURS" if placed else ["WATER FOR COLOURS"]:
            x = write(canvas, x, 360, text, "Helvetica", 14, charSpace=0 if placed else 5) + 5

    assert "WATER FOR COLOURS" in markdown(paint, lines("These are all that a mill needs."))


def test_a_watermark_breaks_no_table(markdown):
    def watermark(canvas):
        canvas.saveState()
        canvas.setFillGray(0.85)
        canvas.translate(90, 190)
        canvas.rotate(35)
        write(canvas, 0, 0, "SAMPLE", "Helvetica-Bold", 56)
        canvas.restoreState()

    assert STOCK_ROWS in markdown(watermark, table(STOCK))


def test_bold_made_by_printing_twice_comes_once(markdown):
    def twice(canvas):
        for shift in (0, 0.3):
            for n, text in enumerate(
                ["Keep this slip.", *[f"Lot {n} is sold." for n in range(1, 7)]]
            ):
                write(canvas, 40 + shift, 340 - 14 * n, text)

    assert markdown(twice).count("Keep this slip.") == 1


def test_clipped_text_stays_in_its_cell(markdown):
    def clipped(canvas):
        canvas.saveState()
        (path := canvas.beginPath()).rect(40, 260, 109, 20)
        canvas.clipPath(path, stroke=0)
        write(canvas, 45, 266, "Laid paper with a chain  line and a mark of 1790")
        canvas.restoreState()

    rows = [STOCK[0], ("", "140", "31.50"), STOCK[2]]
    assert "| Laid paper with a chain | 140 | 31.50 |" in markdown(clipped, table(rows))


def test_cells_of_several_lines_that_are_centred_keep_their_rows(markdown):
    def paint(canvas):
        canvas.grid((40, 110, 290, 350), (320, 300, 250, 214))
        for y, row in (
            (306, ("Part", "Fault", "Cost")),
            (272, ("Wheel", "", "410")),
            (228, ("Roof", "", "95")),
        ):
            for x, text in zip((45, 115, 295), row, strict=True):
                write(canvas, x, y, text)
        for y, text in (
            (285, "Two paddles are rotten and"),
            (272, "the axle has worn through"),
            (259, "its bearing"),
        ):
            write(canvas, 115, y, text)
        write(canvas, 115, 235, "Rain comes in over the")
        write(canvas, 115, 222, "drying loft")

    assert markdown(paint).endswith(
        "| Wheel | Two paddles are rotten and the axle has worn through its bearing | 410 |\n"
        "| Roof | Rain comes in over the drying loft | 95 |"
    )


@pytest.mark.parametrize("turn", [(0, 1, -1, 0, 420, -20), (0, -1, 1, 0, -100, 350)])
def test_a_turned_table_on_an_upright_page_is_read_upright(markdown, turn):
    def paint(canvas):
        canvas.transform(*turn)
        table(STOCK, xs=(60, 140, 210, 280))(canvas)

    prose = ["The stock was counted on the last day of the year by the foreman"] * 3
    assert STOCK_ROWS in markdown(lines(*prose, top=365), paint)
