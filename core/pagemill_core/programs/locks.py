"""Locks on open files. The kernel frees one when the last process that shares the file ends.

A lock library would hide the descriptor, which has to be handed down to child processes.
"""

import sys
from typing import IO, Any

if sys.platform != "win32":
    import fcntl


def try_lock(file: IO[Any], *, shared: bool = False) -> bool:
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def lock(file: IO[Any]) -> None:
    fcntl.flock(file, fcntl.LOCK_EX)
