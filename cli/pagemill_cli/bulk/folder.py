"""The folder of markdown files, and its journal of what each was made from."""

import hashlib
import itertools
import json
import os
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from pagemill.client import Client
from pagemill.downloads import replacing
from pagemill.errors import ApiError, Error
from pagemill.options import JobOptions
from pagemill.resources import Job
from pagemill_cli.bulk.inputs import Input
from pagemill_cli.bulk.resuming import shaping_the_text

JOURNAL = ".pagemill.jsonl"
SUFFIXES = (".md", ".figures")
# Of the usual 255, which leaves room for a number and a suffix.
LONGEST_NAME_BYTES = 235
_FIGURE_LINK = re.compile(r"\]\(figures/(\w[\w.-]*)\)")


@dataclass(frozen=True, slots=True)
class _Entry:
    name: str
    origin: str
    version: str | None
    made_from: str | None
    """The document's version and the options. None if pages are missing."""
    warnings: Sequence[str] = ()


class OutputFolder:
    def __init__(self, path: Path, options: JobOptions) -> None:
        self._path, self._options = path.resolve(), options
        self._entries: dict[str, _Entry] = {}
        try:
            self._path.mkdir(parents=True, exist_ok=True)
            with (self._path / JOURNAL).open("a+", errors="replace") as journal:
                journal.seek(0)
                for line in journal:
                    # A line may have been cut off by a crash.
                    with suppress(ValueError, TypeError):
                        entry = _Entry(**json.loads(line))
                        self._entries[_folded(entry.name)] = entry
        except OSError as error:
            raise Error("unwritable", f"{path} cannot be written to: {error.strerror}.") from None

    def holds(self, path: Path) -> bool:
        """Whether it is this folder or a result in it, and so no input."""
        if path.suffix in SUFFIXES and path.is_relative_to(self._path):
            name = path.relative_to(self._path).as_posix().removesuffix(path.suffix)
            return _folded(name) in self._entries
        return path == self._path

    def place(self, inputs: Sequence[Input]) -> list[Input]:
        """Renames an input whose output is another's, in this run or from an earlier one."""
        return with_distinct_names(inputs, self._entries)

    def is_up_to_date(self, document: Input) -> bool:
        entry = self._entries.get(_folded(document.name))
        return (
            entry is not None
            and entry.made_from == self._recipe(document)
            and document.version is not None
            and self._options.get("cache") is not False
            and (self._path / f"{document.name}.md").is_file()
        )

    def warnings_of(self, document: Input) -> Sequence[str]:
        """Of one that is up to date."""
        return self._entries[_folded(document.name)].warnings

    def save(self, client: Client, document: Input, job: Job, warnings: Sequence[str]) -> None:
        """The markdown goes after its figures, and the journal's line after the markdown."""
        stem = self._path / document.name
        try:
            if self._options.get("figures"):
                markdown = client.markdown(job)
                markdown = _FIGURE_LINK.sub(lambda m: _save_figure(client, job, stem, m), markdown)
                with replacing(Path(f"{stem}.md")) as file:
                    file.write(markdown.encode())
            else:
                client.download(job, f"{stem}.md")
            recipe = self._recipe(document) if job.status == "succeeded" else None
            entry = _Entry(document.name, document.origin, document.version, recipe, warnings)
            with (self._path / JOURNAL).open("a") as journal:
                journal.write(f"\n{json.dumps(asdict(entry))}")
        except OSError as error:
            raise Error("unwritable", f"{stem}.md cannot be written: {error.strerror}.") from None

    def _recipe(self, document: Input) -> str:
        made_from = [document.origin, document.version, shaping_the_text(self._options)]
        return hashlib.sha256(json.dumps(made_from, sort_keys=True).encode()).hexdigest()[:32]


def with_distinct_names(inputs: Sequence[Input], earlier: dict[str, _Entry]) -> list[Input]:
    """Distinct also where file names ignore case, and from the folders that the others need."""
    origins = {document.origin for document in inputs}
    last_names = {entry.origin: entry.name for entry in earlier.values()}
    taken = {_folded(str(up)) for one in inputs for up in PurePosixPath(one.name).parents}

    def is_free(name: str, document: Input) -> bool:
        if any(name + suffix in taken for suffix in SUFFIXES):
            return False
        owner = earlier.get(name)
        return owner is None or owner.origin == document.origin or has_moved(owner, document)

    def has_moved(owner: _Entry, document: Input) -> bool:
        """Another file of that name must not replace a result whose own file is gone."""
        is_gone = not (owner.origin in origins or os.path.lexists(owner.origin))
        is_same = document.version is not None and owner.version == document.version
        return Path(owner.origin).is_absolute() and is_gone and is_same

    placed = []
    for document in inputs:
        stem = "/".join(map(_shortened, document.name.split("/")))
        before = last_names.get(document.origin, "")
        head, _, suffix = before.rpartition("~")
        favourite = [before] if head == stem and suffix.isdecimal() else []
        numbered = (f"{stem}~{number}" for number in itertools.count(2))
        names = itertools.chain(favourite, [stem], numbered)
        name = next(name for name in names if is_free(_folded(name), document))
        taken.add(f"{_folded(name)}.md")
        placed.append(replace(document, name=name))
    return placed


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _shortened(step: str) -> str:
    while len(os.fsencode(step)) > LONGEST_NAME_BYTES:
        step = step[: min(len(step) - 1, LONGEST_NAME_BYTES)]
    return step


def _save_figure(client: Client, job: Job, stem: Path, link: re.Match[str]) -> str:
    try:
        image = client.figure(job, link[1])
    except ApiError as error:
        if error.code != "not_found":
            raise
        return link[0]  # The document's own text looks like such a link.
    with replacing(Path(f"{stem}.figures", link[1])) as file:
        file.write(image)
    return f"]({quote(os.fsencode(stem.name))}.figures/{link[1]})"
