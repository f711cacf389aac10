"""Pages that show a serial number as bars, one for each digit, and cost little to render.

The simulated model reads the number from the image alone. The text that comes back therefore
proves which page of which document was sent. That text is printed below, for the checks.
"""

from collections.abc import Collection, Sequence
from functools import partial

from PIL import Image, ImageDraw, ImageFont

from tests.support.documents import drawn_pdf, image_file

DIGITS = 6
_UNIT = 24
"""A bar is one unit longer than its digit."""
PAGE_SIZE = (12 * _UNIT, (DIGITS + 2) * _UNIT)
_FONT_SIZE = 17
IMAGE_SIZE = 2 * PAGE_SIZE[0]
"""For the option `image_size`."""


def bars(serial: int) -> list[tuple[int, int, int, int]]:
    """Left, top, width and height. They touch: the decoder would try to read a row of marks."""
    return [
        (_UNIT, (place + 1) * _UNIT, (int(digit) + 1) * _UNIT, _UNIT)
        for place, digit in enumerate(f"{serial:0{DIGITS}}")
    ]


def paint_bars(serial: int, canvas) -> None:
    for left, top, width, height in bars(serial):
        canvas.rect(left, PAGE_SIZE[1] - top - height, width, height, stroke=0, fill=1)
    canvas.setFont("Helvetica", _FONT_SIZE)
    canvas.drawString(_UNIT, _UNIT / 4, text_of(serial))


def bar_pdf(serials: Sequence[int]) -> bytes:
    return drawn_pdf(*(partial(paint_bars, serial) for serial in serials), size=PAGE_SIZE)


def bar_tiff(serials: Sequence[int]) -> bytes:
    first, *others = map(_picture, serials)
    return image_file(first, "TIFF", save_all=True, append_images=others, compression="packbits")


def read_serial(image: Image.Image) -> int:
    columns = PAGE_SIZE[0] // _UNIT
    cells = image.convert("L").resize((columns, DIGITS + 2), Image.Resampling.BOX).tobytes()
    rows = (cells[(place + 1) * columns :][:columns] for place in range(DIGITS))
    return int("".join(str(sum(shade < 128 for shade in row) - 1) for row in rows))


def text_of(serial: int) -> str:
    return f"This is page {serial} of the run."


def expected_markdown(serials: Sequence[int], lost: Collection[int] = ()) -> str:
    """`lost` are the numbers of pages that failed for want of their source."""
    return "".join(
        f"<!-- page {number} failed: source_lost -->\n\n"
        if number in lost
        else f"<!-- page {number} -->\n\n{text_of(serial)}\n\n"
        for number, serial in enumerate(serials, start=1)
    )


def _picture(serial: int) -> Image.Image:
    picture = Image.new("L", PAGE_SIZE, 255)
    draw = ImageDraw.Draw(picture)
    for left, top, width, height in bars(serial):
        draw.rectangle((left, top, left + width - 1, top + height - 1), fill=0)
    font = ImageFont.load_default(_FONT_SIZE)
    draw.text((_UNIT, PAGE_SIZE[1] - _UNIT / 4), text_of(serial), fill=0, font=font, anchor="ls")
    return picture
