"""The files that a decoding process has open, those inside others too."""

import contextlib
import errno
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple

from pagemill_core.errors import PagemillError, RenderFailed
from pagemill_core.storage.file_types import SNIFF_BYTES, sniff
from pagemill_worker.decoding.formats import OPENERS, File
from pagemill_worker.decoding.interface import Document
from pagemill_worker.decoding.native.file import NativeFile
from pagemill_worker.decoding.rendering import Page
from pagemill_worker.decoding.scratch import scratch_file

_MOST_OPEN = 6
# Decoders raise OSError for bad data too: with no number, or from a seek to an absurd offset.
_ERRNOS_OF_BAD_DATA = (None, errno.EINVAL, errno.EOVERFLOW)


class _Open(NamedTuple):
    file: File
    unpacked: IO[bytes] | None = None

    def close(self) -> None:
        self.file.close()
        if self.unpacked:
            self.unpacked.close()


class OpenFiles:
    def __init__(self, max_megapixels: float) -> None:
        self._max_megapixels = max_megapixels
        self._open: dict[Document, _Open] = {}

    def open(self, document: Document) -> File:
        """It stays open among the few used last."""
        self.close_stale()
        document = replace(document, page=None)
        entry = self._open.pop(document, None) or self._open_anew(document)
        self._open[document] = entry
        if len(self._open) > _MOST_OPEN:
            self._open.pop(next(iter(self._open))).close()
        return entry.file

    def locate(self, document: Document, number: int) -> tuple[File, int]:
        """The file that holds a page, and the page's number there. Raises RenderFailed."""
        try:
            with bad_data_as(RenderFailed, "the page" if document.page is None else "the file"):
                file = self.open(document)
        except PagemillError as error:
            raise RenderFailed(error.detail) from None
        if document.page == 0:
            raise RenderFailed("its pages could not be counted; submit it by itself to learn why")
        if not 1 <= (number := document.page or number) <= len(file):
            raise RenderFailed(f"there is no page {number}: the document has {len(file)}")
        return file, number

    @contextlib.contextmanager
    def page(self, document: Document, number: int) -> Iterator[Page]:
        file, number = self.locate(document, number)
        if isinstance(file, NativeFile):
            raise RenderFailed("it was read from its file's own structure, and never drawn")
        with bad_data_as(RenderFailed, "the page"), file.page(number) as page:
            yield page

    def close_stale(self) -> bool:
        """An open file that was deleted would stay on the disk. True if any is still open."""
        for document, entry in list(self._open.items()):
            if entry.file.stale or not document.path.exists():
                self._open.pop(document).close()
        return bool(self._open)

    def _open_anew(self, document: Document) -> _Open:
        if not document.member:
            return _Open(OPENERS[document.media_type](document, self._max_megapixels))
        container = self.open(replace(document, member=document.member[:-1]))
        member = container.members[document.member[-1]]
        with contextlib.ExitStack() as on_failure, member.open() as packed:
            media_type = sniff(head := packed.read(SNIFF_BYTES), member.name)
            unpacked = on_failure.enter_context(scratch_file(document.path))
            unpacked.write(head)
            shutil.copyfileobj(packed, unpacked)
            unpacked.flush()
            inner = Document(Path(unpacked.name), media_type, document.password)
            file = OPENERS[media_type](inner, self._max_megapixels)
            on_failure.pop_all()
        return _Open(file, unpacked)


@contextlib.contextmanager
def bad_data_as(failure: type[PagemillError], subject: str) -> Iterator[None]:
    """Decoders meet bad data with exceptions of every type. Only the disk's own pass through."""
    try:
        yield
    except (PagemillError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno not in _ERRNOS_OF_BAD_DATA:
            raise
        # Pillow's message for a bad header quotes the file's path on this node, as does qpdf's.
        cause = str(error).rpartition(": ")[2] if "/" in str(error) else error
        cause = "its header is not valid" if "cannot identify" in str(error) else cause
        raise failure(f"{subject} is damaged or cut off ({cause}); export it anew") from error
