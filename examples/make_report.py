"""Makes report.pdf: three typeset pages, turned into pictures the way a scanner would.

Run it with `./run python examples/make_report.py`. The mill and its figures are made up.
"""

import io
from pathlib import Path

import numpy as np
import pypdfium2
from PIL import Image, ImageFilter
from reportlab import rl_config
from reportlab.lib.enums import TA_CENTER, TA_JUSTIFY
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import (
    BaseDocTemplate,
    Flowable,
    Frame,
    FrameBreak,
    NextPageTemplate,
    PageBreak,
    PageTemplate,
    Paragraph,
    Spacer,
    Table,
)

TITLE = "Restoring the Old Paper Mill"
WIDTH, HEIGHT = A4
MARGIN, GUTTER = 68, 28
DOTS_PER_INCH = 200
SKEW_DEGREES = (0.25, -0.2, 0.15)

BODY = ParagraphStyle(
    "body", fontName="Times-Roman", fontSize=12, leading=16, spaceAfter=10, alignment=TA_JUSTIFY
)
ITEM = ParagraphStyle("item", BODY, leftIndent=26, bulletIndent=8, spaceAfter=4, bulletFontSize=11)
HEADING = ParagraphStyle(
    "heading", fontName="Helvetica-Bold", fontSize=15, leading=19, spaceBefore=14, spaceAfter=8
)
HEADLINE = ParagraphStyle("title", HEADING, fontSize=25, leading=30, alignment=TA_CENTER)
SUBTITLE = ParagraphStyle("subtitle", BODY, alignment=TA_CENTER, spaceAfter=22)


def section(heading: str, *paragraphs: str) -> list[Flowable]:
    return [Paragraph(heading, HEADING), *(Paragraph(text, BODY) for text in paragraphs)]


def first_page() -> list[Flowable]:
    results = (
        "The water wheel turns again, at a steady seven revolutions a minute.",
        "The drying loft has a new roof and 48 working shutters.",
        "The vat house made 12,640 sheets of rag paper.",
        "Spending stayed within the budget of 186,000 euros.",
    )
    return [
        Spacer(0, 30),
        Paragraph(TITLE, HEADLINE),
        Paragraph("A report on the first year of work", SUBTITLE),
        *section(
            "Summary",
            "The mill stood idle for sixty years. Silt filled its race, the wheel had sunk on its "
            "bearings, and rain came through the roof of the drying loft. This report describes "
            "the first year of its repair, what the work cost, and what remains to be done before "
            "the doors can open to visitors.",
            "The aim was a working mill rather than a still exhibit. Wherever an old part could "
            "carry its load it was kept, and wherever it could not, the new part was made from "
            "the same material and stamped with the year.",
        ),
        *section("Results", "Four things were achieved between January and December:"),
        *(Paragraph(result, ITEM, bulletText="•") for result in results),
        *section(
            "The site",
            "Three buildings stand around a cobbled yard on the east bank of the river. The wheel "
            "house is the oldest and holds the stamping hammers. The vat house adjoins it, and "
            "the drying loft runs along the north side, where it catches the wind. A weir 300 "
            "metres upstream feeds the race and gives a fall of 3.4 metres.",
        ),
    ]


def second_page() -> list[Flowable]:
    return [
        *section(
            "The wheel and the race",
            "Work began in the dry weeks of spring, when the sluice could be closed. Some 90 "
            "tonnes of silt were dug from the race by hand, since a machine would have broken "
            "its clay lining. The stone walls beneath proved sound and needed only new mortar.",
            "The wheel was in a worse state. Its iron shaft was straight, but 26 of its 40 "
            "buckets had rotted through. They were rebuilt in green oak, which swells in water "
            "and seals its own joints. The whole wheel was then lifted on jacks and set down on "
            "new bronze bearings.",
            "Water was let in on the ninth of June. The wheel ran unevenly for two weeks, until "
            "the timber had soaked, and it has run true ever since.",
        ),
        *section(
            "The hammers",
            "Six wooden hammers beat wet rags into pulp. Four of them are original. A full "
            "trough takes eleven hours, and the noise carries to the far side of the valley, so "
            "they rest at night.",
        ),
        FrameBreak(),
        *section(
            "Making paper",
            "Linen and cotton rags are sorted, cut and soaked before they go under the hammers. "
            "The pulp is thinned with spring water in the vat, and each sheet is lifted out on a "
            "mould of fine brass wire.",
            "Wet sheets are stacked between felts and pressed, which drives out half of their "
            "water. They are then carried to the loft and hung over ropes in groups of five. In "
            "summer they dry in two days; in November they may need a week.",
            "At first one sheet in three was spoiled by thin patches or torn corners. By the "
            "end of the year the loss had fallen to one in twelve.",
        ),
        *section(
            "The drying loft",
            "The roof was stripped and laid again with the old tiles, of which four in five "
            "could be saved. The shutters along both walls now slide freely, so that the draught "
            "can be matched to the weather.",
        ),
    ]


def third_page() -> list[Flowable]:
    costs = [
        ("Part of the mill", "Weeks", "Budget", "Spent"),
        ("Race and sluice", "9", "28,000", "24,750"),
        ("Water wheel", "14", "61,000", "66,300"),
        ("Hammers", "6", "19,500", "17,900"),
        ("Vat house", "8", "23,500", "22,150"),
        ("Drying loft", "12", "54,000", "51,400"),
        ("Total", "49", "186,000", "182,500"),
    ]
    style = [
        ("GRID", (0, 0), (-1, -1), 0.7, "black"),
        ("FONT", (0, 0), (-1, -1), "Times-Roman", 12),
        ("FONT", (0, 0), (-1, 0), "Times-Bold", 12),
        ("ALIGN", (1, 0), (-1, -1), "RIGHT"),
        ("VALIGN", (0, 0), (-1, -1), "MIDDLE"),
    ]
    steps = (
        "Fit a guard rail along the open side of the race.",
        "Repair the second vat and its press.",
        "Open the mill to visitors on two days a week.",
    )
    return [
        *section(
            "Costs",
            "Only the wheel cost more than planned, because its bearings had to be cast twice. "
            "Savings elsewhere covered the difference. All sums are in euros.",
        ),
        Table(costs, colWidths=(180, 80, 95, 95), rowHeights=26, style=style, spaceAfter=14),
        *section("Next year", "The remaining work will be taken in this order:"),
        *(Paragraph(step, ITEM, bulletText=f"{n}.") for n, step in enumerate(steps, start=1)),
        *section(
            "Conclusion",
            "The mill makes paper again with no power but the river. If sales hold at their "
            "present level, they will pay for its upkeep from the third year on.",
        ),
    ]


def draw_margins(canvas: Canvas, document: BaseDocTemplate) -> None:
    canvas.setFont("Helvetica", 9.5)
    canvas.drawString(MARGIN, HEIGHT - 44, "Paper Mill Restoration: Annual Report")
    canvas.drawCentredString(WIDTH / 2, 38, f"Page {document.page}")


def page_template(name: str, columns: int) -> PageTemplate:
    width = (WIDTH - 2 * MARGIN - (columns - 1) * GUTTER) / columns
    lefts = [MARGIN + column * (width + GUTTER) for column in range(columns)]
    frames = [Frame(left, MARGIN, width, HEIGHT - 2 * MARGIN - 10, 0, 0, 0, 0) for left in lefts]
    return PageTemplate(name, frames, onPage=draw_margins)


def typeset() -> bytes:
    output = io.BytesIO()
    templates = [page_template("plain", 1), page_template("columns", 2)]
    BaseDocTemplate(output, pagesize=A4, pageTemplates=templates).build(
        [
            *first_page(),
            NextPageTemplate("columns"),
            PageBreak(),
            *second_page(),
            NextPageTemplate("plain"),
            PageBreak(),
            *third_page(),
        ]
    )
    return output.getvalue()


def scan(page: pypdfium2.PdfPage, skew: float, random: np.random.Generator) -> io.BytesIO:
    """Slightly askew and out of focus, on grainy paper that darkens towards the binding."""
    image = page.render(scale=DOTS_PER_INCH / 72).to_pil().convert("L")
    image = image.rotate(skew, Image.Resampling.BICUBIC, fillcolor=255)
    lightness = np.asarray(image.filter(ImageFilter.GaussianBlur(0.6))) / 255
    paper = 243 - 30 * np.exp(-np.arange(image.width) / 45)
    pixels = 22 + lightness * (paper - 22) + random.normal(0, 3, lightness.shape)
    jpeg = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(
        jpeg, "JPEG", quality=45, optimize=True
    )
    jpeg.seek(0)
    return jpeg


def main() -> None:
    rl_config.useA85 = False
    random = np.random.default_rng(1)
    canvas = Canvas(str(Path(__file__).with_name("report.pdf")), pagesize=A4, invariant=True)
    canvas.setTitle(TITLE)
    for page, skew in zip(pypdfium2.PdfDocument(typeset()), SKEW_DEGREES, strict=True):
        canvas.drawImage(ImageReader(scan(page, skew, random)), 0, 0, WIDTH, HEIGHT)
        canvas.showPage()
    canvas.save()


if __name__ == "__main__":
    main()
