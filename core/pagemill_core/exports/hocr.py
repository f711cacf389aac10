"""A job as hOCR 1.2."""

from collections.abc import Iterable, Iterator

from pagemill_core.exports.job_page import JobPage
from pagemill_core.exports.placed_text import PixelBox, TextBlock, escaped, fate, text_blocks

MEDIA_TYPE = "application/xhtml+xml"

_OPENING = b"""<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE html>
<html xmlns="http://www.w3.org/1999/xhtml">
<head>
<title></title>
<meta http-equiv="Content-Type" content="text/html; charset=utf-8"/>
<meta name="ocr-system" content="Pagemill"/>
<meta name="ocr-capabilities" content="ocr_page ocr_carea ocr_par ocr_line ocrx_word ocrp_wconf"/>
</head>
<body>
"""


def hocr_document(pages: Iterable[JobPage]) -> Iterator[bytes]:
    yield _OPENING
    for job_page in pages:
        (summary, page), codes = job_page, fate(job_page)
        number, whole = summary.number, (0, 0, *page.size) if page and page.size else None
        title = _title(whole, f"ppageno {number - 1}", codes and f'x_warnings "{codes}"')
        blocks = (_block(block, f"{number}_{n}") for n, block in enumerate(text_blocks(page), 1))
        opening = f'<div class="ocr_page" id="page_{number}"{title}>\n'
        yield "".join([opening, *blocks, "</div>\n"]).encode()
    yield b"</body>\n</html>\n"


def _block(block: TextBlock, name: str) -> str:
    lines = []
    for row, line in enumerate(block.lines, 1):
        words = (
            f'<span class="ocrx_word" id="word_{name}_{row}_{n}"'
            f"{_title(box, '' if sure is None else f'x_wconf {round(100 * sure)}')}>"
            f"{escaped(text)}</span>"
            for n, (text, box, sure) in enumerate(line.words, 1)
        )
        title = _title(line.box, f"textangle {block.rotation}" if block.rotation else "")
        lines.append(
            f'<span class="ocr_line" id="line_{name}_{row}"{title}>{" ".join(words)}</span>\n'
        )
    title = _title(block.box)
    return (
        f'<div class="ocr_carea" id="block_{name}"{title}>'
        f'<p class="ocr_par" id="par_{name}"{title}>\n'
        f"{''.join(lines)}</p></div>\n"
    )


def _title(box: PixelBox | None, *properties: str) -> str:
    text = "; ".join(filter(None, (box and "bbox {} {} {} {}".format(*box), *properties)))
    return f' title="{escaped(text)}"' if text else ""
