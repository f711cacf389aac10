"""Why a job gave no whole document, for protocols that have no place for a failed page."""

from pagemill_core.errors import ConversionFailed
from pagemill_core.ledger.jobs.job_reads import StoredJob
from pagemill_core.ledger.pages.page_reads import list_pages
from pagemill_core.postgres.database import Database
from pagemill_core.resources import Job, PageSummary, Reason

_MOST_PAGES_NAMED = 20


def job_failure(database: Database, stored: StoredJob) -> ConversionFailed:
    job = stored.job
    if job.status == "cancelled":
        return ConversionFailed(f"{job.id} was cancelled. Send the request again.")
    if failed := list_pages(
        database, stored.row, after=0, limit=_MOST_PAGES_NAMED, status="failed"
    ):
        return page_failure(job, [page.summary for page in failed])
    if job.error:
        return ConversionFailed(f"{job.id} failed with {_cause(job.error)}")
    return changed_meanwhile(job)


def page_failure(job: Job, failed: list[PageSummary]) -> ConversionFailed:
    first, *others = failed
    assert first.error
    detail = f"Page {first.number} (counting from 1) of {job.id} failed with {_cause(first.error)}"
    if others:
        unnamed = job.page_counts.failed - len(failed)
        detail += f" Also failed: {', '.join(str(page.number) for page in others)}"
        detail += f" and {unnamed:,} more." if unnamed > 0 else "."
    return ConversionFailed(f"{detail} GET /v1/jobs/{job.id}/markdown has what was read.")


def changed_meanwhile(job: Job) -> ConversionFailed:
    return ConversionFailed(f"{job.id} was retried or deleted meanwhile. Send the request again.")


def _cause(reason: Reason) -> str:
    return f"{reason.code}: {reason.detail.removesuffix('.')}."
