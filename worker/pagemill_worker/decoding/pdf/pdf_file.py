"""PDF files as documents."""

import contextlib
import errno
import io
import math
import os
import unicodedata
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as raw

from pagemill_core.document.boxes import WHOLE_PAGE, Box, turn_box
from pagemill_core.errors import CorruptDocument, PasswordRequired, RenderFailed, WrongPassword
from pagemill_core.storage.file_types import SNIFF_BYTES, pdf_start
from pagemill_worker.decoding import geometry, pixels
from pagemill_worker.decoding.images.image_file import check_pixels
from pagemill_worker.decoding.interface import Bookmark, Document, PageContext, Size
from pagemill_worker.decoding.members import Member
from pagemill_worker.decoding.pdf import scans
from pagemill_worker.decoding.pdf.annotations import pinned_files
from pagemill_worker.decoding.pdf.attachments import attached_documents
from pagemill_worker.decoding.pdf.content import PageContent
from pagemill_worker.decoding.pdf.outline import bookmarks_by_page
from pagemill_worker.decoding.pixels import Pixels

# PDFium keeps every object that it has read until the document is closed.
_REOPEN_AFTER_BYTES = 16 << 20
_REOPEN_AFTER_PAGES = 1000
# PDFium parses in blocks of this size, and reads the data of a stream in one piece.
_BLOCK_BYTES = 512
_HEAD_BYTES = 1024


class _Stream(io.RawIOBase):
    """The file from its PDF header on. It remembers a failed read, which PDFium would ignore."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb", buffering=0)
        self._start = pdf_start(self._file.read(SNIFF_BYTES)) or 0
        self._length = os.fstat(self._file.fileno()).st_size - self._start
        self._position = 0
        self._places_by_length: dict[int, set[int]] = {}
        self.bytes_read = 0
        self.error: OSError | None = None

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._position = offset + (self._length if whence == os.SEEK_END else 0)
        return self._position

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any, /) -> int:
        try:
            count = os.preadv(self._file.fileno(), [buffer], self._start + self._position)
            if count < min(len(buffer), self._length - self._position):
                raise OSError(errno.EIO, "the file shrank while it was open", self._file.name)
        except OSError as error:
            self.error = error
            return 0
        self.bytes_read += count
        if count > _BLOCK_BYTES:
            self._places_by_length.setdefault(count, set()).add(self._start + self._position)
        return count

    def heads(self, data: bytes) -> list[bytes]:
        """What stands before `data` wherever PDFium has read it. Encrypted data is not found."""
        found = []
        for place in self._places_by_length.get(len(data), ()):
            length = min(place, _HEAD_BYTES)
            stretch = os.pread(self._file.fileno(), length + len(data), place - length)
            if stretch.endswith(data):
                found.append(stretch[:length])
        return found

    def check(self) -> None:
        if self.error:
            raise self.error

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()


class PdfFile:
    def __init__(self, document: Document, max_megapixels: float) -> None:
        self.path, self._max_megapixels = document.path, max_megapixels
        self._stream = _Stream(document.path)
        try:
            self._pdf = _unlock(self._stream, document.password)
            _refuse_dynamic_form(self._pdf)
            # Form values are drawn only if this comes before any other use of the document.
            self._pdf.init_forms()
        finally:
            self._stream.check()
        if self._pdf.formenv:
            raw.FPDF_RemoveFormFieldHighlight(self._pdf.formenv)
        self._pages_drawn = 0
        self._bytes_to_open = 0

    def __len__(self) -> int:
        return len(self._pdf)

    @property
    def stale(self) -> bool:
        """Whether to close this and open the file anew."""
        return (
            self._stream.error is not None
            or self._pages_drawn >= _REOPEN_AFTER_PAGES
            or self._stream.bytes_read - self._bytes_to_open > _REOPEN_AFTER_BYTES
        )

    @contextlib.contextmanager
    def page(self, number: int) -> Iterator["PdfPage"]:
        try:
            with contextlib.closing(self._pdf[number - 1]) as page:
                # The way to the first page, through a long page tree, is the price of opening.
                self._bytes_to_open = self._bytes_to_open or self._stream.bytes_read
                self._pages_drawn += 1
                bookmarks = tuple(self._bookmarks.get(number - 1, ()))
                yield PdfPage(page, self._stream, self._max_megapixels, bookmarks)
        finally:
            self._stream.check()

    @cached_property
    def _bookmarks(self) -> dict[int, list[Bookmark]]:
        before = self._stream.bytes_read
        bookmarks = bookmarks_by_page(self._pdf)
        self._bytes_to_open += self._stream.bytes_read - before
        return bookmarks

    @property
    def is_signed(self) -> bool:
        count = raw.FPDF_GetSignatureCount(self._pdf)
        fields = (raw.FPDF_GetSignatureObject(self._pdf, index) for index in range(count))
        return any(raw.FPDFSignatureObj_GetContents(field, None, 0) for field in fields)

    @cached_property
    def members(self) -> list[Member]:
        return attached_documents(self._pdf)

    def close(self) -> None:
        self._pdf.close()
        self._stream.close()


def _unlock(stream: _Stream, password: str | None) -> Any:
    for spelling in password_spellings(password):
        try:
            return pdfium.PdfDocument(stream, password=spelling)
        except pdfium.PdfiumError as error:
            if error.err_code == raw.FPDF_ERR_SECURITY:
                raise CorruptDocument(
                    "the PDF is locked with a certificate or rights management; "
                    "save a copy without that protection"
                ) from None
            if error.err_code != raw.FPDF_ERR_PASSWORD:
                raise CorruptDocument(
                    "the PDF is damaged, cut off or has no pages; send it again, or export it anew"
                ) from None
    if password:
        raise WrongPassword("the password does not open this PDF")
    raise PasswordRequired("the PDF is encrypted; give its password in the option `password`")


def _refuse_dynamic_form(pdf: Any) -> None:
    """Its only page is a notice that asks for another viewer, which is not the document."""
    if pdf.get_formtype() == raw.FORMTYPE_XFA_FULL and len(pdf) == 1:
        raise CorruptDocument(
            "this PDF is a dynamic XFA form, which only Adobe's viewer can show; "
            "print it to PDF from there"
        )


def password_spellings(password: str | None) -> list[str | None]:
    """Keyboards compose accents in two ways; and a file that needs no password ignores one."""
    # PDFium would stop reading at a NUL, and so accept a password that only starts right.
    if not password or any(c == "\0" or "\ud800" <= c <= "\udfff" for c in password):
        return [None]
    forms = (unicodedata.normalize(form, password) for form in ("NFKC", "NFC", "NFD"))
    return [*dict.fromkeys([password, *forms]), None]


class PdfPage:
    """A page as a viewer shows it: /Rotate and CropBox applied, with annotations and forms."""

    scalable = True

    def __init__(
        self, page: Any, stream: _Stream, max_megapixels: float, bookmarks: tuple[Bookmark, ...]
    ) -> None:
        self.handle, self._bookmarks = page, bookmarks
        self._stream = stream
        if min(page.get_size()) <= 0:
            # Viewers ignore a CropBox that lies outside the MediaBox.
            page.set_cropbox(*page.get_mediabox())
            page.set_rotation(page.get_rotation())  # makes PDFium measure the page again
        points = page.get_size()
        if not all(0 < side < math.inf for side in points):
            raise RenderFailed("the page has no area")
        self.size = geometry.scaled(points, geometry.PDF_DPI / 72)
        self.content = PageContent(page)
        for picture in self.content.pictures:
            check_pixels(picture.size, max_megapixels)

    @property
    def context(self) -> PageContext:
        return PageContext(self._bookmarks, self.content.comments(), pinned_files(self.handle))

    def draw(self, size: Size, box: Box = WHOLE_PAGE, *, in_grey: bool = False) -> Pixels:
        if box == WHOLE_PAGE and len(pictures := self.content.pictures) == 1:
            scan = scans.draw(self.handle, pictures[0], size, self._stream.heads)
            if scan is not None:
                return pixels.grey(scan) if in_grey else scan
        # PDFium turns a scan far more slowly than OpenCV turns the finished page.
        later = self.handle.get_rotation() if self.content.is_mostly_pictures else 0
        size, box = geometry.turn_size(size, later), turn_box(box, -later)
        return pixels.turn(self._render(size, box, -later, in_grey), later)

    def _render(self, size: Size, box: Box, rotation: int, in_grey: bool) -> Pixels:
        """Of the page as it is shown, turned further by `rotation`."""
        width, height = size
        whole = (width / (box[2] - box[0]), height / (box[3] - box[1]))
        place = [round(n) for n in (-box[0] * whole[0], -box[1] * whole[1], *whole)]
        quarters = rotation // 90 % 4
        canvas = np.full((height, width) if in_grey else (height, width, 3), 255, np.uint8)
        kind = raw.FPDFBitmap_Gray if in_grey else raw.FPDFBitmap_BGR
        bitmap = raw.FPDFBitmap_CreateEx(width, height, kind, canvas.ctypes.data, canvas.strides[0])
        try:
            raw.FPDF_RenderPageBitmap(bitmap, self.handle, *place, quarters, raw.FPDF_ANNOT)
            if self.handle.formenv:
                raw.FPDF_FFLDraw(self.handle.formenv, bitmap, self.handle, *place, quarters, 0)
        finally:
            raw.FPDFBitmap_Destroy(bitmap)
        return pixels.grey_if_colourless(canvas)
