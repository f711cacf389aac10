"""What a decoding process does when asked: count pages, render one, crop from it or read it."""

import contextlib
import errno
from collections.abc import Iterator, Sequence

from pagemill_core.document.boxes import Box
from pagemill_core.document.lines import Line
from pagemill_core.errors import CorruptDocument, JobError, PagemillError, RenderFailed
from pagemill_worker.decoding import geometry, pixels, second_reader
from pagemill_worker.decoding.formats import OPENERS, File
from pagemill_worker.decoding.interface import (
    CloseLook,
    Document,
    ImageRule,
    OwnReading,
    OwnTextRule,
    PageImage,
    RenderedPage,
)
from pagemill_worker.decoding.own_text.page import read_own_text
from pagemill_worker.decoding.pdf.pdf_file import PdfPage
from pagemill_worker.decoding.rendering import Page, render_page
from pagemill_worker.lines import samples

_OPEN_DOCUMENTS = 4
# Decoders raise OSError for bad data too: with no number, or from a seek to an absurd offset.
_ERRNOS_OF_BAD_DATA = (None, errno.EINVAL, errno.EOVERFLOW)


class Renderer:
    def __init__(self, max_megapixels: float, limit_seconds: float) -> None:
        self._max_megapixels, self._limit_seconds = max_megapixels, limit_seconds
        self._open: dict[Document, File] = {}
        samples.warm_up()

    def count_pages(self, document: Document) -> int:
        with _bad_data_as(CorruptDocument, "the file"):
            return len(self._file(document))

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

    def close_stale(self) -> bool:
        """An open file that was deleted would stay on the disk. True if any is still open."""
        for document, file in list(self._open.items()):
            if file.stale or not document.path.exists():
                self._open.pop(document).close()
        return bool(self._open)

    @contextlib.contextmanager
    def _page(self, document: Document, number: int) -> Iterator[Page]:
        with _bad_data_as(RenderFailed, "the page"):
            try:
                file = self._file(document)
            except JobError as error:
                raise RenderFailed(error.detail) from None
            if not 1 <= number <= len(file):
                raise RenderFailed(f"there is no page {number}: the document has {len(file)}")
            with file.page(number) as page:
                yield page

    def _file(self, document: Document) -> File:
        """The document, kept open among the few used last."""
        self.close_stale()
        file = self._open.pop(document, None)
        if file is None:
            file = OPENERS[document.media_type](document, self._max_megapixels)
        self._open[document] = file
        if len(self._open) > _OPEN_DOCUMENTS:
            self._open.pop(next(iter(self._open))).close()
        return file


@contextlib.contextmanager
def _bad_data_as(failure: type[PagemillError], subject: str) -> Iterator[None]:
    """Decoders meet bad data with exceptions of every type. Only the disk's own pass through."""
    try:
        yield
    except (PagemillError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno not in _ERRNOS_OF_BAD_DATA:
            raise
        # Pillow's message for a bad header quotes the file's path on this node.
        cause = "its header is not valid" if "cannot identify" in str(error) else error
        raise failure(f"{subject} is damaged or cut off ({cause}); export it anew") from error
