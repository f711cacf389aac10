"""The work of `pagemill convert`, and its closing report."""

import json
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from pagemill.client import Client
from pagemill.errors import Error
from pagemill.options import JobOptions
from pagemill.resources import Job
from pagemill_cli.bulk.faults import faults_of
from pagemill_cli.bulk.folder import OutputFolder, with_distinct_names
from pagemill_cli.bulk.formats import Formats
from pagemill_cli.bulk.inputs import Input, find_inputs
from pagemill_cli.bulk.run import Run
from pagemill_cli.bulk.tally import Tally
from pagemill_cli.bulk.warnings import unchecked_pages, warnings_of
from pagemill_cli.commands.job_views import print_markdown
from pagemill_cli.commands.output import count, duration, printable, say
from pagemill_cli.commands.progress import Progress
from pagemill_cli.commands.session import session
from pagemill_core.storage.file_types import is_named_like_a_document


@dataclass(frozen=True, slots=True)
class _Result:
    faults: list[str]
    markdown: str | None = None
    warnings: Sequence[str] = ()
    pages_unchecked: int = 0


class Conversion:
    def __init__(
        self,
        arguments: Sequence[str],
        output: Path | None,
        options: JobOptions,
        formats: Formats,
        *,
        quiet: bool,
    ) -> None:
        self._options, self._formats, self._is_quiet = options, formats, quiet
        self._folder = folder = OutputFolder(output, options, formats) if output else None
        if folder:
            found = folder.place(find_inputs(arguments, folder.holds))
        else:
            found = with_distinct_names(find_inputs(arguments), {})
        if not found:
            raise Error("not_found", f"There are no files in {', '.join(arguments)}.")
        if not folder and len(found) > 1 and formats.names not in (("md",), ("txt",), ("fields",)):
            raise Error("invalid_option", f"Several files as {formats.names[0]} need -o DIR.")
        self._found = found
        self._inputs: list[Input] = []
        self._warned: dict[str, Sequence[str]] = {}
        for one in found:
            if not (folder and folder.is_up_to_date(one)):
                self._inputs.append(one)
            elif warnings := folder.warnings_of(one):
                self._warned[one.name] = warnings
        self._up_to_date = len(found) - len(self._inputs)
        self._unprinted = deque(self._inputs)
        self._texts: dict[str, str | None] = {}
        self._failed: dict[str, list[str]] = {}
        self._skipped: dict[str, list[str]] = {}
        self._converted = self._pages_unchecked = 0

    @property
    def is_complete(self) -> bool:
        return not self._failed and bool(self._converted or self._up_to_date)

    def run(self, backend: str | None, server: str | None) -> None:
        if not self._inputs:
            self._list("Warned", self._warned)
            self._summarise(Tally(0))
            return
        options = self._options
        with session(
            options.get("model"), backend, server, options.get("extraction_model")
        ) as service:
            tally = Tally(len(self._inputs))
            progress = Progress(tally, "file", quiet=self._is_quiet)
            collect = partial(self._collect, service.client)
            deliver = partial(self._deliver, progress)
            run = Run(service.client, self._inputs, self._options, tally, collect, deliver)
            try:
                service.complete(run, progress)
            finally:
                if not self._is_quiet:
                    self._list("Skipped", self._skipped)
                self._list("Warned", self._warned)
                self._list("Failed", self._failed)
            self._summarise(tally)

    def _collect(self, client: Client, document: Input, job: Job) -> _Result:
        faults = faults_of(client, job)
        if job.page_counts.total is None:
            return _Result(faults)
        warnings = warnings_of(client, job)
        unchecked = 0 if self._is_quiet else len(unchecked_pages(client, job))
        if self._folder:
            self._folder.save(client, document, job, warnings)
        return _Result(
            faults, None if self._folder else self._text(client, document, job), warnings, unchecked
        )

    def _text(self, client: Client, document: Input, job: Job) -> str | None:
        (name,) = self._formats.names
        if name == "fields":
            if not (job.extraction and job.extraction.status == "succeeded"):
                return None
            line = {"filename": printable(document.label), **client.fields(job).model_dump()}
            return json.dumps(line, ensure_ascii=False) + "\n"
        with TemporaryDirectory() as folder:
            path = Path(folder, "result")
            client.download(job, path, format=name, max_chars=self._formats.max_chars)
            return path.read_bytes().decode()

    def _deliver(self, progress: Progress, document: Input, outcome: _Result | Error) -> None:
        if isinstance(outcome, Error):
            listed = self._skipped if _is_bystander(document, outcome) else self._failed
            listed[document.name] = [str(outcome)]
        elif outcome.faults:
            self._failed[document.name] = outcome.faults
        else:
            self._converted += 1
        if isinstance(outcome, _Result):
            self._pages_unchecked += outcome.pages_unchecked
            if outcome.warnings:
                self._warned[document.name] = outcome.warnings
        self._texts[document.name] = None if isinstance(outcome, Error) else outcome.markdown
        while self._unprinted and self._unprinted[0].name in self._texts:
            document = self._unprinted.popleft()
            if (markdown := self._texts.pop(document.name)) is not None:
                if len(self._inputs) > 1 and self._formats.names == ("md",):
                    label = printable(document.label).replace(">", "&gt;")
                    markdown = f"<!-- file {label} -->\n\n{markdown}"
                with progress.aside():
                    print_markdown(markdown)

    def _list(self, heading: str, reasons: Mapping[str, Sequence[str]]) -> None:
        if reasons:
            say(f"{heading}:")
        for document in self._found:
            for reason in reasons.get(document.name, ()):
                say(f"  {document.label}: {reason}")

    def _summarise(self, tally: Tally) -> None:
        if self._is_quiet:
            return
        read = f"{count(tally.pages_succeeded, 'page')} in {duration(tally.seconds)}"
        parts = {
            f"converted ({read})": self._converted,
            "up to date": self._up_to_date,
            "skipped": len(self._skipped),
            "failed": len(self._failed),
        }
        listed = [f"{count(number, 'file')} {what}" for what, number in parts.items() if number]
        if tally.pages_warned:
            listed.append(f"{count(tally.pages_warned, 'page')} with a warning")
        if self._pages_unchecked:
            listed.append(f"{count(self._pages_unchecked, 'page')} not checked")
        advice = " Run the same command again to retry only what failed." if self._failed else ""
        say(f"{', '.join(listed)}.{advice}")


def _is_bystander(document: Input, error: Error) -> bool:
    """A file that is named like a document and cannot be read is a failure instead."""
    return (
        error.code in ("unsupported_type", "empty_file")
        and not document.is_named
        and not is_named_like_a_document(document.label)
    )
