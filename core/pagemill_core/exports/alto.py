"""A job as ALTO 4."""

from collections.abc import Iterable, Iterator

from pagemill_core.exports.job_page import JobPage
from pagemill_core.exports.placed_text import PixelBox, TextBlock, escaped, fate, text_blocks

MEDIA_TYPE = "application/xml"

_OPENING = b"""<?xml version="1.0" encoding="UTF-8"?>
<alto xmlns="http://www.loc.gov/standards/alto/ns-v4#">
<Description>
<MeasurementUnit>pixel</MeasurementUnit>
<Processing ID="ocr">
<processingSoftware><softwareName>Pagemill</softwareName></processingSoftware>
</Processing>
</Description>
<Layout>
"""


def alto_document(pages: Iterable[JobPage]) -> Iterator[bytes]:
    yield _OPENING
    for job_page in pages:
        summary, page = job_page
        number, size = summary.number, page.size if page else None
        facts = _attributes(
            ID=f"page_{number}",
            PHYSICAL_IMG_NR=number,
            WIDTH=size and size[0],
            HEIGHT=size and size[1],
            PC=summary.confidence,
            QUALITY_DETAIL=fate(job_page) or None,
        )
        space = _attributes((0, 0, *size) if size else None)
        blocks = (_block(block, f"{number}_{n}") for n, block in enumerate(text_blocks(page), 1))
        yield f"<Page{facts}><PrintSpace{space}>\n{''.join(blocks)}</PrintSpace></Page>\n".encode()
    yield b"</Layout>\n</alto>\n"


def _block(block: TextBlock, name: str) -> str:
    lines = []
    for row, line in enumerate(block.lines, 1):
        words = (
            f"<String{_attributes(box, CONTENT=text, WC=sure)}/>" for text, box, sure in line.words
        )
        facts = _attributes(line.box, ID=f"line_{name}_{row}")
        lines.append(f"<TextLine{facts}>{'<SP/>'.join(words)}</TextLine>\n")
    facts = _attributes(block.box, ID=f"block_{name}", ROTATION=block.rotation or None)
    return f"<TextBlock{facts}>\n{''.join(lines)}</TextBlock>\n"


def _attributes(box: PixelBox | None = None, **values: object) -> str:
    if box:
        left, top, right, bottom = box
        values |= {"HPOS": left, "VPOS": top, "WIDTH": right - left, "HEIGHT": bottom - top}
    return "".join(f' {name}="{escaped(str(x))}"' for name, x in values.items() if x is not None)
