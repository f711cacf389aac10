"""Makers of test documents."""

import io
import textwrap

import pypdfium2
from PIL import Image, ImageDraw, ImageFont
from reportlab.pdfgen.canvas import Canvas

LETTER = (612, 792)

PROSE = (
    "The mill stood where the river narrows, and for ninety years it turned rags into paper. "
    "Every morning the foreman walked the length of the drying loft, counted the sheets that "
    "hung there, and wrote the figure in a ledger bound with green cloth. In 1887 a flood took "
    "the lower wheel away, but the owners had it rebuilt before the harvest was brought in. "
)


def drawn_pdf(*painters, size=LETTER, **canvas_options) -> bytes:
    """A PDF with a page for each painter: a function of a reportlab canvas."""
    file = io.BytesIO()
    canvas = Canvas(file, pagesize=size, invariant=True, **canvas_options)
    for paint in painters:
        paint(canvas)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def text_pdf(pages: list[str], *, size=LETTER, password=None) -> bytes:
    """A born-digital PDF of `size` points. Long lines wrap; an empty text gives a blank page."""
    width, height = size
    margin = min(72, min(size) / 8)

    def painter(text):
        def paint(canvas):
            block = canvas.beginText(margin, height - margin - 14)
            block.setFont("Helvetica", 14, leading=20)
            block.textLines(_wrap(text, (width - 2 * margin) / 7))
            canvas.drawText(block)

        return paint

    return drawn_pdf(*map(painter, pages), size=size, encrypt=password)


def scanned(pdf, *, turn=0) -> bytes:
    """The first page as a PNG of 200 DPI, turned anticlockwise by `turn` degrees."""
    picture = pypdfium2.PdfDocument(pdf)[0].render(200 / 72).to_pil()
    return image_file(picture.rotate(turn, expand=True))


def text_picture(text, size=(1000, 600), *, font_size=32, ink=0, paper=255) -> Image.Image:
    """A greyscale picture of `text`. Long lines wrap."""
    picture = Image.new("L", size, paper)
    margin = min(size) // 10
    lines = _wrap(text, (size[0] - 2 * margin) / (font_size / 2))
    font = ImageFont.load_default(font_size)
    draw = ImageDraw.Draw(picture)
    for row, line in enumerate(lines):
        top = margin + row * font_size * 1.5
        if row and top + font_size > size[1] - margin:
            break
        draw.text((margin, top), line, fill=ink, font=font)
    return picture


def text_image(text, format="PNG", size=(1000, 600)) -> bytes:
    """An image file of `size` pixels, in any format that Pillow writes."""
    return image_file(text_picture(text, size).convert("RGB"), format)


def image_file(picture, format="PNG", **save_options) -> bytes:
    file = io.BytesIO()
    picture.save(file, format, **save_options)
    return file.getvalue()


def _wrap(text, columns):
    paragraphs = (textwrap.wrap(line, max(1, int(columns))) or [""] for line in text.splitlines())
    return [line for paragraph in paragraphs for line in paragraph]
