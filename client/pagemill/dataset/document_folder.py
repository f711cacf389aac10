"""A plain folder of documents as a dataset, with a row for every one.

The library's own loader would leave some out without a word: it keeps one kind of file, and takes
`train ticket.png` for the only member of a split.
"""

from collections.abc import Container
from pathlib import Path, PurePosixPath
from typing import Any

import datasets

from pagemill.bulk.inputs import DOCUMENT_SUFFIXES, find_inputs

_SPLIT_OF_FOLDER = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}


def documents_in(folder: Path, table_suffixes: Container[str]) -> list[PurePosixPath]:
    """Empty for a folder that is a dataset already: with a card, metadata or its own tables."""
    card = folder / "README.md"
    if card.is_file() and card.read_bytes().startswith(b"---"):
        return []
    names = [PurePosixPath(found.name) for found in find_inputs([str(folder)])]
    documents = [name for name in names if name.suffix.lower() in DOCUMENT_SUFFIXES]
    tables = [name for name in names if name.suffix in table_suffixes]
    return [] if len(tables) > len(documents) or any(map(_makes_a_dataset, tables)) else documents


def _makes_a_dataset(table: PurePosixPath) -> bool:
    is_shard = table.suffix in (".parquet", ".arrow") and table.parent.parts in ((), ("data",))
    return is_shard or table.stem == "metadata"


def _of_split(documents: list[PurePosixPath], wanted: str) -> list[PurePosixPath]:
    """What is in no split's folder is for `train`, as is everything if `train` has no folder."""
    splits = _SPLIT_OF_FOLDER | {wanted: wanted}
    found = [next(filter(None, map(splits.get, name.parent.parts)), None) for name in documents]
    if wanted == "all" or (wanted == "train" and "train" not in found):
        return documents
    return [name for name, its in zip(documents, found, strict=True) if (its or "train") == wanted]


def as_dataset(folder: Path, documents: list[PurePosixPath], split: str, split_name: str) -> Any:
    documents = _of_split(documents, split_name)
    spans = datasets.ReadInstruction.from_spec(split).to_absolute({split_name: len(documents)})
    chosen = [name for span in spans for name in documents[span.from_ : span.to]]
    rows = datasets.Dataset.from_dict(
        {
            "image": [str(folder.absolute() / name) for name in chosen],
            "file_name": [str(name) for name in chosen],
        },
        datasets.Features(image=datasets.Value("string"), file_name=datasets.Value("string")),
    )
    pdfs = sum(name.suffix.lower() == ".pdf" for name in chosen)
    kind = datasets.Pdf() if pdfs == len(chosen) else datasets.Image(decode=not pdfs)
    return rows.cast_column("image", kind)
