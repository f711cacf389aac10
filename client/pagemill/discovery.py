"""How a client finds the stack that runs on this machine."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

NOTICE_FILE = Path("run", "address.json")


@dataclass(frozen=True, slots=True)
class Address:
    url: str
    key: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Notice:
    address: Address
    temporary_for: str | None
    """What a stack that was started for one call serves. None for `pagemill up`."""


def data_path(chosen: Path | None = None) -> Path:
    path = chosen or os.environ.get("PAGEMILL_DATA_DIR") or platformdirs.user_data_path("pagemill")
    return Path(path).expanduser().absolute()


def find_running_stack(data_dir: Path | None = None) -> Address | None:
    """Finds `pagemill up`. A stack started for one call is shared through `running_stack`."""
    notice = read_notice(data_path(data_dir))
    return notice.address if notice and notice.temporary_for is None else None


def read_notice(directory: Path) -> Notice | None:
    """A notice counts only while its author holds the lock on it, so none is ever stale."""
    with suppress(OSError, ImportError), (directory / NOTICE_FILE).open() as file:
        import fcntl  # A system that lacks it runs no stack.

        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            fields = json.load(file)
            return Notice(Address(fields["url"], fields["key"]), fields["temporary_for"])
    return None
