"""How a client finds the stack that runs on this machine. Loads no server code."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from pagemill.locks import lock, try_lock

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
    if sys.platform == "win32":
        return None
    try:
        with (directory / NOTICE_FILE).open() as file:
            if try_lock(file, shared=True):
                return None
            fields = json.load(file)
    except OSError:
        return None
    return Notice(Address(fields["url"], fields["key"]), fields["temporary_for"])


@contextmanager
def posted(directory: Path, notice: Notice) -> Iterator[None]:
    path = directory / NOTICE_FILE
    draft = path.with_suffix(".new")
    draft.touch(mode=0o600)
    with draft.open("w") as file:
        lock(file)
        address = notice.address
        fields = {"url": address.url, "key": address.key, "temporary_for": notice.temporary_for}
        print(json.dumps(fields), file=file, flush=True)
        draft.replace(path)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)
