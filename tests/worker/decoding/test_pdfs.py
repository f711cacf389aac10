import io
import os
import unicodedata

import pytest
from PIL import Image
from reportlab.lib.pdfencrypt import StandardEncryption
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import cidfonts, pdfmetrics

from pagemill_core.errors import CorruptDocument, PasswordRequired, RenderFailed, WrongPassword
from pagemill_worker.decoding.interface import ImageRule
from pagemill_worker.decoding.pdf.fonts import has_cjk_font
from tests.support.documents import (
    LETTER,
    drawn_pdf,
    image_file,
    text_image,
    text_pdf,
    text_picture,
)
from tests.support.pictures import dark_share, opened

RULE = ImageRule(800)


def texts(page):
    return [line.text for line in page.text_layer.lines]


def hello(canvas):
    canvas.drawString(100, 700, "Hello there")


def test_pages_are_counted_and_found(decoder, document):
    pdf = document(text_pdf(["First", "Second", "Third"]))
    assert decoder.survey(pdf).pages == 3
    page = decoder.render(pdf, 2, RULE)
    assert (texts(page), page.original_size) == (["Second"], (1700, 2200))
    for number in (0, 4):
        with pytest.raises(RenderFailed, match=f"no page {number}"):
            decoder.render(pdf, number, RULE)


@pytest.mark.parametrize(
    ("given", "error"),
    [
        (None, PasswordRequired),
        ("", PasswordRequired),
        ("wrong", WrongPassword),
        ("secret\0more", WrongPassword),
        ("\ud800", WrongPassword),
    ],
)
def test_a_locked_pdf_says_what_it_needs(decoder, document, given, error):
    with pytest.raises(error):
        decoder.survey(document(text_pdf(["x"], password="secret"), given))


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_a_password_opens_however_its_accents_were_typed(decoder, document, form):
    pdf = document(text_pdf(["Inside"], password="clé"), unicodedata.normalize(form, "clé"))
    assert texts(decoder.render(pdf, 1, RULE)) == ["Inside"]


@pytest.mark.parametrize("given", [None, "needless"])
def test_an_owner_password_is_not_asked_for(decoder, document, given):
    data = drawn_pdf(hello, encrypt=StandardEncryption("", "owner"))
    assert decoder.survey(document(data, given)).pages == 1


@pytest.mark.parametrize("data", [b"%PDF-1.4\n%%EOF", text_pdf(["x"])[:300]], ids=["bare", "cut"])
def test_a_broken_pdf_is_corrupt(decoder, document, data):
    with pytest.raises(CorruptDocument, match="damaged"):
        decoder.survey(document(data))


@pytest.mark.parametrize("length", [500, 5000])
def test_junk_before_the_header_is_skipped(render, length):
    assert texts(render(b"x" * length + drawn_pdf(hello), RULE)) == ["Hello there"]


def test_form_values_are_drawn_and_in_the_text_layer(render):
    def form(value):
        return drawn_pdf(lambda c: c.acroForm.textfield(x=99, y=600, value=value, borderWidth=0))

    filled = render(form("Filled in"), RULE)
    assert texts(filled) == ["Filled in"]
    assert dark_share(filled.images[0]) > dark_share(render(form(""), RULE, tiles=False).images[0])


def test_annotations_are_drawn(render):
    def note(canvas):
        canvas.highlightAnnotation("", (100, 500, 300, 540), Color=[1, 0, 0])

    red, green, _ = opened(render(drawn_pdf(note), RULE).images[0]).getpixel((200, 275))
    assert red > 200 > green


def test_the_crop_box_bounds_the_page(render):
    def paint(canvas):
        canvas.setCropBox((90, 600, 290, 750))
        hello(canvas)
        canvas.drawString(100, 100, "Cropped away")

    page = render(drawn_pdf(paint), RULE)
    assert (page.images[0].size, texts(page)) == ((800, 600), ["Hello there"])
    assert page.text_layer.lines[0].bbox[0] == pytest.approx(0.05, abs=0.01)


def test_a_crop_box_off_the_page_is_ignored(render):
    page = render(drawn_pdf(lambda c: (c.setCropBox((900, 900, 990, 990)), hello(c))), RULE)
    assert (page.original_size, texts(page)) == ((1700, 2200), ["Hello there"])


def test_text_without_a_font_to_draw_it_is_never_a_silent_gap(render):
    pdfmetrics.registerFont(cidfonts.UnicodeCIDFont("STSong-Light"))

    def paint(canvas):
        hello(canvas)
        canvas.setFont("STSong-Light", 20)
        canvas.drawString(100, 600, "中文文本")

    if has_cjk_font():
        assert texts(render(drawn_pdf(paint))) == ["Hello there", "中文文本"]
    else:
        with pytest.raises(RenderFailed, match="fonts-noto-cjk"):
            render(drawn_pdf(paint))


@pytest.mark.parametrize("stamp", ["", "Scanned with a phone"])
def test_a_scan_that_cannot_be_decoded_is_not_a_blank_page(render, monkeypatch, stamp):
    def scan(canvas):
        canvas.drawImage(ImageReader(io.BytesIO(picture)), 0, 0, *LETTER)
        canvas.drawString(400, 20, stamp)

    monkeypatch.setattr("reportlab.rl_config.useA85", 0)
    picture = image_file(text_picture("Scanned"), "JPEG")
    data = drawn_pdf(scan)
    start = data.index(b"\xff\xd8\xff")
    with pytest.raises(RenderFailed, match="damaged"):
        render(data[:start] + bytes(700) + data[start + 700 :])


def test_a_pixel_bomb_inside_a_pdf_fails_its_page(render):
    picture = ImageReader(Image.new("L", (100, 100)))
    data = drawn_pdf(lambda canvas: canvas.drawImage(picture, 0, 0, *LETTER))
    data = data.replace(b"/Width 100", b"/Width 60000").replace(b"/Height 100", b"/Height 60000")
    with pytest.raises(RenderFailed, match="megapixels"):
        render(data)


@pytest.mark.parametrize("data", [text_pdf(["One"]), text_image("One")], ids=["PDF", "image"])
def test_a_missing_file_is_the_disks_error_even_once_open(decoder, document, data):
    gone = document(data)
    decoder.survey(gone)
    gone.path.unlink()
    with pytest.raises(FileNotFoundError):
        decoder.render(gone, 1, RULE)


def test_a_failed_read_is_the_disks_error_and_not_a_blank_page(decoder, document):
    pdf = document(text_pdf([f"Page {number}" for number in range(40)]))
    decoder.survey(pdf)
    os.truncate(pdf.path, pdf.path.stat().st_size * 2 // 3)
    with pytest.raises(OSError, match="shrank"):
        decoder.render(pdf, 39, RULE)
