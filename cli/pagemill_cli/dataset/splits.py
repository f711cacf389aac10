"""What `--split` selects: `train`, `train[:10%]`, `train+test` or `all`."""

from collections.abc import Mapping, Sequence, Sized
from typing import Any

import datasets


def split_name(split: str) -> str:
    """`train[:10%]` is saved as `train`."""
    return split.partition("[")[0].partition("+")[0].strip()


def split_names(split: str) -> list[str]:
    return [split_name(part) for part in split.split("+")]


def select_split(rows: Any, members: Mapping[str, Sequence[int]], split: str) -> Any:
    """`members` has the numbers of each split's rows."""
    members = {"all": range(len(rows)), **members}
    for name in split_names(split):
        if name not in members:
            raise ValueError(f"it has no split {name!r}, only {', '.join([*members][1:])}")
    sizes = {name: len(numbers) for name, numbers in members.items()}
    spans = datasets.ReadInstruction.from_spec(split).to_absolute(sizes)
    chosen = [row for span in spans for row in members[span.splitname][span.from_ : span.to]]
    return rows.select(chosen, keep_in_memory=True)


def select_joined(rows: Any, splits: Mapping[str, Sized], split: str) -> Any:
    """For splits that follow each other in `rows`."""
    members, start = {}, 0
    for name, its in splits.items():
        members[str(name)], start = range(start, start + len(its)), start + len(its)
    return select_split(rows, members, split)
