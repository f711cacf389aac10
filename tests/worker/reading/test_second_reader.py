"""Scans that the tests draw, a scripted model, and the real second reader."""

import math
import random

import pytest
from PIL import Image, ImageDraw
from reportlab.lib.utils import ImageReader

from pagemill_core.document.boxes import holds
from pagemill_core.errors import RenderFailed
from tests.support.documents import PROSE, drawn_pdf, image_file, text_pdf, text_picture
from tests.support.model_server import Reply, in_turn

BILL = "Paper left by barge on Fridays, and the clerk billed 4,275.60 for the 38 reams aboard."
OTHER = (
    "Nobody in the valley remembers who planted the orchard behind the school, though several "
    "families claim it. The trees bear small sour apples, good for cider and little else. "
)
TEXT = f"{PROSE}\n\n{BILL}"
PICTURE = text_picture(TEXT, (1000, 800), font_size=28)
SCAN = image_file(PICTURE)


def findings(outcome):
    return [(f.code, f.read, f.expected) for f in outcome.page.findings]


@pytest.mark.parametrize(
    ("verify", "checked_by"), [("sample", "sample"), ("full", "full"), ("off", None)]
)
def test_a_faithful_reading_passes_and_says_how_it_was_checked(read, model, verify, checked_by):
    model.script = in_turn(TEXT)
    page = read(SCAN, verify=verify).page
    assert (page.findings, page.checked_by) == ((), checked_by)
    assert page.confidence is None if verify == "off" else page.confidence > 0.8
    assert bool(page.lines) == ("logprobs" in model.requests[0].body) == (verify == "full")


@pytest.mark.parametrize("reply", [OTHER, TEXT[:210], TEXT[230:], "![page](image_1.png)"])
def test_a_sample_in_doubt_has_every_line_read_and_then_warns(read, model, reply):
    model.script = in_turn(reply)
    page = read(SCAN).page
    assert (page.warnings, page.checked_by) == (["disagrees"], "full")
    assert page.confidence < 0.5
    assert None not in (page.findings[0].expected, page.findings[0].bbox)


def test_a_wrong_digit_is_found_where_it_stands(read, model):
    model.script = in_turn(TEXT.replace("4,275", "4,215"))
    outcome = read(SCAN, verify="full")
    assert findings(outcome) == [("disagrees", "4,215.60", "4,275.60")]
    word = next(w for line in outcome.page.lines for w in line.words if "4,275" in w.text)
    assert outcome.page.findings[0].bbox == word.bbox
    assert "4,215.60" in outcome.markdown


@pytest.mark.parametrize(
    ("reply", "quoted"),
    [
        (PROSE, (None, BILL)),
        (f"{TEXT}\n\n{OTHER}", (OTHER.rstrip(". "), None)),
        (f"{TEXT}\n\nPay 98,500.00 EUR", ("Pay 98,500.00 EUR", None)),
        (TEXT.replace("4,275.60", "427560"), ("427560", "4,275.60")),
    ],
)
def test_every_line_shows_what_was_left_out_or_made_up(read, model, reply, quoted):
    model.script = in_turn(reply)
    assert findings(read(SCAN, verify="full")) == [("disagrees", *quoted)]


def test_blocks_get_boxes_on_the_upright_page(read, model):
    model.script = in_turn(TEXT)
    outcome = read(image_file(PICTURE.rotate(90, expand=True)), verify="full")
    prose, bill = (block.bbox for block in outcome.page.blocks)
    assert (outcome.rotation, outcome.warnings) == (90, ())
    assert holds(prose, (0.1, 0.12))
    assert prose[3] < bill[1] < bill[3] < 0.7


def scrawl():
    chance, picture = random.Random(1), Image.new("L", (1000, 700), 255)
    for top in range(100, 600, 60):
        for left in range(80, 820, 120):
            turns = [chance.uniform(6, 16) for _ in range(9)]
            stroke = [
                (left + t + 7 * math.cos(t / 2), top + turns[t // 12] * math.sin(t / 2))
                for t in range(96)
            ]
            ImageDraw.Draw(picture).line(stroke, fill=0, width=2)
    return image_file(picture)


@pytest.mark.parametrize("verify", ["sample", "full"])
@pytest.mark.parametrize("reply", [OTHER, "सभी मनुष्यों को गौरव और अधिकारों के मामले में स्वतन्त्रता है। " * 3])
def test_writing_that_the_second_reader_cannot_read_is_unchecked(read, model, verify, reply):
    model.script = in_turn(reply)
    page = read(scrawl(), verify=verify).page
    assert (page.findings, page.checked_by, page.confidence, page.lines) == ((), None, None, ())


@pytest.mark.parametrize(
    ("own", "misread"), [("4,275.60", "4,215.60"), ("-4,275.60", "4,275.60"), ("42,75", "4275")]
)
def test_a_number_on_which_the_layer_and_the_second_reader_agree_is_corrected(
    read, model, own, misread
):
    text = BILL.replace("4,275.60", own)
    model.script = in_turn(text.replace(own, f"**{misread}**"))
    outcome = read(text_pdf([text]))
    assert outcome.markdown == text.replace(own, f"**{own}**")
    assert (findings(outcome), outcome.warnings) == ([("corrected", misread, own)], ())
    assert findings(read(text_pdf([text]), verify="off")) == [("disagrees", misread, own)]


@pytest.mark.parametrize(
    ("own", "misread"), [("4100", "410O"), ("1 500", "2500"), ("12.5", "12.S")]
)
def test_a_number_that_was_misread_in_pieces_is_warned_of_and_left(read, model, own, misread):
    model.script = in_turn(BILL.replace("4,275.60", misread))
    outcome = read(text_pdf([BILL.replace("4,275.60", own)]))
    assert (outcome.markdown, outcome.warnings) == (
        BILL.replace("4,275.60", misread),
        ("disagrees",),
    )


@pytest.mark.parametrize("misread", ["25", "77"])
def test_a_number_is_left_where_its_place_is_in_doubt(read, model, misread):
    rows = [f"Exports to Denmark rose by {number} tonnes in that year." for number in (25, 29)]
    reply = "\n\n".join(rows).replace("29", misread)
    model.script = in_turn(reply)
    outcome = read(text_pdf(["\n".join(rows)]))
    assert (outcome.markdown, outcome.warnings) == (reply, ("disagrees",))


def test_a_number_is_not_corrected_where_the_page_shows_another_than_its_layer(read, model):
    def paint(canvas):
        canvas.setFont("Helvetica", 14)
        canvas.drawString(72, 600, "The clerk billed a total of")
        canvas.drawString(240, 600, "4275")
        canvas.drawString(280, 600, "for the reams that were aboard.")
        patch = text_picture("4215", (72, 32), font_size=27)
        canvas.drawImage(ImageReader(patch), 238, 597, 36, 16)

    model.script = in_turn("The clerk billed a total of 4215 for the reams that were aboard.")
    outcome = read(drawn_pdf(paint))
    assert "4215" in outcome.markdown
    assert "corrected" not in [code for code, *_ in findings(outcome)]


@pytest.mark.parametrize(
    ("extra", "warnings"), [("Licence 771204", ()), ("Pay 98,500.00 EUR", ("disagrees",))]
)
def test_what_the_layer_lacks_is_looked_for_in_the_pages_pictures(read, model, extra, warnings):
    def paint(canvas):
        canvas.setFont("Helvetica", 11)
        for row, line in enumerate([BILL, OTHER[:88], OTHER[89:], PROSE[:87], PROSE[88:170]] * 2):
            canvas.drawString(72, 560 - 18 * row, line)
        canvas.drawImage(ImageReader(text_picture("Licence 771204", (400, 90))), 72, 640, 200, 45)

    model.script = in_turn(
        "\n\n".join(
            [extra, *[BILL, OTHER, PROSE[:170]] * 2, "Licence 771204"][bool(not warnings) :]
        )
    )
    outcome = read(drawn_pdf(paint))
    assert (outcome.warnings, outcome.page.checked_by) == (warnings, "text_layer")


def test_the_models_own_doubt_lowers_the_confidence_of_its_block(read, model):
    model.script = in_turn(Reply(TEXT, logprob=lambda token: -2 if "4" in token else 0))
    page = read(SCAN, verify="full").page
    prose, bill = (block.confidence for block in page.blocks)
    assert 0.9 < bill < page.confidence < prose


def test_a_second_reader_that_breaks_off_costs_no_page(read, model, page_decoder, monkeypatch):
    def break_off(*_):
        raise RenderFailed("out of memory")

    monkeypatch.setattr(page_decoder, "read_lines", break_off)
    model.script = in_turn(TEXT)
    outcome = read(SCAN, verify="full")
    assert (outcome.error, outcome.warnings, outcome.page.checked_by) == (
        None,
        ("unverified",),
        None,
    )
    assert BILL in outcome.markdown
