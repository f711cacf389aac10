"""A plain folder of documents as a dataset, with a row for every one.

The library's own loader would leave some out without a word: it keeps one kind of file, and takes
`train ticket.png` for the only member of a split.
"""

from pathlib import Path, PurePosixPath
from typing import Any

import datasets

from pagemill.bulk.inputs import DOCUMENT_SUFFIXES, find_inputs

_SPLIT_FOLDERS = frozenset({"train", "test", "validation", "valid", "val", "dev"})
_DATA_SUFFIXES = frozenset({".parquet", ".arrow", ".json", ".jsonl", ".csv"})


def documents_in(folder: Path) -> list[PurePosixPath]:
    """Empty for a folder that is a dataset already: one with a card, metadata or mostly tables."""
    card = folder / "README.md"
    if card.is_file() and card.read_bytes().startswith(b"---"):
        return []
    names = [PurePosixPath(found.name) for found in find_inputs([str(folder)])]
    documents = [name for name in names if name.suffix.lower() in DOCUMENT_SUFFIXES]
    tables = [name for name in names if name.suffix in _DATA_SUFFIXES]
    is_dataset = len(tables) > len(documents) or any(name.stem == "metadata" for name in tables)
    return [] if is_dataset else documents


def as_dataset(folder: Path, documents: list[PurePosixPath], split: str, split_name: str) -> Any:
    """Subfolders are splits only if every document is in one that is named like a split."""
    if all((_SPLIT_FOLDERS | {split_name}) & set(name.parent.parts) for name in documents):
        documents = [name for name in documents if split_name in name.parent.parts]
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
