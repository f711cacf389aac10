"""Puts the searchable PDF together."""

import pickle
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, cast

import pikepdf
from pikepdf import Dictionary, Name

from pagemill_core.document.boxes import Box
from pagemill_core.document.page import Finding
from pagemill_core.errors import ExportFailed, RenderFailed
from pagemill_core.page_ranges import as_selection
from pagemill_core.storage.file_types import PDF
from pagemill_worker.decoding.images.image_file import ImagePage
from pagemill_worker.decoding.interface import Document, PageToExport
from pagemill_worker.decoding.open_files import OpenFiles
from pagemill_worker.decoding.pdf.pdf_file import PdfFile, PdfPage, password_spellings
from pagemill_worker.decoding.scratch import scratch_file
from pagemill_worker.decoding.searchable import archival, old_layer
from pagemill_worker.decoding.searchable.font import NAME, Font
from pagemill_worker.decoding.searchable.spool import Spool, open_to_copy_from
from pagemill_worker.decoding.searchable.text_layer import text_layer

MOST_INNER_PDFS = 500
"""Each stays open until the end."""

_SIGNED = Finding(
    "signed",
    "The source is signed. Its signatures are no longer valid in this copy, so keep the source.",
)
_STILL_ENCRYPTED = Finding(
    "encrypted", "The source is encrypted. This copy keeps its password and its restrictions."
)
_DECRYPTED = Finding("encrypted", "A file inside the source is encrypted. Its pages here are not.")


class _Change(NamedTuple):
    """The numbers of a page's new streams in the spool, or 0."""

    page: pikepdf.Page
    text: int
    content: int = 0
    image: int = 0


def write_searchable_pdf(
    files: OpenFiles, document: Document, plan: Path, target: Path
) -> list[Finding]:
    with ExitStack() as stack:
        writer = _Writer(files, document, stack)
        for page in _planned(plan):
            writer.add(page)
        return writer.save(target)


class _Writer:
    def __init__(self, files: OpenFiles, document: Document, stack: ExitStack) -> None:
        self._files, self._document, self._stack = files, document, stack
        self._font, self._spool = Font(), Spool(stack.enter_context(scratch_file(document.path)))
        self._findings: list[Finding] = []
        self._sources: dict[tuple[int, ...], tuple[pikepdf.Pdf, list[pikepdf.Page]]] = {}
        self._changes: list[_Change] = []
        self._left_out: list[int] = []
        self._unread: list[int] = []
        # A PDF stays whole, whichever pages were read, or its bookmarks and links would break.
        is_pdf = document.media_type == PDF
        self._pdf = self._source(document)[0] if is_pdf else stack.enter_context(pikepdf.new())

    def add(self, planned: PageToExport) -> None:
        document = replace(self._document, member=planned.member, page=planned.page)
        try:
            with self._files.page(document, planned.number) as page:
                if isinstance(page, PdfPage):
                    self._add_pdf_page(document, page, planned)
                else:
                    self._add_image(page, planned)
        except RenderFailed:
            if planned.member or self._document.media_type != PDF:
                self._left_out.append(planned.number)
                return
        if not planned.is_read:
            self._unread.append(planned.number)

    def save(self, target: Path) -> list[Finding]:
        pdf = self._pdf
        if not len(pdf.pages):
            raise ExportFailed("only PDFs and images have pages that can be made searchable")
        self._attach(self._stack.enter_context(self._spool.finish()))
        if not self._sources:
            archival.declare_pdfa(pdf)
        elif len(self._sources) > 1 and "/Collection" in pdf.Root:
            del pdf.Root.Collection  # Or a viewer would show the portfolio, and none of the pages.
        pdf.save(
            target,
            min_version="1.4" if self._sources else "1.7",
            encryption=pdf.is_encrypted,
            fix_metadata_version=False,
        )
        gaps = {
            "left_out": (self._left_out, "have no image, and are not in the PDF"),
            "unsearchable": (self._unread, "were not read, and have no new text"),
        }
        notes = (
            Finding(code, f"These pages {what}: {as_selection(numbers)}.")
            for code, (numbers, what) in gaps.items()
            if numbers
        )
        return [*dict.fromkeys(self._findings), *notes]

    def _add_image(self, page: ImagePage, planned: PageToExport) -> None:
        width, height = archival.paper_for(page)
        image = self._spool.add(*archival.image_stream(page))
        text = text_layer(planned.lines, (0, 0, width, height), planned.rotation, self._font)
        content = text + f"q {width} 0 0 {height} 0 0 cm /Scan Do Q".encode()
        new = Dictionary(Type=Name.Page, MediaBox=[0, 0, width, height], Resources=Dictionary())
        self._pdf.pages.append(own := pikepdf.Page(self._pdf.make_indirect(new)))
        self._changes.append(_Change(own, self._spool.add(zlib.compress(content)), image=image))

    def _add_pdf_page(self, document: Document, drawn: PdfPage, planned: PageToExport) -> None:
        source, pages = self._source(document)
        page = pages[(planned.page or planned.number) - 1]
        if source is not self._pdf:
            self._pdf.pages.append(page)
            page = self._pdf.pages[-1]
        if not (lines := [line for line in planned.lines if not line.is_own]):
            return
        content = 0
        has_hidden_text, is_all_hidden = old_layer.hidden_text(drawn)
        if has_hidden_text:
            rest = old_layer.without_hidden_text(page, self._pdf, is_all=is_all_hidden)
            content = self._spool.add(zlib.compress(rest))
        paper: Box = drawn.handle.get_bbox()
        rotation = drawn.handle.get_rotation() + planned.rotation
        text = zlib.compress(text_layer(lines, paper, rotation, self._font))
        self._changes.append(_Change(page, self._spool.add(text), content))

    def _attach(self, spool: pikepdf.Pdf) -> None:
        def stream(number: int) -> pikepdf.Stream:
            return cast(pikepdf.Stream, self._pdf.copy_foreign(spool.get_object(number, 0)))

        font = self._font.embed(self._pdf) if self._changes else None
        for page, text, content, image in self._changes:
            if content:
                page.obj.Contents = stream(content)
            if image:
                page.obj.Resources.XObject = Dictionary(Scan=stream(image))
            # First, where nothing that the page leaves unfinished can move it.
            page.contents_add(stream(text), prepend=True)
            resources = page.obj.Resources = page.obj.get("/Resources", Dictionary())
            resources.Font = resources.get("/Font", Dictionary())
            resources.Font[f"/{NAME}"] = font

    def _source(self, document: Document) -> tuple[pikepdf.Pdf, list[pikepdf.Page]]:
        if document.member in self._sources:
            return self._sources[document.member]
        if len(self._sources) > MOST_INNER_PDFS:
            raise ExportFailed(
                f"it would join more than {MOST_INNER_PDFS} PDFs; send them as a batch"
            )
        file = self._files.open(document)
        assert isinstance(file, PdfFile)
        pdf = self._stack.enter_context(_unlocked(file.path, document))
        if len(pages := list(pdf.pages)) != len(file):
            raise ExportFailed("the PDF's list of pages is damaged; save it anew from a viewer")
        if pdf.is_encrypted:
            self._findings.append(_DECRYPTED if document.member else _STILL_ENCRYPTED)
        if file.is_signed:
            self._findings.append(_SIGNED)
        self._sources[document.member] = pdf, pages
        return pdf, pages


def _unlocked(path: Path, document: Document) -> pikepdf.Pdf:
    for spelling in password_spellings(document.password):
        with suppress(pikepdf.PasswordError):
            if document.member:
                return open_to_copy_from(path, spelling or "")
            return pikepdf.open(
                path, password=spelling or "", access_mode=pikepdf.AccessMode.stream
            )
    raise ExportFailed("the PDF's encryption cannot be kept; save a copy without it")


def _planned(plan: Path) -> Iterator[PageToExport]:
    with plan.open("rb") as file:
        while file.peek(1):
            yield pickle.load(file)
