"""A dataset's rows as documents."""

import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import datasets
import huggingface_hub.constants
import pyarrow as pa
from datasets.utils.file_utils import xopen

from pagemill.errors import Error
from pagemill.uploads import Source, is_url

_PLAIN_TYPES = (pa.binary(), pa.large_binary(), pa.string(), pa.large_string())


def refuse_files_of_this_machine(dataset: Any) -> None:
    """A stranger's dataset may name any path as an image, and that file would be published."""
    caches = (datasets.config.HF_DATASETS_CACHE, huggingface_hub.constants.HF_HUB_CACHE)
    downloads = [Path(cache).resolve() for cache in caches]
    chunks = (chunk for column in dataset.data.columns for chunk in column.chunks)
    for path in itertools.chain.from_iterable(map(_paths_in, chunks)):
        # The last step of a path into an archive is the archive.
        outermost = path.rpartition("::")[2]
        if not path or is_url(outermost) or outermost.startswith("hf://"):
            continue
        if "://" in outermost or not any(map(Path(outermost).resolve().is_relative_to, downloads)):
            raise Error("unreadable", f"The dataset names a file that is not its own: {path}")


def _paths_in(cells: Any) -> Iterator[str]:
    if _is_file(cells.type):
        without_bytes = cells.field("bytes").is_null()
        yield from cells.field("path").filter(without_bytes).drop_null().to_pylist()
    elif pa.types.is_struct(cells.type):
        for field in cells.flatten():
            yield from _paths_in(field)
    elif isinstance(cells, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        yield from _paths_in(cells.values)


def _is_file(kind: Any) -> bool:
    return pa.types.is_struct(kind) and {"bytes", "path"} <= {field.name for field in kind}


@dataclass(frozen=True, slots=True)
class Row:
    index: int
    images: "ImageColumn"

    @property
    def name(self) -> str:
        return f"row {self.index}"

    def source(self) -> Source:
        return self.images.read(self.index)


class ImageColumn:
    """Sends each image's own bytes, undecoded. `folder` anchors paths; the Hub's have none."""

    def __init__(self, dataset: Any, name: str, folder: Path | None) -> None:
        if name not in dataset.column_names:
            raise Error(
                "invalid_option",
                f"There is no column {name!r}. Give --image-column one of: "
                f"{', '.join(dataset.column_names)}.",
            )
        kind = dataset.features.arrow_schema.field(name).type
        if not _is_file(kind) and kind not in _PLAIN_TYPES:
            raise Error(
                "invalid_option",
                f"The column {name!r} holds {dataset.features[name]}. It must hold one image or "
                "PDF in each row, or its bytes, path or URL.",
            )
        self._cells = dataset.select_columns(name).with_format("arrow")
        self._folder = folder

    def rows(self) -> Iterator[Row]:
        return (Row(index, self) for index in range(len(self._cells)))

    def read(self, index: int) -> Source:
        match self._cells[index].column(0)[0].as_py():
            case bytes(content) | {"bytes": bytes(content)}:
                return content
            case str(place) | {"path": str(place)} if is_url(place.strip()):
                return place.strip()
            case {"path": str(place)}:
                # A file that the library has found or downloaded, perhaps within an archive.
                with xopen(place, "rb") as file:
                    return bytes(file.read())
            case str(place) if place.strip() and self._folder:
                # As typed into a table, perhaps on Windows, unless a file has that very name.
                typed = self._folder / place.strip().replace("\\", "/")
                return exact if os.path.lexists(exact := self._folder / place) else typed
        raise Error("no_image", "The row holds no image.")
