"""Which of a job's pages call for a person, and which nothing could check."""

from collections import defaultdict
from collections.abc import Iterable

from pagemill.client import Client
from pagemill.resources import Job, PageFindings, PageSummary
from pagemill_cli.bulk.faults import named_pages

MOST_FIELDS = 20

_WEAKEST_FIRST = (None, "sample", "full", "text_layer")


def warnings_of(client: Client, job: Job) -> list[str]:
    changes = [f"{x.format}: {y.code}: {y.detail}" for x in job.exports for y in x.findings]
    if job.extraction and job.extraction.warned:
        findings = client.fields(job).findings
        changes += [f"field {x.pointer}: {x.code}: {x.detail}" for x in findings[:MOST_FIELDS]]
        changes += [f"{len(findings):,} findings on fields in all"] * (len(findings) > MOST_FIELDS)
    return warning_lines(client.warned_pages(job) if job.page_counts.warned else ()) + changes


def warning_lines(pages: Iterable[PageFindings]) -> list[str]:
    """One for each kind of warning, with its pages."""
    numbers: dict[str, list[int]] = defaultdict(list)
    for page in pages:
        for code in page.warnings:
            found = [f"{code}: {one.detail}" for one in page.findings if one.code == code]
            for warning in dict.fromkeys(found or [code]):
                numbers[warning].append(page.number)
    return [f"{named_pages(its)}: {warning}" for warning, its in numbers.items()]


def unchecked_pages(client: Client, job: Job) -> list[int]:
    """Those without a warning too, which would otherwise pass for right."""
    pages = client.page_summaries(job, status="succeeded") if job.page_counts.succeeded else ()
    return [page.number for page in _written(pages) if not (page.checked_by or page.warnings)]


def weakest_check(pages: Iterable[PageSummary]) -> str | None:
    checks = {page.checked_by for page in _written(pages)}
    return next((check for check in _WEAKEST_FIRST if check in checks), None)


def _written(pages: Iterable[PageSummary]) -> Iterable[PageSummary]:
    return (page for page in pages if page.method not in ("blank", "native"))
