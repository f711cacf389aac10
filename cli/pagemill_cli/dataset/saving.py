"""Writing the result as Parquet files and a card, which `load_dataset` reads as they lie."""

import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from pagemill.errors import Error
from pagemill_cli.dataset.card import Part, updated_card

CARD = "README.md"
SHARD_BYTES = 500_000_000


def is_saved_to_disk(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("state.json", "dataset_dict.json"))


def prepare(folder: Path, part: Part) -> None:
    """Fails before the work rather than after it."""
    if is_saved_to_disk(folder):
        raise Error("unwritable", f"{folder} is in `save_to_disk`'s format. Choose another OUT.")
    try:
        (folder / part.folder).mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder / part.folder).close()
    except OSError as error:
        raise _unwritable(folder, error) from None


def save(folder: Path, part: Part, tables: Iterator[Any], facts: dict[str, Any]) -> None:
    """Replaces this split's files, once all the new ones are written, and no others."""
    card = folder / CARD
    try:
        with tempfile.TemporaryDirectory(prefix=".drafts-", dir=folder) as name:
            drafts = [*_write_shards(Path(name), tables)]
            stale = set(part.shards_in(folder))
            for number, draft in enumerate(drafts):
                shard = f"{part.split}-{number:05}-of-{len(drafts):05}.parquet"
                stale.discard(draft.replace(folder / part.folder / shard))
            for path in stale:
                path.unlink()
        existing = card.read_text("utf-8") if card.exists() else ""
        files = [f"data/{path.name}" for path in folder.glob("data/*")]
        card.write_text(updated_card(existing, part, facts, folder, files), "utf-8")
    except OSError as error:
        raise _unwritable(folder, error) from None


def _write_shards(folder: Path, tables: Iterator[Any]) -> Iterator[Path]:
    for number, first in enumerate(tables):
        path, size = folder / str(number), 0
        with pq.ParquetWriter(path, first.schema) as writer:
            for table in itertools.chain([first], tables):
                writer.write_table(table)
                if (size := size + table.nbytes) >= SHARD_BYTES:
                    break
        yield path


def _unwritable(folder: Path, error: OSError) -> Error:
    return Error("unwritable", f"{folder} cannot be written to: {error.strerror or error}.")
