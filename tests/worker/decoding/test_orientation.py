import pytest
from PIL import ImageOps

from pagemill_worker.decoding.interface import ImageRule
from tests.support.documents import PROSE, drawn_pdf, image_file, text_picture
from tests.support.pictures import difference

SCAN = text_picture(PROSE * 3, (900, 700), font_size=22)
TURNS = [0, 90, 180, 270]


def turned(picture, anticlockwise):
    return image_file(picture.rotate(anticlockwise, expand=True))


@pytest.mark.parametrize("turn", TURNS)
def test_a_scan_is_turned_upright(render, turn):
    page = render(turned(SCAN, turn))
    assert (page.rotation, page.original_size) == (turn, SCAN.size)
    assert difference(page.images[0], SCAN) < 25


@pytest.mark.parametrize(
    "picture",
    [
        SCAN.rotate(5, fillcolor=255),
        ImageOps.invert(SCAN),
        text_picture("Delivered on the third of March", (900, 700)),
    ],
    ids=["skewed", "light on dark", "one line"],
)
def test_harder_scans_are_turned_too(render, picture):
    assert render(turned(picture, 90)).rotation == 90


@pytest.mark.parametrize(
    "picture",
    [
        text_picture("0.00 0 0 800 " * 90, (900, 700), font_size=22),
        ImageOps.mirror(SCAN),
        text_picture("6", (900, 700)),
    ],
    ids=["zeros", "unreadable script", "one digit"],
)
def test_a_page_in_doubt_is_left_as_it_is(render, picture):
    assert render(turned(picture, 0)).rotation == 0


def test_a_given_rotation_is_obeyed(render):
    page = render(turned(SCAN, 0), rotation=90)
    assert page.rotation == 90
    assert difference(page.images[0], SCAN.rotate(-90, expand=True)) < 25


@pytest.mark.parametrize("page_rotation", [0, 90])
@pytest.mark.parametrize("turn", TURNS)
def test_born_digital_text_is_turned_with_its_boxes(render, turn, page_rotation):
    def paint(canvas):
        canvas.setPageRotation(page_rotation)
        canvas.translate(250, 250)
        canvas.rotate(turn)
        canvas.drawString(-200, 200, "In the top left corner")

    page = render(drawn_pdf(paint, size=(500, 500)), ImageRule(700))
    (line,) = page.text_layer.lines
    assert (page.rotation, line.text) == ((turn - page_rotation) % 360, "In the top left corner")
    assert line.bbox == pytest.approx((0.1, 0.08, 0.32, 0.105), abs=0.01)


def test_a_stamp_up_the_margin_does_not_turn_the_page(render):
    def paint(canvas):
        canvas.drawString(72, 700, PROSE[:80])
        canvas.rotate(90)
        canvas.drawString(200, -30, "Downloaded from the archive")

    assert render(drawn_pdf(paint)).rotation == 0


def test_an_upright_stamp_does_not_keep_a_scan_sideways(render):
    def paint(canvas):
        canvas.drawInlineImage(SCAN.rotate(90, expand=True), 0, 30, 612, 762)
        canvas.drawString(72, 10, "Exhibit 12, page 3")

    assert render(drawn_pdf(paint)).rotation == 90
