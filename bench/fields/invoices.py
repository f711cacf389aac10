"""Seeded invoices, of which the place of every value is known."""

import io
import random
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

import pypdfium2
from babel.dates import format_date
from babel.numbers import format_decimal
from PIL import ImageFilter
from reportlab.pdfbase.pdfmetrics import stringWidth

from pagemill_core.document.boxes import Box
from tests.support.documents import LETTER, drawn_pdf, image_file

_NAMES = "Alder Birch Calloway Dunmore Ellison Fenwick Garnet Holloway Ingram Juniper".split()  # noqa: SIM905
_GOODS = "paper,toner,binders,labels,envelopes,staples,ink pads,folders,tape,cartons".split(",")  # noqa: SIM905
_LABELS = {
    "en_US": ("Invoice number", "Invoice date", "Due date", "Subtotal", "Tax", "Total"),
    "en_GB": ("Invoice no.", "Date", "Due", "Net", "VAT", "Total to pay"),
    "de": ("Rechnung Nr.", "Datum", "Zahlbar bis", "Netto", "MwSt.", "Gesamt"),
    "es": ("Factura", "Fecha", "Vencimiento", "Base imponible", "IVA", "Total"),
}
_TEXT, _NUMBER, _DAY = {"type": "string"}, {"type": "number"}, {"type": "string", "format": "date"}
_ITEM = {"properties": {"name": _TEXT, "quantity": _NUMBER, "price": _NUMBER, "amount": _NUMBER}}
SCHEMA = {
    "properties": {
        "vendor": _TEXT,
        "number": _TEXT,
        "date": _DAY,
        "due": _DAY,
        "items": {"type": "array", "items": _ITEM},
        "subtotal": _NUMBER,
        "total": _NUMBER,
        "planted": {"type": "array", "items": {"type": ["string", "number"]}},
    }
}


@dataclass
class Invoice:
    document: bytes = b""
    markdown: str = ""
    data: dict[str, Any] = field(default_factory=dict)
    boxes: dict[str, Box] = field(default_factory=dict)
    """By pointer."""


def make_invoice(seed: int, *, is_scanned: bool) -> Invoice:
    """`planted` holds near misses: a digit, a letter or a day off, and a lost decimal mark."""
    chance, invoice, drawn = random.Random(seed), Invoice(), []
    locale, length = chance.choice(list(_LABELS)), chance.choice(["short", "medium", "long"])
    font, size = chance.choice(["Helvetica", "Times-Roman", "Courier"]), chance.choice([9, 10, 11])
    labels, top = _LABELS[locale], 70.0

    def row(*cells: tuple[float, str, str | None]) -> list[str]:
        nonlocal top
        for left, text, pointer in cells:
            drawn.append((left, LETTER[1] - top, text))
            box = left, top - 0.75 * size, left + stringWidth(text, font, size), top + 0.2 * size
            if pointer:
                invoice.boxes[pointer] = tuple(x / y for x, y in zip(box, LETTER * 2, strict=True))
        top += 2 * size
        return [text for _, text, _ in cells]

    def money(amount: float) -> str:
        return format_decimal(amount, "#,##0.00", locale=locale)

    issued = date(2020, 1, 1) + timedelta(chance.randrange(2500))
    items = []
    for name in chance.sample(_GOODS, chance.randint(1, 7)):
        quantity, price = chance.choice([1, 1, 2, 5, 12]), chance.randrange(50, 90_000) / 100
        amount = round(quantity * price, 2)
        items.append({"name": name.title(), "quantity": quantity, "price": price, "amount": amount})
    subtotal = round(sum(item["amount"] for item in items), 2)
    tax = round(subtotal * chance.choice([0, 0.07, 0.2]), 2)
    data = invoice.data = {
        "vendor": f"{' '.join(chance.sample(_NAMES, 2))} Supplies",
        "number": f"{chance.choice(['INV-', 'R', ''])}{chance.randrange(10**5, 10**6)}",
        "date": issued.isoformat(),
        "due": (issued + timedelta(30)).isoformat(),
        "items": items,
        "subtotal": subtotal,
        "total": round(subtotal + tax, 2),
    }

    lines = [row((60, data["vendor"], "/vendor"))]
    days = (format_date(date.fromisoformat(data[x]), length, locale) for x in ("date", "due"))
    for label, text, name in zip(
        labels, (data["number"], *days), ("number", "date", "due"), strict=False
    ):
        lines.append(row((330, label, None), (440, text, f"/{name}")))
    table = [row((60, "Item", None), (260, "Qty", None), (340, "Price", None), (460, "Sum", None))]
    table.append(["---"] * 4)
    for index, item in enumerate(items):
        texts = item["name"], str(item["quantity"]), money(item["price"]), money(item["amount"])
        pointers = (f"/items/{index}/{name}" for name in item)
        table.append(row(*zip((60, 260, 340, 460), texts, pointers, strict=True)))
    sums = zip(
        labels[3:], (subtotal, tax, data["total"]), ("/subtotal", None, "/total"), strict=True
    )
    foot = [row((330, label, None), (460, money(x), pointer)) for label, x, pointer in sums]
    paragraphs = [*map(" ".join, lines), "\n".join(f"| {' | '.join(x)} |" for x in table)]
    invoice.markdown = "\n\n".join([*paragraphs, *map(" ".join, foot)])

    data["planted"] = [
        data["vendor"].replace("Supplies", "Supplier"),
        data["number"][:-1] + str((int(data["number"][-1]) + 1) % 10),
        data["number"][:-1],
        (issued + timedelta(1)).isoformat(),
        round(data["total"] + 0.01, 2),
        round(data["total"] * 100),
        -data["total"],
    ]

    def paint(canvas: Any) -> None:
        canvas.setFont(font, size)
        for place_and_text in drawn:
            canvas.drawString(*place_and_text)

    invoice.document = drawn_pdf(paint)
    if is_scanned:
        picture = pypdfium2.PdfDocument(io.BytesIO(invoice.document))[0].render(2.5).to_pil()
        blurred = picture.convert("L").filter(ImageFilter.GaussianBlur(0.7))
        invoice.document = image_file(blurred, "JPEG", quality=50)
    return invoice
