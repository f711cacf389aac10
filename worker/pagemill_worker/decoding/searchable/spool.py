"""Streams that wait on the disk until their PDF is saved, so that memory stays flat."""

from array import array
from pathlib import Path
from typing import IO

import pikepdf


def open_to_copy_from(path: Path, password: str = "") -> pikepdf.Pdf:
    """A copied stream stays on the disk until it is saved. `pikepdf.open` would load each."""
    job = {"inputFile": str(path), "password": password, "outputFile": "-", "noWarn": ""}
    return pikepdf.Job(job).create_pdf()


class Spool:
    """Itself a PDF without pages."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._offsets = file, array("q")
        file.write(b"%PDF-1.7\n")
        self._add(b"<</Type/Catalog/Pages 2 0 R>>")
        self._add(b"<</Type/Pages/Kids[]/Count 0>>")

    def add(self, data: bytes, entries: str = "/Filter/FlateDecode") -> int:
        head = f"<<{entries}/Length {len(data)}>>stream\n".encode()
        return self._add(head + data + b"\nendstream")

    def finish(self) -> pikepdf.Pdf:
        file, start, size = self._file, self._file.tell(), len(self._offsets) + 1
        file.write(b"xref\n0 %d\n0000000000 65535 f \n" % size)
        file.writelines(b"%010d 00000 n \n" % offset for offset in self._offsets)
        file.write(b"trailer<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % (size, start))
        file.flush()
        return open_to_copy_from(Path(file.name))

    def _add(self, body: bytes) -> int:
        self._offsets.append(self._file.tell())
        self._file.write(b"%d 0 obj\n%s\nendobj\n" % (len(self._offsets), body))
        return len(self._offsets)
