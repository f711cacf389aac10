"""The real models, on small generated pages."""

import base64
import io
import math
import random
import re
import subprocess
import sys
import threading

import cv2
import numpy as np
import pypdfium2
import pytest
import requests
from PIL import Image, ImageOps
from reportlab.pdfbase.pdfmetrics import stringWidth
from reportlab.pdfgen.canvas import Canvas

from pagemill_core.exports.markdown.blocks import block_markdown
from pagemill_worker.engines.chat_request import BadPrompt, Prompt
from pagemill_worker.engines.cpu.engine import CpuEngine
from pagemill_worker.engines.cpu.page import lay_out
from pagemill_worker.engines.cpu.spacing import spaced
from pagemill_worker.lines.latex import looks_like_formula, to_latex
from pagemill_worker.lines.recognition import Transcript
from pagemill_worker.lines.strips import Strip
from pagemill_worker.profiles.cpu import TYPED_PAGE, parse

SENTENCE = "The river turns the wheel, and the wheel lifts six wooden hammers."
TYPED = {"type": TYPED_PAGE}


@pytest.fixture(scope="module")
def engine():
    return CpuEngine()


def drawn(draw, size=(300, 200), scale=2):
    file = io.BytesIO()
    canvas = Canvas(file, size)
    canvas.setFont("Helvetica", 10)
    draw(canvas)
    canvas.showPage()
    canvas.save()
    return pypdfium2.PdfDocument(file.getvalue())[0].render(scale).to_pil().convert("RGB")


def write(canvas, x, y, text, font="Helvetica", size=10):
    canvas.setFont(font, size)
    canvas.drawString(x, y, text)


def read(engine, image):
    return [(b.type, block_markdown(b)) for b in engine.read(image, threading.Event()).blocks]


def prompt_of(content, **fields):
    if isinstance(content, Image.Image):
        content.save(file := io.BytesIO(), "PNG")
        url = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
        content = [{"type": "image_url", "image_url": {"url": url}}]
    return Prompt(messages=[{"role": "user", "content": content}], **fields)


def report(canvas):
    write(canvas, 30, 165, "Costs of the Mill", "Helvetica-Bold", 18)
    write(canvas, 30, 145, "The river turns the wheel, and the wheel lifts six")
    write(canvas, 30, 133, "wooden hammers.")
    canvas.grid([30, 120, 200], [115, 98, 81])
    for y, row in ((103, ("Part", "Spent")), (86, ("Race", "24,750"))):
        write(canvas, 35, y, row[0])
        write(canvas, 125, y, row[1])
    for y, text in ((60, "Rags are sorted"), (47, "Sheets are pressed")):
        canvas.circle(34, y + 3, 1.6, stroke=0, fill=1)
        write(canvas, 46, y, text)


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda page: page, id="clean"),
        pytest.param(lambda page: page.rotate(4, Image.BICUBIC, fillcolor="white"), id="skewed"),
        pytest.param(ImageOps.invert, id="light on dark"),
    ],
)
def test_a_page_comes_back_as_markdown(engine, spoil):
    assert read(engine, spoil(drawn(report))) == [
        ("heading", "# Costs of the Mill"),
        ("text", SENTENCE),
        ("table", "| Part | Spent |\n| --- | --- |\n| Race | 24,750 |"),
        ("list", "- Rags are sorted\n- Sheets are pressed"),
    ]


@pytest.mark.parametrize(("size", "grey"), [(6, 0), (10, 0.85), (200, 0)])
def test_a_lone_line_is_read_whether_tiny_faint_or_huge(engine, size, grey):
    def draw(canvas):
        canvas.setFillGray(grey)
        write(canvas, 20, 80, "Paper", size=size)

    assert read(engine, drawn(draw, (612, 300), 3))[0][1].lstrip("# ") == "Paper"


def test_a_curved_line_is_straightened(engine):
    page = np.asarray(drawn(lambda canvas: write(canvas, 20, 30, SENTENCE), (340, 80), 3))
    ys, xs = np.indices(page.shape[:2], np.float32)
    bent = cv2.remap(
        page, xs, ys + 45 * (xs / 500 - 1) ** 2, cv2.INTER_CUBIC, borderValue=[255] * 3
    )
    found = engine.read(Image.fromarray(bent), threading.Event())
    assert list(map(block_markdown, found.blocks)) == [SENTENCE]
    for left, top, right, bottom in (word.bbox for word in found.lines[0].words):
        rise = 45 * ((left + right) / 2 * 1020 / 500 - 1) ** 2
        assert (top + bottom) / 2 * 240 == pytest.approx(141 - rise, abs=6)


def drawn_words(text, x, baseline):
    """Each word of a line in 10-point Helvetica, with its corners in points from the top left."""
    for word in re.finditer(r"\S+", text):
        left, right = (x + stringWidth(text[:end], "Helvetica", 10) for end in word.span())
        yield (
            word[0],
            np.array([(x, y) for x in (left, right) for y in (192 - baseline, 202 - baseline)]),
        )


@pytest.mark.parametrize(
    ("degrees", "text"), [(0, None), (4, None), (90, "Rags are sorted"), (-90, "Rags are sorted")]
)
def test_words_lie_where_they_were_drawn(engine, degrees, text):
    printed = [(text or SENTENCE[:45], 80, 150), (text or "Spent 24,750 in all", 80, 110)]
    image = drawn(lambda canvas: [write(canvas, x, y, line) for line, x, y in printed], (300, 200))
    image = ImageOps.expand(image, (0, 100), "white")
    page = engine.read(image.rotate(degrees, Image.BICUBIC, fillcolor="white"), threading.Event())
    turn = cv2.getRotationMatrix2D((150, 150), degrees, 1)
    expected = [word for line in printed for word in drawn_words(*line)]
    words = [word for line in page.lines for word in line.words]
    assert len(words) == len(expected)
    for spelling, corners in expected:
        turned = cv2.transform(np.add(corners, (0, 50))[None], turn)[0]
        box = pytest.approx(np.append(turned.min(0), turned.max(0)) / 300, abs=2.5 / 300)
        assert [word.text for word in words if word.bbox == box] == [spelling]
    assert all(0.5 < each.confidence <= 1 for each in (*words, *page.lines))
    assert {line.source for line in page.lines} == {"line_reader"}


def test_lines_come_in_the_order_of_the_blocks(engine):
    lines = engine.read(drawn(report), threading.Event()).lines
    assert [line.words[-1].text for line in lines] == [
        *("Mill", "six", "hammers.", "Part", "Spent", "Race", "24,750", "sorted", "pressed")
    ]
    assert [line.bold for line in lines[:2]] == [True, False]
    assert [word.text for word in lines[-1].words] == ["•", "Sheets", "are", "pressed"]


@pytest.mark.parametrize("direction", ["across", "down"])
def test_each_ideograph_is_a_word_in_its_own_square(direction):
    """No font for them need be installed: squares stand for what the recogniser has read."""
    page, text = np.full((400, 400, 3), 255, np.uint8), "水车转动纸浆"
    squares = [(52 + 40 * n, 182, 88 + 40 * n, 218) for n in range(6)]
    strip = Strip(170, 200, 256, 52, 0)
    if direction == "down":
        squares = [(top, left, bottom, right) for left, top, right, bottom in squares]
        strip = Strip(200, 170, 52, 256, 0)
    for left, top, right, bottom in squares:
        cv2.rectangle(page, (left, top), (right, bottom), (0, 0, 0), 2)
    places, sure = [(28 + 40 * n) / 256 for n in range(6)], [0.9, 0.8, 0.7, 0.6, 0.5, 0.4]
    (line,) = lay_out(page, [Transcript(strip, list(text), places, [0] * 6, sure, direction)]).lines
    assert [(word.text, word.confidence) for word in line.words] == list(
        zip(text, sure, strict=True)
    )
    assert np.array([word.bbox for word in line.words]) * 400 == pytest.approx(
        np.array(squares), abs=5
    )


def test_a_picture_becomes_a_figure_with_its_box(engine):
    page = drawn(lambda canvas: write(canvas, 60, 35, "Figure 1: The yard in winter"))
    blotches = np.random.default_rng(1).integers(0, 200, (25, 45, 3), np.uint8)
    page.paste(Image.fromarray(blotches).resize((360, 200), Image.NEAREST), (120, 80))
    figure, caption = engine.read(page, threading.Event()).blocks
    assert (figure.type, caption.type) == ("figure", "caption")
    assert figure.bbox == pytest.approx((0.2, 0.2, 0.8, 0.7), abs=0.02)


def test_an_equation_with_a_power_and_a_fraction_becomes_latex(engine):
    def draw(canvas):
        for x, y, text, size in [
            (40, 40, "E = mc", 16),
            (91, 47, "2", 11),
            (101, 40, "+", 16),
            (118, 49, "3a", 16),
            (118, 29, "4b", 16),
        ]:
            write(canvas, x, y, text, size=size)
        canvas.line(116, 44, 138, 44)

    assert read(engine, drawn(draw, (200, 90), 3)) == [("formula", r"$$E=mc^{2}+\frac{3a}{4b}$$")]


def test_words_and_markup_never_become_latex():
    assert not any(map(looks_like_formula, ["Total = 45", "VAT = 20%", "let x = 1", "1 = 1"]))
    assert [to_latex([("x", ""), (character, "")]) for character in "$\\#&"] == [None] * 4


@pytest.mark.parametrize("size", [(1, 1), (900, 2), (2, 900), (120, 160)])
def test_a_blank_image_of_any_shape_has_no_blocks(engine, size):
    assert read(engine, Image.new("RGB", size, "white")) == []


def generated(engine, image, **fields):
    *pieces, finish = engine.generate(prompt_of(image, **fields), threading.Event())
    return "".join(pieces), finish


def test_a_plain_request_gets_markdown_and_a_typed_one_costs_as_many_tokens(engine):
    page = drawn(lambda canvas: write(canvas, 10, 15, "The <b>mill</b> stood here."), (200, 40))
    markdown, finish = generated(engine, page)
    assert re.fullmatch(r"<!-- text( \d+){4} -->\nThe &lt;b>mill&lt;/b> stood here.\n\n", markdown)
    assert (finish.reason, finish.completion_tokens) == ("stop", math.ceil(len(markdown) / 4))
    limit = finish.completion_tokens
    reply, typed_finish = generated(engine, page, response_format=TYPED, max_tokens=limit)
    assert typed_finish == finish
    assert len(parse(reply, None).lines[0].words) == 4


def test_a_reply_beyond_max_tokens_is_cut_off_and_says_so(engine):
    page = drawn(lambda canvas: write(canvas, 10, 15, SENTENCE), (330, 40))
    markdown, finish = generated(engine, page, max_tokens=12)
    assert (finish.reason, finish.completion_tokens, len(markdown)) == ("length", 12, 48)
    reply, typed_finish = generated(engine, page, max_tokens=12, response_format=TYPED)
    assert typed_finish == finish
    assert list(map(block_markdown, parse(reply, None).blocks)) == [SENTENCE[:48].strip()]


def test_a_prompt_without_an_image_is_refused(engine):
    with pytest.raises(BadPrompt, match="exactly one image"):
        list(engine.generate(prompt_of("hello"), threading.Event()))


def test_the_module_serves_under_the_name_that_it_is_given():
    command = [sys.executable, "-m", "pagemill_worker.engines.cpu", "--port", "0"]
    with subprocess.Popen([*command, "--served-model-name", "mill"], stderr=subprocess.PIPE) as run:
        try:
            line = next(line for line in run.stderr if b"http://127.0.0.1:" in line).decode()
            url = next(word for word in line.split() if word.startswith("http://"))
            assert requests.get(f"{url}/v1/models", timeout=60).json()["data"][0]["id"] == "mill"
        finally:
            run.terminate()


def test_a_raised_digit_is_a_superscript_and_a_level_one_is_not(engine):
    def draw(canvas):
        text = canvas.beginText(10, 15)
        for words, size, rise in (
            ("Hall B2 has 12,640 m", 10, 0),
            ("2", 7, 4),
            (" of floor", 10, 0),
        ):
            text.setFont("Helvetica", size)
            text.setRise(rise)
            text.textOut(words)
        canvas.drawText(text)

    assert read(engine, drawn(draw, (200, 40), 3)) == [("text", "Hall B2 has 12,640 m² of floor")]


def strange_script(canvas, top, rows):
    """Words of signs that are no letters, hanging from a bar."""
    chance = random.Random(top)
    for y in range(top, top - 18 * rows, -18):
        for left in range(30, 250, 44):
            canvas.line(left, y + 8, left + 38, y + 8)
            for x in range(left, left + 35, 8):
                canvas.line(x + 6, y + 8, x + 6, y)
                canvas.bezier(x + 6, y + 4, *(at + chance.uniform(-3, 7) for at in (x, y) * 3))


@pytest.mark.usefixtures("with_tesseract")
def test_a_page_in_a_script_that_it_lacks_is_said_to_be_unreadable(engine):
    def draw(canvas):
        write(canvas, 30, 175, "12")
        strange_script(canvas, 150, 6)

    reply = engine.generate(prompt_of(drawn(draw), response_format=TYPED), threading.Event())
    reading = parse("".join(piece for piece in reply if isinstance(piece, str)), None)
    assert [(f.code, f.detail[:16]) for f in reading.findings] == [
        ("unreadable", "Most of the page")
    ]


def test_a_line_that_it_could_not_read_is_pointed_out(engine):
    def draw(canvas):
        for y in (170, 155, 140, 125):
            write(canvas, 30, y, SENTENCE[:52])
        strange_script(canvas, 60, 1)

    findings = engine.read(drawn(draw), threading.Event()).findings
    assert {(f.code, round(f.bbox[1] + f.bbox[3], 1)) for f in findings} == {("unreadable", 1.4)}
    assert not engine.read(drawn(report), threading.Event()).findings


@pytest.mark.parametrize(
    ("read_as", "expected"),
    [("Total 54. 56", "Total 54.56"), ("It was built in the year 1790. 25", None)],
)
def test_an_amount_is_not_split_at_its_point(read_as, expected):
    count = len(read_as)
    places = [(n + 0.5) / count for n in range(count)]
    line = Transcript(
        Strip(0, 0, 1, 1, 0), list(read_as), places, [0] * count, [1] * count, "across"
    )
    assert "".join(spaced(line, np.ones((30, 20 * count), bool), 30)) == (expected or read_as)


@pytest.mark.parametrize(
    ("read_as", "expected"), [("EURO.50", "EUR0.50"), ("LOT NO.50", "LOT NO.50")]
)
def test_a_letter_before_the_cents_is_a_zero_if_the_model_half_thought_so(read_as, expected):
    count = len(read_as)
    places, chances = [(n + 0.5) / count for n in range(count)], [[0.2] * 10] * count
    line = Transcript(
        Strip(150, 50, 200, 30, 0),
        list(read_as),
        places,
        [0] * count,
        [0.8] * count,
        "across",
        digit_chances=chances,
    )
    page = np.full((100, 300, 3), 255, np.uint8)
    cv2.putText(page, expected, (55, 60), cv2.FONT_HERSHEY_SIMPLEX, 1.2, (0, 0, 0), 2)
    assert lay_out(page, [line]).lines[0].text.replace(" ", "") == expected.replace(" ", "")
