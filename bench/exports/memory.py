"""Peak memory of each export at 10,000 pages, as a ratio to that at 100 in the same run.

    python -m bench.exports.memory [--pages N]

Each page has a small scan and 400 words. Every figure is the peak of a fresh process: for the PDF
a decoding process, and for the others one that holds the API's libraries. The PDF is measured at
the most pages that it may have by default.
"""

import argparse
import io
import pickle
import random
import re
import struct
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from pagemill_core.document.blocks import Paragraph
from pagemill_core.document.lines import PlacedLine, Word
from pagemill_core.document.page import Page
from pagemill_core.document.spans import Span
from pagemill_core.exports import alto, hocr, plain_text
from pagemill_core.exports.chunks import packing
from pagemill_core.exports.job_page import JobPage
from pagemill_core.resources import PageSummary
from pagemill_core.settings import Settings

MOST_PDF_PAGES = Settings.model_fields["max_pdf_export_pages"].default
WRITERS = {
    "txt": plain_text.text_document,
    "chunks": packing.chunks_document,
    "hocr": hocr.hocr_document,
    "alto": alto.alto_document,
}


def placed(number: int) -> tuple[PlacedLine, ...]:
    def line(row: int) -> PlacedLine:
        top = 0.05 + row / 45
        boxes = ((0.05 + n / 11, top, 0.13 + n / 11, top + 0.015) for n in range(10))
        words = (Word(f"w{number * row * n % 9973}", box, 0.9) for n, box in enumerate(boxes))
        return PlacedLine(row // 10, (0.05, top, 0.95, top + 0.015), tuple(words))

    return tuple(map(line, range(40)))


def peak_mib(pid: int | str) -> float:
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def write(name: str, pages: int) -> None:
    import pagemill_api.app  # noqa: F401

    def page(number: int) -> JobPage:
        facts = {"status": "succeeded", "warnings": [], "error": None, "original_size": [1, 1]}
        lines = placed(number)
        blocks = (Paragraph((Span(" ".join(x.text for x in line.words) + "."),)) for line in lines)
        summary = PageSummary.model_construct(number=number, **facts)
        return JobPage(summary, Page(tuple(blocks), (1700, 2200), placed=lines))

    for _ in WRITERS[name](map(page, range(1, pages + 1))):
        pass
    print(peak_mib("self"))


def noisy_tiff(pages: int) -> bytes:
    """Its pages share one strip. Pillow would take quadratic time to append them."""
    strip = random.Random(0).randbytes(300 * 200)
    tags = {256: 300, 257: 200, 258: 8, 259: 1, 262: 1, 273: 8, 278: 200, 279: len(strip)}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    directory = struct.pack("<H", len(tags)) + entries
    places = [8 + len(strip) + n * (len(directory) + 4) for n in range(pages)]
    links = [struct.pack("<I", place) for place in (*places, 0)]
    return b"II*\0" + links[0] + strip + b"".join(directory + link for link in links[1:])


def source(kind: str, pages: int) -> bytes:
    import pikepdf

    from tests.support.documents import image_file, text_picture

    picture = text_picture("A scan", (300, 200))
    if kind == "tiff":
        return noisy_tiff(pages)
    pdf, jpeg = pikepdf.new(), image_file(picture, "JPEG")
    entries = {"Subtype": pikepdf.Name.Image, "Width": 300, "Height": 200, "BitsPerComponent": 8}
    entries |= {"ColorSpace": pikepdf.Name.DeviceGray, "Filter": pikepdf.Name.DCTDecode}
    for _ in range(pages):
        page = pdf.add_blank_page()
        page.Resources.XObject = {"/Scan": pdf.make_stream(jpeg, **entries)}
        page.Contents = pdf.make_stream(b"612 0 0 792 0 0 cm /Scan Do")
    pdf.save(file := io.BytesIO())
    return file.getvalue()


def pdf_peak(kind: str, pages: int) -> float:
    from pagemill_worker.decoding.interface import Document, PageToExport
    from pagemill_worker.decoding.sandbox.decoder import Decoder

    with TemporaryDirectory() as folder:
        path, plan, target = (Path(folder, name) for name in ("source", "plan", "target"))
        path.write_bytes(source(kind, pages))
        with plan.open("wb") as file:
            for number in range(1, pages + 1):
                pickle.dump(PageToExport(number, (), None, 0, placed(number), True), file)
        decoder = Decoder(1, timeout_seconds=60, memory_bytes=4 << 30, max_megapixels=300)
        (child,) = psutil.Process().children()
        with closing(decoder):
            media_type = "image/tiff" if kind == "tiff" else "application/pdf"
            decoder.write_pdf(Document(path, media_type), plan, target, 3600)
            return peak_mib(child.pid)


def peak(name: str, pages: int) -> float:
    if name not in WRITERS:
        return pdf_peak(name.removeprefix("pdf of a "), pages)
    command = [sys.executable, "-m", __spec__.name, "--write", name, "--pages", str(pages)]
    return float(subprocess.check_output(command))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pages", type=int)
    parser.add_argument("--write", help=argparse.SUPPRESS)
    parser.add_argument("exports", nargs="*", default=["pdf of a pdf", "pdf of a tiff", *WRITERS])
    flags = parser.parse_args()
    if flags.write:
        return write(flags.write, flags.pages)
    for name in flags.exports:
        small, began = peak(name, 100), time.monotonic()
        pages = flags.pages or (10_000 if name in WRITERS else MOST_PDF_PAGES)
        large, seconds = peak(name, pages), time.monotonic() - began
        sizes = f"{large:.0f} MiB at {pages:,} pages against {small:.0f}"
        print(f"{name}: {sizes}: {large / small:.2f} times ({seconds:.0f} s)", flush=True)
    return None


if __name__ == "__main__":
    main()
