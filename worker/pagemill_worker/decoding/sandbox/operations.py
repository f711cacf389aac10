"""What a decoding process does when asked: survey a file, or render, crop or read a page."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pagemill_core.document.blocks import Block
from pagemill_core.document.boxes import Box
from pagemill_core.document.lines import Line
from pagemill_core.document.page import Finding
from pagemill_core.errors import CorruptDocument
from pagemill_worker.decoding import geometry, pixels, second_reader
from pagemill_worker.decoding.interface import (
    CloseLook,
    Document,
    ImageRule,
    MemberEntry,
    NativeReading,
    OwnReading,
    OwnTextRule,
    PageImage,
    RenderedPage,
    Survey,
)
from pagemill_worker.decoding.native.file import NativeFile
from pagemill_worker.decoding.native.reading import read_native
from pagemill_worker.decoding.open_files import OpenFiles, bad_data_as
from pagemill_worker.decoding.own_text.page import read_own_text
from pagemill_worker.decoding.pdf.pdf_file import PdfFile, PdfPage
from pagemill_worker.decoding.pdf.updates import refuse_cut_off_update
from pagemill_worker.decoding.rendering import render_page, shows_writing
from pagemill_worker.lines import samples


class Renderer:
    def __init__(self, max_megapixels: float, limit_seconds: float) -> None:
        self._files, self._limit_seconds = OpenFiles(max_megapixels), limit_seconds
        self._page, self.close_stale = self._files.page, self._files.close_stale
        samples.warm_up()

    def survey(self, document: Document) -> Survey:
        with bad_data_as(CorruptDocument, "the file"):
            file = self._files.open(document)
            if isinstance(file, PdfFile):
                refuse_cut_off_update(file.path)
            members = enumerate(file.members)
            entries = (MemberEntry(n, x.name, x.size) for n, x in members if not x.is_picture)
            return Survey(len(file), isinstance(file, NativeFile), tuple(entries))

    def read_native(
        self,
        document: Document,
        number: int,
        pictures: Mapping[int, tuple[Block, ...]],
        keeps_figures: bool,
        languages: Sequence[str],
    ) -> NativeReading | None:
        return read_native(self._files, document, number, pictures, keeps_figures, languages)

    def write_pdf(self, document: Document, plan: Path, target: Path) -> list[Finding]:
        # Only a coordinator ever needs pikepdf.
        from pagemill_worker.decoding.searchable.document import write_searchable_pdf

        with bad_data_as(CorruptDocument, "the file"):
            return write_searchable_pdf(self._files, document, plan, target)

    def render(
        self,
        document: Document,
        number: int,
        rule: ImageRule,
        rotation: int | None,
        tiles: bool,
        sample: bool,
    ) -> RenderedPage:
        with self._page(document, number) as page:
            return render_page(page, rule, rotation, tiles, sample)

    def shows_writing(
        self, document: Document, number: int, rule: ImageRule, rotation: int
    ) -> bool:
        with self._page(document, number) as page:
            return shows_writing(page, rule, rotation)

    def read_own_text(
        self, document: Document, number: int, rule: OwnTextRule
    ) -> OwnReading | None:
        with self._page(document, number) as page:
            return read_own_text(page, rule) if isinstance(page, PdfPage) else None

    def read_lines(
        self,
        document: Document,
        number: int,
        rotation: int,
        known: Sequence[Box],
        languages: Sequence[str],
    ) -> tuple[Line, ...]:
        with self._page(document, number) as page:
            return second_reader.read_lines(
                page, rotation, known, languages, 0.8 * self._limit_seconds
            )

    def read_words(
        self, document: Document, number: int, rotation: int, boxes: Sequence[Box]
    ) -> tuple[CloseLook, ...]:
        with self._page(document, number) as page:
            return second_reader.read_words(page, rotation, boxes)

    def crop(
        self,
        document: Document,
        number: int,
        rotation: int,
        boxes: Sequence[Box],
        rule: ImageRule,
        padding_pixels: int,
    ) -> list[PageImage]:
        with self._page(document, number) as page:
            scale = geometry.page_scale(page.size, rule, scalable=page.scalable)
            # One drawing serves all the boxes: PDFium would decode a scan again for each.
            size = geometry.fit(geometry.scaled(page.size, scale), ImageRule())
            upright = pixels.turn(page.draw(size), rotation)
        size = pixels.size_of(upright)
        crops = []
        for box in boxes:
            left, top, right, bottom = edges = geometry.pixel_box(box, size, padding_pixels)
            region = upright[top:bottom, left:right]
            region = pixels.resize(region, geometry.fit(pixels.size_of(region), rule))
            crops.append(pixels.encode(region, rule, geometry.fraction_box(edges, size)))
        return crops
