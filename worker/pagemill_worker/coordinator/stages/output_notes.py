"""The metadata on an output's `.md`, which tells a later batch whether the work is done."""

import hashlib
from collections.abc import Mapping

from pagemill_core.resources import JobStatus

_STATUS, _PAGES = "pagemill-status", "pagemill-pages"


def notes_for(status: JobStatus, page_selection: str | None) -> dict[str, str]:
    selection = {_PAGES: _digest(page_selection)} if page_selection else {}
    return {_STATUS: status, **selection}


def is_converted(notes: Mapping[str, str], page_selection: str | None) -> bool:
    """Whether the output holds the whole document, or the very pages that are wanted."""
    wanted = _digest(page_selection) if page_selection else None
    return notes.get(_STATUS) != "partial" and notes.get(_PAGES) in (None, wanted)


def _digest(page_selection: str) -> str:
    """A selection may be longer than all the metadata that S3 allows."""
    return hashlib.sha256(page_selection.encode()).hexdigest()[:32]
