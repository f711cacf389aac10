"""One profile's reading of all the documents."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pagemill.client import Client
from pagemill.errors import Error
from pagemill.options import JobOptions
from pagemill.resources import Job, Page
from pagemill_cli.bulk.inputs import Input
from pagemill_cli.bulk.run import Run
from pagemill_cli.bulk.tally import Tally
from pagemill_cli.commands.progress import Progress
from pagemill_cli.commands.session import Session


@dataclass(slots=True)
class Trial:
    model: str
    jobs: dict[str, Job] = field(default_factory=dict)
    """By the input's label, as the next two are."""
    pages: dict[str, list[Page]] = field(default_factory=dict)
    unread: dict[str, str] = field(default_factory=dict)
    """Why each gave no page."""

    def figures(self) -> dict[str, Any]:
        pages, jobs = [x for own in self.pages.values() for x in own], self.jobs.values()
        read = sum(page.status == "succeeded" for page in pages)
        seconds = sum(job.usage.inference_seconds for job in jobs)
        elapsed = _busy_seconds([*jobs])
        return {
            "model": self.model,
            "pages": len(pages),
            "failed": len(pages) - read,
            "warned": sum(bool(page.warnings) for page in pages),
            "read_again": sum(page.attempts > 1 for page in pages),
            "unopened_files": len(self.unread),
            "seconds": round(elapsed, 2),
            "pages_per_second": round(read / elapsed, 2) if elapsed else None,
            "model_seconds_per_page": round(seconds / len(pages), 2) if pages else None,
            "prompt_tokens": sum(job.usage.prompt_tokens for job in jobs),
            "completion_tokens": sum(job.usage.completion_tokens for job in jobs),
        }


def run_trial(
    service: Session, model: str, inputs: Sequence[Input], options: JobOptions, *, quiet: bool
) -> Trial:
    """No page comes from the cache or from a fallback model, so each figure is the profile's."""
    trial, tally = Trial(model), Tally(len(inputs))

    def deliver(document: Input, outcome: tuple[Job, list[Page]] | Error) -> None:
        if isinstance(outcome, Error):
            trial.unread[document.label] = str(outcome)
            return
        job, trial.pages[document.label] = outcome
        trial.jobs[document.label] = job
        if job.page_counts.total is None:
            trial.unread[document.label] = job.error.detail if job.error else job.status

    own: JobOptions = {**options, "model": model, "cache": False, "fallback_model": "none"}
    run = Run(service.client, inputs, own, tally, partial(_collect, service.client), deliver)
    service.complete(run, Progress(tally, "file", quiet=quiet))
    return trial


def _collect(client: Client, _: Input, job: Job) -> tuple[Job, list[Page]]:
    pages = client.pages(job) if job.page_counts.total else []
    return job, [page.model_copy(update={"blocks": []}) for page in pages]


def _busy_seconds(jobs: Sequence[Job]) -> float:
    """From the first page's start, so that a wait for a worker or for its model does not count."""
    starts = [job.started_at for job in jobs if job.started_at]
    ends = [job.finished_at for job in jobs if job.finished_at]
    return (max(ends) - min(starts)).total_seconds() if starts and ends else 0
