"""A folder's `metadata.csv` or `metadata.jsonl`, whose rows name the folder's documents."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import datasets

from pagemill_cli.dataset import text_tables
from pagemill_cli.dataset.text_tables import TEXT_FORMATS, Record

_FILE_COLUMN = re.compile(r"(?:(?P<name>.+)_)?file_name(?P<plural>s?)")


@dataclass(frozen=True, slots=True)
class Entry:
    table: Path
    record: Record

    def files(self) -> list[Path]:
        columns = filter(_FILE_COLUMN.fullmatch, self.record)
        return [file for column in columns for file in self.files_in(column)]

    def files_in(self, column: str) -> list[Path]:
        cell = self.record.get(column)
        names = cell if isinstance(cell, list) else [cell]
        return [self._locate(str(name)) for name in names if name]

    def _locate(self, name: str) -> Path:
        """The file is published with its row, so a name may not lead out of the folder."""
        relative = posixpath.normpath(name.strip().replace("\\", "/"))
        if "://" in name or "::" in name or relative.split("/")[0] in ("", ".."):
            raise ValueError(f"{self.table.name} names a file outside its folder: {name}")
        return self.table.parent / relative


def is_metadata(file: PurePath) -> bool:
    return file.stem.lower() == "metadata" and file.suffix.lower() in TEXT_FORMATS


def read_entries(tables: Iterable[Path]) -> Iterator[Entry]:
    for table in tables:
        suffix = table.suffix.lower()
        records = text_tables.read_records(table, TEXT_FORMATS[suffix], "file_name")
        if any(_FILE_COLUMN.fullmatch(column) for record in records for column in record):
            yield from (Entry(table, record) for record in records)
        # Many a folder has a `metadata.json` about something else.
        elif suffix != ".json":
            raise ValueError(
                f"{table.name} has no rows with a file_name. If another column names the "
                "documents, give that file as IN, with --image-column."
            )


def as_dataset(entries: list[Entry], image_column: str) -> Any:
    """`file_name` adds the column `image`, `back_file_name` adds `back`, and plurals add lists."""
    rows = text_tables.as_dataset([entry.record for entry in entries])
    # The library calls the column `pdf` in a folder of PDFs, so either name may be asked for.
    plain = "pdf" if image_column == "pdf" else "image"
    for column in filter(None, map(_FILE_COLUMN.fullmatch, rows.column_names)):
        name = column["name"] or plain + column["plural"]
        if name in rows.column_names:
            raise ValueError(f"its metadata has a column {name!r}, which {column[0]} would replace")
        lists = [[*map(str, entry.files_in(column[0]))] for entry in entries]
        kind = document_feature([path for paths in lists for path in paths])
        cells = lists if column["plural"] else [paths[0] if paths else None for paths in lists]
        rows = rows.add_column(name, cells, new_fingerprint="metadata")
        rows = rows.cast_column(name, datasets.List(kind) if column["plural"] else kind)
    return rows


def document_feature(paths: list[str]) -> Any:
    pdfs = sum(path.lower().endswith(".pdf") for path in paths)
    return datasets.Pdf() if pdfs == len(paths) else datasets.Image(decode=not pdfs)
