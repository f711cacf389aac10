"""The folder of results, and its journal of what each was made from."""

import hashlib
import itertools
import json
import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from pagemill.client import Client
from pagemill.downloads import replacing
from pagemill.errors import ApiError, Error
from pagemill.options import JobOptions
from pagemill.resources import Job
from pagemill_cli.bulk.formats import FILE_SUFFIXES, Formats
from pagemill_cli.bulk.inputs import Input
from pagemill_cli.bulk.resuming import shaping_the_text

JOURNAL = ".pagemill.jsonl"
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
    formats: Sequence[str] = ("md",)
    """Of this run and of earlier ones."""


class OutputFolder:
    def __init__(self, path: Path, options: JobOptions, formats: Formats) -> None:
        self._path, self._options, self._formats = path.resolve(), options, formats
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
        if path == self._path or not path.is_relative_to(self._path):
            return path == self._path
        name = _folded(path.relative_to(self._path).as_posix())
        return any(
            (entry := self._entries.get(name.removesuffix(suffix)))
            and suffix in _suffixes(entry.formats)
            for suffix in filter(name.endswith, _suffixes(FILE_SUFFIXES))
        )

    def place(self, inputs: Sequence[Input]) -> list[Input]:
        """Renames an input whose output is another's, or would replace one of the inputs."""
        paths = (one.location.resolve() for one in inputs if isinstance(one.location, Path))
        within = [str(x.relative_to(self._path)) for x in paths if x.is_relative_to(self._path)]
        return with_distinct_names(inputs, self._entries, self._formats.names, within)

    def is_up_to_date(self, document: Input) -> bool:
        entry = self._entries.get(_folded(document.name))
        return (
            entry is not None
            and entry.made_from == self._recipe(document)
            and document.version is not None
            and self._options.get("cache") is not False
            and all(self._file(document, name).is_file() for name in self._formats.names)
        )

    def warnings_of(self, document: Input) -> Sequence[str]:
        """Of one that is up to date."""
        return self._entries[_folded(document.name)].warnings

    def save(self, client: Client, document: Input, job: Job, warnings: Sequence[str]) -> None:
        """The markdown goes after its figures, and the journal's line after the markdown."""
        stem, earlier = self._path / document.name, self._entries.get(_folded(document.name))
        failed = {export.format for export in job.exports if export.error}
        if not job.page_counts.succeeded:
            failed.add("pdf")
        if job.extraction and job.extraction.status != "succeeded":
            failed.add("fields")
        names = [name for name in self._formats.names if name not in failed]
        target = self._path
        try:
            for name in names:
                target = self._file(document, name)
                if name == "md" and self._options.get("figures"):
                    markdown = client.markdown(job)
                    markdown = _FIGURE_LINK.sub(partial(_save_figure, client, job, stem), markdown)
                    with replacing(target) as file:
                        file.write(markdown.encode())
                else:
                    limit = self._formats.max_chars_for(name)
                    client.download(job, target, format=name, max_chars=limit)
            recipe = self._recipe(document) if job.status == "succeeded" and not failed else None
            made = sorted({*names, *(earlier.formats if earlier else ())})
            entry = _Entry(document.name, document.origin, document.version, recipe, warnings, made)
            with (self._path / JOURNAL).open("a") as journal:
                journal.write(f"\n{json.dumps(asdict(entry))}")
        except OSError as error:
            raise Error(
                "unwritable",
                f"{target} cannot be written: {error.strerror}.",
            ) from None

    def _file(self, document: Input, format: str) -> Path:
        return self._path / f"{document.name}{FILE_SUFFIXES[format]}"

    def _recipe(self, document: Input) -> str:
        made_from: list[object] = [
            document.origin,
            document.version,
            shaping_the_text(self._options),
        ]
        made_from += [asdict(self._formats)] * (self._formats != Formats())
        return hashlib.sha256(json.dumps(made_from, sort_keys=True).encode()).hexdigest()[:32]


def with_distinct_names(
    inputs: Sequence[Input],
    earlier: dict[str, _Entry],
    formats: Iterable[str] = ("md",),
    in_use: Iterable[str] = (),
) -> list[Input]:
    """Distinct also where file names ignore case, and from the folders that the others need."""
    origins = {document.origin for document in inputs}
    last_names = {entry.origin: entry.name for entry in earlier.values()}
    taken = {_folded(str(up)) for one in inputs for up in PurePosixPath(one.name).parents}
    taken.update(map(_folded, in_use))
    suffixes = _suffixes(formats)

    def is_free(name: str, document: Input) -> bool:
        if any(name + suffix in taken for suffix in suffixes):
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
        taken.update(_folded(name) + suffix for suffix in suffixes)
        placed.append(replace(document, name=name))
    return placed


def _suffixes(formats: Iterable[str]) -> list[str]:
    return [".figures", *(FILE_SUFFIXES[name] for name in formats if name in FILE_SUFFIXES)]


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
