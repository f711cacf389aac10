"""What went wrong with a job, in few lines however many pages it has."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence

from pagemill.client import Client
from pagemill.errors import Error, JobFailed
from pagemill.resources import Job, PageSummary


def faults_of(client: Client, job: Job) -> list[str]:
    """Empty unless the job has an error or pages that failed or were cancelled."""
    counts = job.page_counts
    by_code: dict[str, list[PageSummary]] = defaultdict(list)
    if counts.failed:
        for page in client.page_summaries(job, status="failed"):
            by_code[page.error.code if page.error else page.status].append(page)
    lines = [
        f"{named_pages([page.number for page in pages])}: {code}"
        + (f": {pages[0].error.detail}" if pages[0].error else "")
        for code, pages in by_code.items()
    ]
    is_explained = bool(lines) and (not job.error or job.error.code == "all_pages_failed")
    if job.status == "cancelled" or (
        job.is_final and job.status != "succeeded" and not is_explained
    ):
        lines.insert(0, str(JobFailed(job)))
    return lines


def named_pages(numbers: Sequence[int]) -> str:
    return f"page{'s' * (len(numbers) > 1)} {_ranges(numbers)}"


def _ranges(numbers: Iterable[int]) -> str:
    """In the form that `--pages` takes."""
    groups = itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    runs = ([number for _, number in group] for _, group in groups)
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def unreadable(error: OSError) -> Error:
    return Error("unreadable", f"It cannot be read: {error.strerror or error}.")


def is_about_every_request(error: Exception) -> bool:
    """Whether any other document would meet the same error, so that a bulk run had better stop."""
    codes = ("unauthorized", "invalid_option", "unreachable", "unavailable", "bad_response")
    return isinstance(error, Error) and error.code in codes and not error.detail.startswith("url:")
