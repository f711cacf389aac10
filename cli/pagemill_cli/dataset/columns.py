"""The columns that a run adds, and the dataset's rows with them."""

import json
from collections.abc import Iterator
from typing import Any

import datasets
import pyarrow as pa
from datasets.table import embed_table_storage

from pagemill.errors import Error

INFO_COLUMN = "inference_info"
# Also the size of a Parquet row group, which the Hub's viewer wants small for images.
BATCH_ROWS = 100


class Columns:
    def __init__(self, dataset: Any, name: str, *, image_column: str, overwrite: bool) -> None:
        self.name, self._dataset = name, dataset
        self.texts: list[str | None] = [None] * len(dataset)
        self.errors, self.warnings, self.checks = (self.texts.copy() for _ in range(3))
        self._added = {
            name: self.texts,
            f"{name}_error": self.errors,
            f"{name}_warnings": self.warnings,
            f"{name}_checked_by": self.checks,
        }
        if not name or self._added.keys() & {image_column, INFO_COLUMN}:
            raise Error("invalid_option", f"The output column cannot be called {name!r}.")
        clashes = [taken for taken in self._added if taken in dataset.column_names]
        if clashes and not overwrite:
            raise Error(
                "column_clash",
                f"The dataset already has a column {clashes[0]!r}. "
                "Choose another with --output-column, or replace it with --overwrite.",
            )

    def tables(self, info: dict[str, Any]) -> Iterator[Any]:
        """The rows in batches, with their local files inside them, so that they stand alone."""
        added = (*self._added, INFO_COLUMN)
        kept = {name: kind for name, kind in self._dataset.features.items() if name not in added}
        features = kept | dict.fromkeys(added, datasets.Value("string"))
        schema = datasets.Features(features).arrow_schema
        rows = self._dataset.with_format("arrow")
        for start in range(0, len(rows), BATCH_ROWS):
            span = slice(start, start + BATCH_ROWS)
            batch = rows[span]
            has_info = INFO_COLUMN in batch.column_names
            histories = batch[INFO_COLUMN].to_pylist() if has_info else [None] * len(batch)
            infos = [_appended(history, info) for history in histories]
            cells = (column[span] for column in self._added.values())
            arrays = [*(batch[name] for name in kept), *cells, infos]
            yield _embedded(pa.table(dict(zip(schema.names, arrays, strict=True)), schema))


def _appended(history: Any, info: dict[str, Any]) -> str:
    """A JSON list with an entry for each run. What another tool left there is kept."""
    try:
        earlier = json.loads(history) if isinstance(history, str) else history
    except ValueError:
        earlier = history
    entries = earlier if isinstance(earlier, list) else [earlier] if earlier else []
    return json.dumps([*entries, info], ensure_ascii=False, default=str)


def _embedded(table: Any) -> Any:
    try:
        return embed_table_storage(table, remote_files=False)
    except OSError:
        # A row whose file is missing keeps its path, and must not cost the others their images.
        if len(table) == 1:
            return table
        return pa.concat_tables(_embedded(table.slice(row, 1)) for row in range(len(table)))
