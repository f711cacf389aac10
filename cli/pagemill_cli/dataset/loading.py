"""From the command's IN to its rows.

The library finds the files and reads those that have types of their own. Tables in text are read
here, unless the dataset's card says how to read them.
"""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

import datasets
from datasets.data_files import DataFilesDict, get_data_patterns
from huggingface_hub.utils.tqdm import disable_progress_bars

from pagemill.errors import Error
from pagemill_cli.dataset import metadata, text_tables
from pagemill_cli.dataset.document_folder import DocumentFolder
from pagemill_cli.dataset.saving import CARD, is_saved_to_disk
from pagemill_cli.dataset.splits import select_joined, split_name, split_names
from pagemill_cli.dataset.text_tables import TEXT_FORMATS

_FORMATS = {".parquet": "parquet", ".arrow": "arrow", **TEXT_FORMATS}

FilesBySplit = Mapping[str, Sequence[str]]


def hide_progress_bars() -> None:
    datasets.disable_progress_bars()
    disable_progress_bars()


def load(
    place: str, config: str | None, split: str, image_column: str, say: Callable[[str], None]
) -> Any:
    """From the Hub, a data file, a folder of documents or data files, or `save_to_disk`'s."""
    path = Path(place)
    try:
        if not path.exists():
            return _from_repository(place, config, split, image_column)
        if _has_card(path) and not is_saved_to_disk(path):
            return _from_folder(path, config, split, image_column)
        if config not in (None, "default"):
            raise ValueError(f"it has no card, and so no configuration {config!r}")
        if path.is_file():
            return _from_file(path, split, image_column)
        if is_saved_to_disk(path):
            return _from_saved(place, split)
        if (folder := DocumentFolder(path, _FORMATS)).is_plain:
            return folder.as_dataset(split, image_column, say)
        return _from_data_files(path, split, image_column)
    except Exception as error:  # The library has no base class for its many ways to fail.
        raise Error("unreadable", f"The dataset {place} cannot be loaded: {error}") from error


def _has_card(path: Path) -> bool:
    card = path / CARD
    return card.is_file() and card.read_bytes().startswith(b"---")


def _from_file(path: Path, split: str, image_column: str) -> Any:
    if not (kind := _FORMATS.get(path.suffix.lower())):
        raise ValueError(f"a single file must be one of {', '.join(_FORMATS)}")
    if kind in TEXT_FORMATS.values():
        rows = text_tables.as_dataset(text_tables.read_records(path, kind, image_column))
        return select_joined(rows, {split_name(split): rows}, split)
    return datasets.load_dataset(kind, data_files={split_name(split): str(path)}, split=split)


def _from_saved(place: str, split: str) -> Any:
    saved = datasets.load_from_disk(place)
    splits = saved if isinstance(saved, datasets.DatasetDict) else {split_name(split): saved}
    names = [*splits] if split == "all" else split_names(split)
    if missing := [name for name in names if name not in splits]:
        raise ValueError(f"it has no split {missing[0]!r}, only {', '.join(splits)}")
    rows = datasets.concatenate_datasets([splits[name] for name in dict.fromkeys(names)])
    return select_joined(rows, {name: splits[name] for name in names}, split)


def _from_data_files(folder: Path, split: str, image_column: str) -> Any:
    """The library, left to find the tables itself, would pass over `more.CSV`."""
    base = folder.resolve().as_posix()
    splits = DataFilesDict.from_patterns(get_data_patterns(base), base_path=base)
    tables = {name: [*filter(_format_of, files)] for name, files in splits.items()}
    kinds = {_format_of(file) for files in tables.values() for file in files}
    for kind in TEXT_FORMATS.values():
        if kinds == {kind}:
            return _from_tables(tables, kind, split, image_column)
    return _from_folder(folder, None, split, image_column)


def _from_folder(path: Path, config: str | None, split: str, image_column: str) -> Any:
    # In full, or a folder called `json` would be taken for a format's name. And afresh, because
    # the library's cache does not notice that a folder's files have changed.
    place = str(path.resolve())
    return _from_repository(place, config, split, image_column, download_mode="force_redownload")


def _from_repository(
    place: str, config: str | None, split: str, image_column: str, download_mode: str | None = None
) -> Any:
    # Or the types that the Hub's viewer has guessed would pass for those of the card.
    datasets.config.USE_PARQUET_EXPORT = False
    builder = datasets.load_dataset_builder(place, config, download_mode=download_mode)
    if (rows := _from_text(builder, split, image_column)) is not None:
        rows.info.config_name = builder.config.name
        return rows
    builder.download_and_prepare(download_mode=download_mode)
    return builder.as_dataset(split=split)


def _from_text(builder: Any, split: str, image_column: str) -> Any:
    """None for a dataset that the library should read."""
    files = builder.config.data_files
    if not files or _card_says_how_to_read(builder):
        return None
    if builder.name in TEXT_FORMATS.values():
        return _from_tables(files, builder.name, split, image_column)
    names = [PurePath(file) for its in files.values() for file in its]
    may_have_metadata = any(metadata.is_metadata(name) or name.suffix == ".zip" for name in names)
    if builder.name in ("imagefolder", "pdffolder") and may_have_metadata:
        return _from_metadata(files, split, image_column)
    return None


def _card_says_how_to_read(builder: Any) -> bool:
    defaults = type(builder.config)()
    free = ("name", "version", "data_dir", "data_files", "description", "sep", "delimiter")
    return builder.info.features is not None or any(
        value != getattr(defaults, name)
        for name, value in vars(builder.config).items()
        if name not in free and hasattr(defaults, name)
    )


def _format_of(file: str) -> str | None:
    """Of `a.csv`, and of `a.csv.gz`."""
    suffixes = PurePath(file.lower()).suffixes[-2:]
    return next(filter(None, map(_FORMATS.get, reversed(suffixes))), None)


def _from_tables(files: FilesBySplit, kind: str, split: str, image_column: str) -> Any:
    """Reads every split, so that a column has the same type in all of them."""
    records = {
        name: [
            record
            for path in _fetch(tables)
            for record in text_tables.read_records(path, kind, image_column)
        ]
        for name, tables in files.items()
    }
    rows = text_tables.as_dataset([record for its in records.values() for record in its])
    return select_joined(rows, records, split)


def _from_metadata(files: FilesBySplit, split: str, image_column: str) -> Any:
    entries = {
        name: [*metadata.read_entries(filter(metadata.is_metadata, _fetch(its)))]
        for name, its in files.items()
    }
    if not any(entries.values()):
        return None
    rows = metadata.as_dataset([entry for its in entries.values() for entry in its], image_column)
    return select_joined(rows, entries, split)


def _fetch(files: Sequence[str]) -> list[Path]:
    """Downloads those of the Hub, into one folder as they lie there, and unpacks archives."""
    manager = datasets.DownloadManager(download_config=datasets.DownloadConfig(force_extract=True))
    return [*map(Path, manager.iter_files(manager.download_and_extract([*files])))]
