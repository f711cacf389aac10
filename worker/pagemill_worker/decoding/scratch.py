"""Files that are made from a document, and last as long as they are open."""

import fcntl
import tempfile
from pathlib import Path
from typing import IO


def scratch_file(beside: Path) -> IO[bytes]:
    """In the node's cache of documents, whose sweep takes it if its process is killed."""
    file = tempfile.NamedTemporaryFile(dir=beside.parent, suffix=".part")  # noqa: SIM115
    fcntl.flock(file, fcntl.LOCK_SH)
    return file
