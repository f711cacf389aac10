"""A document as a multipart body that streams from its file, as often as it is sent."""

import inspect
import io
import json
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

from pagemill.as_typed import trimmed
from pagemill.errors import Error

Source = str | os.PathLike[str] | bytes | IO[bytes]
"""A path, a URL, the id of a job or a stored file, the document's bytes, or a binary file."""

CHUNK_BYTES = 256 * 1024
_URL = re.compile(r"(https?|s3)://", re.IGNORECASE)
_ID = re.compile(r"(job|file)_[0-9a-f]{24}")


def is_url(source: object) -> bool:
    return isinstance(source, str) and bool(_URL.match(trimmed(source)))


def reference_to(source: object) -> dict[str, object]:
    """The option that names a document which the service has or can fetch. Empty for any other."""
    if isinstance(source, str) and (stored := _ID.fullmatch(source)):
        return {f"{stored[1]}_id": source}
    return {"url": source} if is_url(source) else {}


@contextmanager
def opened(source: Source) -> Iterator[IO[bytes]]:
    """A file that can be read more than once. A caller's file stays open."""
    with ExitStack() as stack:
        file: IO[bytes]
        if isinstance(source, str | os.PathLike):
            file = stack.enter_context(Path(source).open("rb"))
        elif isinstance(source, bytes | bytearray | memoryview):
            file = io.BytesIO(source)
        elif isinstance(source, io.TextIOBase) or not hasattr(source, "read"):
            raise TypeError("A document is a path, a URL, bytes, or a file opened with 'rb'.")
        elif inspect.iscoroutinefunction(source.read):
            raise TypeError("An async file cannot be sent. Give its path, its bytes or its `file`.")
        else:
            file = source
        if not (hasattr(file, "seekable") and file.seekable()):
            spool = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(file, spool)
            spool.seek(0)
            file = spool
        yield file


def name_of(source: Source) -> str | None:
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return Path(name).name if isinstance(name, str | os.PathLike) else None


class Form:
    """Sends the file from where it stands. The options go first, to be refused early."""

    def __init__(self, file: IO[bytes], name: str | None, options: Mapping[str, Any]) -> None:
        self._file, self._start = file, file.tell()
        file.seek(0, os.SEEK_END)
        self._size = file.tell() - self._start
        boundary = secrets.token_hex(16)
        opening = f"--{boundary}\r\nContent-Disposition: form-data; name="
        head = "".join(
            f'{opening}"{quote(option)}"\r\n\r\n'
            f"{value if isinstance(value, str) else json.dumps(value)}\r\n"
            for option, value in options.items()
        )
        filename = f"; filename*=UTF-8''{quote(name, safe='', errors='replace')}" if name else ""
        self._head = f'{head}{opening}"file"{filename}\r\n\r\n'.encode(errors="replace")
        self._tail = f"\r\n--{boundary}--\r\n".encode()
        self.headers = {
            "Content-Type": f"multipart/form-data; boundary={boundary}",
            "Content-Length": str(len(self._head) + self._size + len(self._tail)),
        }

    def chunks(self) -> Iterator[bytes]:
        yield self._head
        self._file.seek(self._start)
        left = self._size
        while left:
            try:
                chunk = self._file.read(min(left, CHUNK_BYTES))
            except OSError as error:
                raise Error("unreadable", f"The file cannot be read: {error}.") from error
            if not chunk:
                raise Error("unreadable", "The file shrank while it was being sent.")
            left -= len(chunk)
            yield chunk
        yield self._tail
