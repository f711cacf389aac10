"""A PDF that is saved again may get its changes appended, each set with an end of its own."""

import re
from pathlib import Path

from pagemill_core.errors import CorruptDocument

_STEP = 1 << 16
_END = b"%%EOF"
_OBJECT = re.compile(rb"[\r\n]\d+\s+\d+\s+obj\b|endobj")
_LAST_POINTER = re.compile(rb"startxref\s+\d+\s")


def refuse_cut_off_update(path: Path) -> None:
    """PDFium would open the revision before it, without a word."""
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(max(size - 64, 0))
        if _LAST_POINTER.search(file.read()):
            return
        for start in range(size - _STEP, -_STEP, -_STEP):
            file.seek(start := max(start, 0))
            if (at := file.read(_STEP + len(_END)).rfind(_END)) >= 0:
                file.seek(start + at)
                if _OBJECT.search(file.read(1024)):
                    raise CorruptDocument(
                        "the PDF is cut off within its latest changes, so that only an older "
                        "revision would be read; send it again, or export it anew"
                    )
                return
