"""The work of the commands on jobs and batches."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import typer

from pagemill.as_typed import trimmed
from pagemill.batches import Batches
from pagemill.client import Client
from pagemill.errors import Error, JobFailed
from pagemill.options import JobOptions, RetryOptions
from pagemill.resources import Batch, Job, Work
from pagemill.uploads import is_url, reference_to
from pagemill_cli.bulk.faults import faults_of, is_about_every_request, named_pages
from pagemill_cli.bulk.folder import with_distinct_names
from pagemill_cli.bulk.inputs import Input
from pagemill_cli.bulk.tally import BatchTally, Tally
from pagemill_cli.bulk.warnings import unchecked_pages, warnings_of
from pagemill_cli.commands.job_views import print_details, print_json, print_list, print_markdown
from pagemill_cli.commands.output import say
from pagemill_cli.commands.progress import Progress

MOST_INPUTS_SHOWN = 20


class JobActions:
    """Goes on after one of several ids or files is refused, and then exits with 1."""

    def __init__(self, as_json: bool) -> None:
        self._client, self._as_json = Client(), as_json
        self._has_failed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        self._client.close()
        if self._has_failed and kind is None:
            raise typer.Exit(1)

    def submit(
        self, prefixes: Sequence[str], documents: Sequence[Input], options: JobOptions
    ) -> None:
        accepted: list[Work] = []

        def note(work: Work) -> None:
            accepted.append(work)
            if not self._as_json:
                typer.echo(work.id)

        try:
            for prefix in prefixes:
                with self._reporting(prefix):
                    note(self._client.batches.submit(prefix, **options))
            has_output = bool(options.get("output"))
            for document in with_distinct_names(documents, {}) if has_output else documents:
                # The service would name a web address by its last step, and two may share that.
                is_web = is_url(document.location) and not document.label.startswith("s3://")
                is_named = not reference_to(document.location) or (has_output and is_web)
                named: JobOptions = {**options, "filename": document.name if is_named else None}
                with self._reporting(document.label):
                    note(self._client.submit(document.source(), **named))
        finally:
            if self._as_json:
                print_json(accepted)

    def show(self, id: str, *, wait: bool) -> None:
        work = self._wait(id) if wait else self._read(id)
        self._has_failed = wait and work.status != "succeeded"
        if self._as_json:
            print_json(work)
        elif isinstance(work, Job):
            unchecked = unchecked_pages(self._client, work)
            sections = {
                "Failed": faults_of(self._client, work),
                "Warned": warnings_of(self._client, work),
                "Unchecked": [named_pages(unchecked)] if unchecked else [],
            }
            print_details(work, sections)
        else:
            print_details(work, {"Skipped": self._skipped(work), "Warned": [*self._warned(work)]})

    def _skipped(self, batch: Batch) -> list[str]:
        skipped = itertools.islice(self._client.batches.skipped(batch), MOST_INPUTS_SHOWN)
        lines = [f"{one.name}: {one.code}: {one.detail}" for one in skipped]
        if batch.skipped > len(lines):
            lines.append(f"{batch.skipped - len(lines):,} more")
        return lines

    def _warned(self, batch: Batch) -> Iterator[str]:
        jobs = [*self._client.jobs(batch=batch.id, warned=True, limit=MOST_INPUTS_SHOWN + 1)]
        for job in jobs[:MOST_INPUTS_SHOWN]:
            for warning in warnings_of(self._client, job):
                yield f"{job.filename or job.id}: {warning}"
        if len(jobs) > MOST_INPUTS_SHOWN:
            yield f"More are listed by: pagemill jobs --batch {batch.id} --warned"

    def print_result(self, id: str) -> None:
        job = self._wait(self._client.job(id).id)
        assert isinstance(job, Job)
        if job.page_counts.total is None:
            raise JobFailed(job)
        if self._as_json:
            print_json(job.model_copy(update={"pages": self._client.pages(job)}))
        else:
            print_markdown(self._client.markdown(job))
        for warning in warnings_of(self._client, job):
            say(warning)
        for fault in faults_of(self._client, job):
            self._has_failed = True
            say(fault)
        if job.retry_error:
            say(job.retry_error.detail)

    def print_fields(self, id: str) -> None:
        work = self._wait(id)
        self._has_failed = work.status != "succeeded"
        if isinstance(work, Job):
            print_json(self._client.fields(work))
            for line in (*warnings_of(self._client, work), *faults_of(self._client, work)):
                say(line)
            return
        with TemporaryDirectory() as folder:
            self._client.batches.download_fields(work, path := Path(folder, "fields.jsonl"))
            with path.open(encoding="utf-8", newline="\n") as lines:
                for line in lines:
                    print_markdown(line)

    def cancel(self, ids: Sequence[str]) -> None:
        self._change(ids, lambda id: self._methods_for(id).cancel(id))

    def retry(self, ids: Sequence[str], options: RetryOptions) -> None:
        self._change(ids, lambda id: self._methods_for(id).retry(id, **options))

    def delete(self, ids: Sequence[str]) -> None:
        deleted = []
        for id in ids:
            with self._reporting(id):
                self._methods_for(id).delete(id)
                deleted.append({"id": id})
                say(f"Deleted {id}.")
        if self._as_json:
            print_json(deleted)

    def _change(self, ids: Sequence[str], change: Callable[[str], Work]) -> None:
        changed = []
        for id in ids:
            with self._reporting(id):
                changed.append(change(id))
        if changed or self._as_json:
            print_list(changed, as_json=self._as_json)

    def _methods_for(self, id: str) -> Client | Batches:
        return self._client.batches if _is_batch(id) else self._client

    def _read(self, id: str, wait: float = 0) -> Job | Batch:
        return (self._client.batches.get if _is_batch(id) else self._client.job)(id, wait=wait)

    def _wait(self, id: str) -> Job | Batch:
        tally, work = (BatchTally if _is_batch(id) else Tally)(1), self._read(id)
        progress = Progress(tally, "file", quiet=False)
        tally.begin(work)
        with progress:
            while not work.is_final:
                work = self._read(id, wait=1)
                tally.update(work)
                progress.refresh()
        return work

    @contextmanager
    def _reporting(self, subject: str) -> Iterator[None]:
        try:
            yield
        except (Error, OSError) as error:
            if isinstance(error, BrokenPipeError) or is_about_every_request(error):
                raise
            self._has_failed = True
            say(f"{subject}: {error}")


def _is_batch(id: str) -> bool:
    return trimmed(id).startswith("batch_")
