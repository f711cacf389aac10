"""Pages whose words' places are known, and what a viewer makes of a PDF."""

import re

import numpy as np
import pypdfium2
from reportlab.pdfbase.pdfmetrics import stringWidth

from tests.support.documents import PROSE, drawn_pdf

PAPER = (420, 300)
WORDS = PROSE.split()


def _set_words():
    x, y = 30, 260
    for word in WORDS:
        width = stringWidth(word, "Helvetica", 12)
        x, y = (x, y) if x + width < 390 else (30, y - 22)
        yield word, x, y, width
        x += width + 4


def _paint(canvas):
    canvas.setFont("Helvetica", 12)
    for word, x, y, _ in _set_words():
        canvas.drawString(x, y, word)


PRINTED = drawn_pdf(_paint, size=PAPER)
PLACES = [
    (x / PAPER[0], 1 - (y + 10) / PAPER[1], (x + width) / PAPER[0], 1 - (y - 3) / PAPER[1])
    for _, x, y, width in _set_words()
]


def viewed_words(pdf, index=0, password=None):
    """Each with its box, in fractions of the page as PDFium shows it."""
    page = pypdfium2.PdfDocument(pdf, password=password)[index]
    text, place = page.get_textpage(), pypdfium2.PdfPosConv(page, (0, 0, 10_000, 10_000, 0))
    for word in re.finditer(r"\S+", text.get_text_range()):
        boxes = np.array([text.get_charbox(at) for at in range(*word.span())])
        corners = [place.to_bitmap(*boxes[:, :2].min(0)), place.to_bitmap(*boxes[:, 2:].max(0))]
        yield word[0], (*np.min(corners, 0) / 10_000, *np.max(corners, 0) / 10_000)


def rendered(pdf, index=0, scale=1):
    return pypdfium2.PdfDocument(pdf)[index].render(scale).to_numpy().astype(int)
