"""The formats that `pagemill convert` writes."""

import re
from dataclasses import dataclass
from typing import cast

from pagemill.downloads import Format
from pagemill_core.export_names import FIELDS_SUFFIX, NEED_PLACES, SUFFIXES

FILE_SUFFIXES = {"md": ".md", "json": ".json", **SUFFIXES, "fields": FIELDS_SUFFIX}
_OTHER_NAMES = {"markdown": "md", "text": "txt"}


@dataclass(frozen=True, slots=True)
class Formats:
    names: tuple[Format, ...] = ("md",)
    max_chars: int | None = None
    """Of a chunk."""

    @property
    def exports(self) -> str:
        """Those that a job must be asked for."""
        return ",".join(name for name in self.names if name in NEED_PLACES)

    def max_chars_for(self, name: Format) -> int | None:
        return self.max_chars if name == "chunks" else None


def parse_formats(typed: str) -> tuple[Format, ...]:
    """Raises ValueError."""
    names = {_OTHER_NAMES.get(each, each) for each in re.findall(r"[^,;.\s]+", typed.lower())}
    if not names or names - FILE_SUFFIXES.keys():
        raise ValueError(f"{typed!r} is not among {', '.join(FILE_SUFFIXES)}.")
    return tuple(cast(Format, name) for name in FILE_SUFFIXES if name in names)
