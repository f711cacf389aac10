"""The option `exports`."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator

SUFFIXES = {
    "pdf": ".pdf",
    "hocr": ".hocr",
    "alto": ".alto.xml",
    "txt": ".txt",
    "chunks": ".chunks.json",
    "source": ".source",
}
"""Of each export's file under `output`."""
FIELDS_SUFFIX, BATCH_FIELDS_SUFFIX = ".fields.json", ".fields.jsonl"
NEED_PLACES = frozenset({"pdf", "hocr", "alto"})
"""The others can be had of any job, and are named only to be written to `output`."""


def export_names(exports: str | None) -> list[str]:
    return exports.split(",") if exports else []


def _plain(typed: Any) -> Any:
    if isinstance(typed, list) and all(isinstance(each, str) for each in typed):
        typed = ",".join(typed)
    if not isinstance(typed, str):
        return typed
    names = {"txt" if name == "text" else name for name in re.findall(r"[^,;\s]+", typed.lower())}
    if unknown := sorted(names - {*SUFFIXES, "md", "markdown", "json", "none"}):
        raise ValueError(f"there is no {unknown[0][:40]!r}. Choose from: {', '.join(SUFFIXES)}")
    return ",".join(name for name in SUFFIXES if name in names) or None


Exports = Annotated[str | None, BeforeValidator(_plain)]
