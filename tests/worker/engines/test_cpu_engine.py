"""The real models, on small generated pages."""

import io
import subprocess
import sys
import threading

import cv2
import numpy as np
import pypdfium2
import pytest
import requests
from PIL import Image, ImageOps
from reportlab.pdfgen.canvas import Canvas

from pagemill_worker.engines.cpu.engine import CpuEngine
from pagemill_worker.engines.cpu.latex import looks_like_formula, to_latex
from pagemill_worker.engines.engine import BadPrompt, Message, Prompt
from pagemill_worker.profiles.cpu import parse

SENTENCE = "The river turns the wheel, and the wheel lifts six wooden hammers."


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
    return [(block.type, block.markdown) for block in engine.read(image, threading.Event())]


def prompt_of(*parts, **fields):
    return Prompt(messages=(Message("user", parts),), **fields)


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
    assert read(engine, Image.fromarray(bent)) == [("text", SENTENCE)]


def test_a_picture_becomes_a_figure_with_its_box(engine):
    page = drawn(lambda canvas: write(canvas, 60, 35, "Figure 1: The yard in winter"))
    blotches = np.random.default_rng(1).integers(0, 200, (25, 45, 3), np.uint8)
    page.paste(Image.fromarray(blotches).resize((360, 200), Image.NEAREST), (120, 80))
    figure, caption = engine.read(page, threading.Event())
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


def test_a_reply_beyond_max_tokens_is_cut_off_and_says_so(engine):
    page = drawn(lambda canvas: write(canvas, 10, 15, SENTENCE), (330, 40))
    *pieces, finish = engine.generate(prompt_of(page, max_tokens=12), threading.Event())
    assert (finish.reason, finish.completion_tokens) == ("length", 12)
    assert SENTENCE.startswith(parse("".join(pieces), None).blocks[0].markdown)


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
