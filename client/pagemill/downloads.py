"""Writing a result to a file."""

import errno
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal

Format = Literal["md", "txt", "json", "chunks", "pdf", "hocr", "alto", "source", "fields"]


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Whole or not at all. The draft's name is fixed, so the next run replaces one left behind."""
    if path.exists() and not path.is_file():
        raise OSError(errno.EINVAL, "Not a regular file", str(path))
    draft = path.with_name(f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}.draft")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
