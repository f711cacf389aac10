"""A page of one picture is drawn the short way only where PDFium would show the same."""

import zlib

import numpy as np
import pypdfium2 as pdfium
import pytest
from PIL import Image, ImageOps

from pagemill_worker.decoding import pixels
from pagemill_worker.decoding.pdf import scans
from pagemill_worker.decoding.pdf.pdf_file import PdfFile
from tests.support.documents import PROSE, image_file, text_picture

GREY = text_picture(PROSE, (600, 600), font_size=30)
COLOUR = ImageOps.colorize(GREY, "navy", "khaki")
SIZE = (240, 240)
WHOLE = "240 0 0 240 0 0 cm /Scan Do"
RGB_JPEG = "/Filter/DCTDecode/ColorSpace/DeviceRGB/BitsPerComponent 8"
GREY_JPEG = "/Filter/DCTDecode/ColorSpace/DeviceGray/BitsPerComponent 8"
PACKED = "/Filter/FlateDecode/BitsPerComponent "
JPEG = image_file(COLOUR, "JPEG")
BITS = zlib.compress(GREY.convert("1").tobytes())
BYTES = zlib.compress(GREY.tobytes())


def scan(entries=RGB_JPEG, data=JPEG, content=WHOLE, page=""):
    """Written by hand, as no library offers all these entries. PDFium rebuilds the index."""

    def stream(entries, data):
        return f"<<{entries}/Length {len(data)}>>stream\n".encode() + data + b"\nendstream"

    picture = "/Subtype/Image/Width 600/Height 600"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R/OCProperties<</OCGs[7 0 R]/D<</OFF[7 0 R]>>>>>>",
        b"<</Type/Pages/Count 1/Kids[3 0 R]>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 240 240]/Contents 4 0 R{page}/Resources<<"
        "/XObject<</Scan 5 0 R>>/Properties<</Hidden 7 0 R>>/ExtGState<</Faint<</ca 0.3>>>>"
        "/Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>".encode(),
        stream("", content.encode()),
        stream(picture + entries, data),
        stream(f"{picture}{PACKED}8/ColorSpace/DeviceGray", BYTES),
        b"<</Type/OCG/Name(Hidden)>>",
    ]
    body = b"".join(b"%d 0 obj\n%b\nendobj\n" % pair for pair in enumerate(objects, 1))
    return b"%PDF-1.5\n" + body + b"trailer <</Root 1 0 R>>\n"


def with_text(mode):
    return scan(content=f"q {WHOLE} Q BT {mode} Tr /F 60 Tf 9 9 Td (Stamp) Tj ET")


PLAIN = {
    "colour JPEG": scan(),
    "grey JPEG": scan(GREY_JPEG + "/Decode[0 1]", image_file(GREY, "JPEG")),
    "black and white": scan(PACKED + "1/ColorSpace/DeviceGray", BITS),
    "inverted bits": scan(PACKED + "1/ColorSpace/DeviceGray/Decode[1 0]", BITS),
    "inverted bytes": scan(PACKED + "8/ColorSpace/DeviceGray/Decode[1 0]", BYTES),
    "palette": scan(PACKED + "1/ColorSpace[/Indexed/DeviceRGB 1<800000ffffc0>]", BITS),
    "packed colour": scan(PACKED + "8/ColorSpace/DeviceRGB", zlib.compress(COLOUR.tobytes())),
    "with margins": scan(content="200 0 0 160 10 50 cm /Scan Do"),
    "clipped to the page": scan(content="0 0 240 240 re W n " + WHOLE),
    "with invisible text": with_text(3),
    **{f"turned by {turn}": scan(page=f"/Rotate {turn}") for turn in (90, 180, 270)},
}
NOT_PLAIN = {
    "inverted JPEG": scan(RGB_JPEG + "/Decode[1 0 1 0 1 0]"),
    "escaped name": scan(RGB_JPEG + "/D#65code[1 0 1 0 1 0]"),
    "long dictionary": scan(f"/SMask 6 0 R/Note({'x' * 2000}){RGB_JPEG}"),
    "soft mask": scan(RGB_JPEG + "/SMask 6 0 R"),
    "colour key": scan(RGB_JPEG + "/Mask[0 99 0 99 0 200]"),
    "stencil": scan(PACKED + "1/ImageMask true", BITS, "1 0 0 rg " + WHOLE),
    "Lab": scan(RGB_JPEG.replace("/DeviceRGB", "[/Lab<</WhitePoint[1 1 1]>>]")),
    "CMYK": scan(RGB_JPEG.replace("RGB", "CMYK"), image_file(COLOUR.convert("CMYK"), "JPEG")),
    "cut off": scan(data=JPEG[:-3000]),
    "hidden picture": scan(RGB_JPEG + "/OC 7 0 R"),
    "hidden layer": scan(content=f"/OC /Hidden BDC {WHOLE} EMC"),
    "translucent": scan(content="/Faint gs " + WHOLE),
    "clipped": scan(content="0 0 120 240 re W n " + WHOLE),
    "cropped": scan(page="/CropBox[0 0 120 120]"),
    "mirrored": scan(content="-240 0 0 240 240 0 cm /Scan Do"),
    "skewed": scan(content="200 9 -9 200 20 20 cm /Scan Do"),
    "redacted": scan(content=f"q {WHOLE} Q 20 150 200 50 re f"),
    "stamped": with_text(0),
    "annotated": scan(page="/Annots[<</Subtype/Square/Rect[9 99 199 199]/IC[0 0 0]>>]"),
}


@pytest.fixture
def draw(document, monkeypatch):
    """Returns the first page's picture, and whether it came the short way."""
    results, short_way = [], scans.draw
    monkeypatch.setattr(scans, "draw", lambda *a: results.append(short_way(*a)) or results[0])

    def draw(data):
        file = PdfFile(document(data), max_megapixels=100)
        with file.page(1) as page:
            drawn = page.draw(SIZE)
        file.close()
        return drawn, results[0] is not None

    return draw


def coarse(picture):
    return np.array(Image.fromarray(picture).convert("RGB").reduce(6), int)


@pytest.mark.parametrize("kind", PLAIN)
def test_a_plain_scan_looks_as_pdfium_draws_it(draw, kind):
    drawn, short = draw(PLAIN[kind])
    expected = pdfium.PdfDocument(PLAIN[kind])[0].render().to_numpy()
    assert short
    assert pixels.size_of(drawn) == SIZE
    assert np.abs(coarse(drawn) - coarse(expected)).max() < 30


@pytest.mark.parametrize("kind", NOT_PLAIN)
def test_anything_more_is_left_to_pdfium(draw, kind):
    _, short = draw(NOT_PLAIN[kind])
    assert not short


@pytest.mark.parametrize("turn", [90, 180, 270])
def test_a_part_of_a_turned_scan_looks_as_pdfium_draws_it(document, turn):
    data = scan(content=f"q {WHOLE} Q 20 150 100 50 re f", page=f"/Rotate {turn}")
    file = PdfFile(document(data), max_megapixels=100)
    with file.page(1) as page:
        drawn = page.draw((180, 120), (0.25, 0, 1, 0.5))
    file.close()

    expected = pdfium.PdfDocument(data)[0].render().to_numpy()[:120, 60:]
    assert np.abs(coarse(drawn) - coarse(expected)).max() < 30
