"""The documents that the scenarios send."""

import io
import secrets
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from pathlib import Path

import pypdfium2 as pdfium
from PIL import Image

from pagemill_core.errors import PagemillError
from pagemill_core.storage.file_types import SNIFF_BYTES, sniff
from tests.support.documents import PROSE, image_file, text_pdf, text_picture

TINY, SMALL = (200, 80), (600, 400)
SCAN_INCHES = 11


@dataclass(frozen=True, slots=True)
class File:
    data: bytes = field(repr=False)
    pages: int
    is_pdf: bool
    transcript: str | None = field(default=None, repr=False)

    def unlike_any_other(self) -> "File":
        """Gets a new digest, so that no node already holds a copy. Readers ignore the ending."""
        return self.with_ending(secrets.randbits(64))

    def with_ending(self, number: int) -> "File":
        return replace(self, data=self.data + f"\n%{number:016x}\n".encode())


def count_pages(files: Iterable[File]) -> int:
    return sum(file.pages for file in files)


def read_documents(place: Path) -> list[File]:
    """The files at or under `place` that both Pagemill and the baseline can open."""
    paths = [place] if place.is_file() else sorted(filter(Path.is_file, place.rglob("*")))
    found = ((path, _as_document(path.read_bytes())) for path in paths)
    return [_with_transcript(file, path) for path, file in found if file]


def _with_transcript(file: File, path: Path) -> File:
    """That of a one-page file `NAME.*` is `truth/NAME.md` or `truth/NAME.txt` beside it."""
    for suffix in (".md", ".txt"):
        if file.pages == 1 and (truth := path.parent / "truth" / (path.stem + suffix)).is_file():
            return replace(file, transcript=truth.read_text("utf-8"))
    return file


def _as_document(data: bytes) -> File | None:
    try:
        if sniff(data[:SNIFF_BYTES]) == "application/pdf":
            with closing(pdfium.PdfDocument(data)) as document:
                return File(data, len(document), is_pdf=True)
        with Image.open(io.BytesIO(data)) as picture:
            return File(data, picture.n_frames if picture.format == "TIFF" else 1, is_pdf=False)
    except (PagemillError, pdfium.PdfiumError, OSError):
        return None


def repeated(files: Sequence[File], pages: int) -> list[File]:
    """Every file equally often, coming as near to `pages` as that allows."""
    return list(files) * max(1, round(pages / count_pages(files)))


def one_page_files(files: Sequence[File], count: int) -> list[File]:
    """Files of one page stay as they are, and the others are taken apart."""

    def parts(file: File) -> Iterable[File]:
        if file.pages == 1:
            return [file]
        source = _as_pdf(file)
        return (_bind([(source, [index])]) for index in range(file.pages))

    return list(islice(cycle(part for file in files for part in parts(file)), count))


def one_long_pdf(files: Sequence[File], pages: int) -> File:
    """The files' pages in turn. A page that comes round again is a copy, sharing nothing."""
    parts, sources = [], cycle(map(_as_pdf, files))
    while pages:
        source = next(sources)
        parts.append((source, list(range(min(pages, len(source))))))
        pages -= len(parts[-1][1])
    return _bind(parts)


def _bind(parts: Iterable[tuple[pdfium.PdfDocument, list[int]]]) -> File:
    with closing(pdfium.PdfDocument.new()) as bound:
        for source, indices in parts:
            bound.import_pages(source, indices)
        bound.save(file := io.BytesIO())
        return File(file.getvalue(), len(bound), is_pdf=True)


def _as_pdf(file: File) -> pdfium.PdfDocument:
    """An image becomes what a scanner would write: all its pixels on a page 11 inches long."""
    if file.is_pdf:
        return pdfium.PdfDocument(file.data)
    picture, frames = Image.open(io.BytesIO(file.data)), []
    for index in range(file.pages):
        picture.seek(index)
        frames.append(picture.convert(picture.mode if picture.mode in ("1", "L") else "RGB"))
    options = {"resolution": max(frames[0].size) / SCAN_INCHES, "append_images": frames[1:]}
    return pdfium.PdfDocument(image_file(frames[0], "PDF", save_all=True, **options))


def generated_tiff(pages: int, size: tuple[int, int]) -> File:
    """A TIFF, because a PDF's pages are rendered large however small they are."""
    frames = [text_picture(f"Page {number}. {PROSE}", size, font_size=24) for number in range(8)]
    first, *others = islice(cycle(frames), pages)
    data = image_file(first, "TIFF", save_all=True, append_images=others, compression="tiff_lzw")
    return File(data, pages, is_pdf=False)


def generated_strip() -> File:
    """One line on a low page, which a model on a CPU reads in seconds."""
    sentence = "The ferry left Oslo on 14 March with 2,750 crates of pears."
    return File(text_pdf([sentence], size=(612, 150)), 1, is_pdf=True)


def generated_book(pages: int) -> File:
    texts = [f"Page {number}. {PROSE * 6}" for number in range(1, pages + 1)]
    return File(text_pdf(texts), pages, is_pdf=True)
