"""The metadata on an output's `.md`, which tells a later batch whether the work is done."""

import hashlib
from collections.abc import Mapping, Sequence

from pagemill_core.export_names import export_names
from pagemill_core.resources import JobStatus

_STATUS, _PAGES, _EXPORTS = "pagemill-status", "pagemill-pages", "pagemill-exports"
_SCHEMA = "pagemill-schema"


def notes_for(
    status: JobStatus, page_selection: str | None, exports: Sequence[str], schema: str | None
) -> dict[str, str]:
    notes = {_PAGES: page_selection and _digest(page_selection), _EXPORTS: ",".join(exports)}
    notes[_SCHEMA] = schema and _digest(schema)
    return {_STATUS: status} | {name: note for name, note in notes.items() if note}


def is_converted(
    notes: Mapping[str, str], page_selection: str | None, exports: Sequence[str], schema: str | None
) -> bool:
    """Whether the output holds the whole document or the very pages, in every format wanted."""
    wanted = _digest(page_selection) if page_selection else None
    has_exports = set(exports) <= set(export_names(notes.get(_EXPORTS)))
    has_fields = schema is None or notes.get(_SCHEMA) == _digest(schema)
    is_whole = notes.get(_STATUS) != "partial" and notes.get(_PAGES) in (None, wanted)
    return is_whole and has_exports and has_fields


def _digest(option: str) -> str:
    """A selection or a schema may be longer than all the metadata that S3 allows."""
    return hashlib.sha256(option.encode()).hexdigest()[:32]
