"""What went wrong with a job, in few lines however many pages it has."""

from collections import defaultdict
from collections.abc import Sequence

from pagemill.client import Client
from pagemill.errors import Error, JobFailed
from pagemill.resources import Job, PageSummary
from pagemill_core.page_ranges import as_selection


def faults_of(client: Client, job: Job) -> list[str]:
    """Empty unless the job has an error, a page that did not succeed, or an export that failed."""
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
    return lines + [f"{x.format}: {x.error.code}: {x.error.detail}" for x in job.exports if x.error]


def named_pages(numbers: Sequence[int]) -> str:
    return f"page{'s' * (len(numbers) > 1)} {as_selection(numbers)}"


def unreadable(error: OSError) -> Error:
    return Error("unreadable", f"It cannot be read: {error.strerror or error}.")


def is_about_every_request(error: Exception) -> bool:
    """Whether any other document would meet the same error, so that a bulk run had better stop."""
    codes = ("unauthorized", "invalid_option", "unreachable", "unavailable", "bad_response")
    return isinstance(error, Error) and error.code in codes and not error.detail.startswith("url:")
