"""The metadata on an output's `.md`, which tells a later batch whether the work is done."""

import hashlib
from collections.abc import Mapping, Sequence

from pagemill_core.export_names import export_names
from pagemill_core.resources import JobStatus

_STATUS, _PAGES, _EXPORTS = "pagemill-status", "pagemill-pages", "pagemill-exports"


def notes_for(
    status: JobStatus, page_selection: str | None, exports: Sequence[str]
) -> dict[str, str]:
    notes = {_PAGES: page_selection and _digest(page_selection), _EXPORTS: ",".join(exports)}
    return {_STATUS: status} | {name: note for name, note in notes.items() if note}


def is_converted(
    notes: Mapping[str, str], page_selection: str | None, exports: Sequence[str]
) -> bool:
    """Whether the output holds the whole document or the very pages, in every format wanted."""
    wanted = _digest(page_selection) if page_selection else None
    has_exports = set(exports) <= set(export_names(notes.get(_EXPORTS)))
    return notes.get(_STATUS) != "partial" and notes.get(_PAGES) in (None, wanted) and has_exports


def _digest(page_selection: str) -> str:
    """A selection may be longer than all the metadata that S3 allows."""
    return hashlib.sha256(page_selection.encode()).hexdigest()[:32]
