"""Joining a job's pages into its result, which must be readable before the job says it is done."""

from pagemill_core.errors import AllPagesFailed, OutputFailed, PagemillError
from pagemill_core.ledger import stages
from pagemill_core.ledger.job_reads import list_pages
from pagemill_core.ledger.schema.jobs import FEW_PAGES
from pagemill_core.ledger.stages import StageClaim
from pagemill_core.object_keys import result_key, result_pages_key
from pagemill_core.resources import JobStatus
from pagemill_core.results import read_pages
from pagemill_core.services import Services
from pagemill_worker.coordinator.output import write_output
from pagemill_worker.coordinator.result_files import write_result_files
from pagemill_worker.inference.cancellation import Cancellation
from pagemill_worker.runtime import metrics
from pagemill_worker.runtime.leftovers import discard_unrecorded
from pagemill_worker.runtime.lifetime import despite_outages


def assemble(services: Services, claim: StageClaim, cancellation: Cancellation) -> None:
    status, error = _verdict(services, claim)
    # First, or each try at an output that is down would leave another copy of the result behind.
    if claim.output and error is None:
        try:
            write_output(services, claim, status, cancellation)
        except OutputFailed as failure:
            status, error = "failed", failure
    key = None
    if claim.pages_total > FEW_PAGES:
        key = result_key(claim.job_id, claim.fence)
        write_result_files(
            services.storage,
            read_pages(services.database, services.storage, claim.job_row, claim.pages_total),
            cancellation,
            markdown_key=key,
            json_key=result_pages_key(key),
        )
    if not conclude(services, claim, status, error, key) and key:
        discard_unrecorded(services, [key, result_pages_key(key)])


def conclude(
    services: Services,
    claim: StageClaim,
    status: JobStatus,
    error: PagemillError | None,
    key: str | None = None,
) -> bool:
    is_concluded = despite_outages(
        lambda: stages.conclude(
            services.database,
            claim,
            status,
            error=error,
            result_key=key,
            retention_days=services.settings.retention_days,
        )
    )
    metrics.JOBS.labels(status).inc(is_concluded)
    return is_concluded


def _verdict(services: Services, claim: StageClaim) -> tuple[JobStatus, PagemillError | None]:
    if claim.pages_succeeded:
        return ("succeeded" if claim.pages_succeeded == claim.pages_total else "partial"), None
    detail = "No page could be read."
    for page in list_pages(services.database, claim.job_row, after=0, limit=1, status="failed"):
        if reason := page.summary.error:
            detail += f" Page {page.summary.number} failed with {reason.code}: {reason.detail}"
    return "failed", AllPagesFailed(detail)
