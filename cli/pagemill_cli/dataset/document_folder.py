"""A plain folder of documents as a dataset, with a row for every one.

The library's own loader would leave some out without a word: it keeps one kind of file, and takes
`train ticket.png` for the only member of a split.
"""

from collections.abc import Callable, Container, Sequence
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

import datasets

from pagemill_cli.bulk.inputs import find_inputs
from pagemill_cli.dataset import metadata
from pagemill_cli.dataset.splits import select_split, split_names

# A table or a text among them describes the dataset.
DOCUMENT_SUFFIXES = frozenset(
    ".pdf .png .jpg .jpeg .tif .tiff .jp2 .j2k .jpx .webp .heic .heif .avif .bmp .gif".split()  # noqa: SIM905
)
_SPLIT_OF_FOLDER = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}


class DocumentFolder:
    def __init__(self, folder: Path, table_suffixes: Container[str]) -> None:
        self._folder = folder.absolute()
        names = [PurePosixPath(found.name) for found in find_inputs([str(folder)])]
        self._documents = [name for name in names if name.suffix.lower() in DOCUMENT_SUFFIXES]
        self._tables = [name for name in names if name.suffix.lower() in table_suffixes]
        self._metadata = [*filter(metadata.is_metadata, self._tables)] if self._documents else []

    @property
    def is_plain(self) -> bool:
        """False for a folder whose rows are in tables of its own."""
        has_tables = len(self._tables) > len(self._documents) or any(map(_is_shard, self._tables))
        return bool(self._metadata) or (bool(self._documents) and not has_tables)

    def as_dataset(self, split: str, image_column: str, say: Callable[[str], None]) -> Any:
        entries = [*metadata.read_entries(self._folder / name for name in self._metadata)]
        if not entries:
            return select_split(self._plain_rows(), _members(self._documents, split), split)
        rows = metadata.as_dataset(entries, image_column)
        named = [[file.relative_to(self._folder) for file in entry.files()] for entry in entries]
        if left_out := sorted(set(self._documents).difference(*named)):
            say(f"The metadata leaves out {len(left_out):,} of the documents, first {left_out[0]}.")
        places = [
            files[0] if files else entry.table.relative_to(self._folder)
            for files, entry in zip(named, entries, strict=True)
        ]
        return select_split(rows, _members(places, split), split)

    def _plain_rows(self) -> Any:
        paths = [str(self._folder / name) for name in self._documents]
        names = [*map(str, self._documents)]
        rows = datasets.Dataset.from_dict({"image": paths, "file_name": names})
        return rows.cast_column("image", metadata.document_feature(paths))


def _is_shard(table: PurePath) -> bool:
    is_at_the_top = table.parent.parts in ((), ("data",))
    return table.suffix in (".parquet", ".arrow") and (is_at_the_top or table.stem == "metadata")


def _members(documents: Sequence[PurePath], split: str) -> dict[str, list[int]]:
    """What is in no split's folder is for `train`, as is everything if `train` has no folder."""
    wanted = [name for name in split_names(split) if name != "all"]
    splits = _SPLIT_OF_FOLDER | {name: name for name in wanted}
    found = [next(filter(None, map(splits.get, name.parent.parts)), None) for name in documents]
    members = {
        name: [row for row, its in enumerate(found) if (its or "train") == name] for name in wanted
    }
    return members if "train" in found else members | {"train": [*range(len(found))]}
