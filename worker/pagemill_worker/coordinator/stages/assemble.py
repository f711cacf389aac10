"""Joining a job's pages into its result, which must be readable before the job says it is done."""

from collections.abc import Mapping

from pagemill_core.errors import (
    AllPagesFailed,
    ExtractionFailed,
    OutputFailed,
    PagemillError,
    SourceLost,
)
from pagemill_core.export_names import export_names
from pagemill_core.healing import are_fields_lost
from pagemill_core.ledger.jobs import extractions, stages
from pagemill_core.ledger.jobs.stages import StageClaim
from pagemill_core.ledger.pages.page_reads import list_pages
from pagemill_core.resources import Export, JobStatus
from pagemill_core.results import PageLost, read_pages
from pagemill_core.services import Services
from pagemill_core.storage.checked_reads import Checksum
from pagemill_core.storage.file_types import PDF
from pagemill_core.storage.object_keys import result_key, result_pages_key, result_pdf_key
from pagemill_worker.cancellation import Cancellation
from pagemill_worker.coordinator.stages.output import write_output
from pagemill_worker.coordinator.stages.pdf_export import PdfExporter, WrittenPdf
from pagemill_worker.coordinator.stages.repair import repair
from pagemill_worker.coordinator.stages.result_files import write_file, write_result_files
from pagemill_worker.runtime import metrics
from pagemill_worker.runtime.lifetime import despite_outages
from pagemill_worker.runtime.unrecorded_objects import discard_unrecorded


def assemble(
    services: Services, exporter: PdfExporter, claim: StageClaim, cancellation: Cancellation
) -> None:
    # Only healing needs a look at every object. Any other job meets lost text as it is written.
    if claim.healing_from and not repair(services, claim, cancellation):
        return
    if (
        claim.schema
        and claim.pages_succeeded
        and _hand_over_for_fields(services, claim, cancellation)
    ):
        return

    def finish() -> None:
        if "pdf" in export_names(claim.exports) and claim.pages_succeeded:
            with exporter.written(claim, cancellation) as pdf:
                _write_and_conclude(services, claim, pdf, cancellation)
        else:
            _write_and_conclude(services, claim, None, cancellation)

    try:
        finish()
    except PageLost:
        if repair(services, claim, cancellation):
            finish()


def _hand_over_for_fields(
    services: Services, claim: StageClaim, cancellation: Cancellation
) -> bool:
    """False if the extraction has ended already. A healing makes again only what is lost."""
    state = extractions.extraction_state(services.database, claim.job_row)
    is_lost = are_fields_lost(services.storage, state.fields_key)
    if not is_lost and (state.is_current or claim.healing_from):
        return False
    if repair(services, claim, cancellation):
        despite_outages(extractions.hand_over, services.database, claim, is_lost=is_lost)
    return True


def _write_and_conclude(
    services: Services, claim: StageClaim, pdf: WrittenPdf | None, cancellation: Cancellation
) -> None:
    status, error = _verdict(services, claim)
    # An output that was delivered is the tenant's, and may hold more than a healed job does.
    is_read = status in ("succeeded", "partial")
    is_owed = claim.output and is_read and claim.healing_from in (None, "failed")
    # First, or each try at an output that is down would leave another copy of the result behind.
    if is_owed:
        try:
            write_output(services, claim, status, pdf, cancellation)
        except OutputFailed as failure:
            status, error = "failed", failure
    # One page is as quick to serve as a copy of it, and the copy would cost a tenth of the job.
    if claim.pages_total == 1 and not pdf:
        conclude(services, claim, status, error)
        return
    key = result_key(claim.job_id, claim.fence)
    pages = read_pages(services.database, services.storage, claim.job_row, claim.pages_total)
    checksums = write_result_files(
        services.storage, pages, cancellation, markdown_key=key, json_key=result_pages_key(key)
    )
    if pdf and pdf.path:
        pdf_key = result_pdf_key(key)
        checksums[pdf_key] = write_file(services.storage, pdf_key, PDF, pdf.chunks(), cancellation)
    if not conclude(services, claim, status, error, key, checksums, pdf.report if pdf else None):
        discard_unrecorded(services, list(checksums))


def conclude(
    services: Services,
    claim: StageClaim,
    status: JobStatus,
    error: PagemillError | None,
    key: str | None = None,
    checksums: Mapping[str, Checksum] | None = None,
    pdf_export: Export | None = None,
) -> bool:
    is_concluded = despite_outages(
        stages.conclude,
        services.database,
        claim,
        status,
        error=error,
        result_key=key,
        checksums=checksums,
        pdf_export=pdf_export,
        retention_days=services.settings.retention_days,
    )
    metrics.JOBS.labels(status).inc(is_concluded)
    return is_concluded


def _verdict(services: Services, claim: StageClaim) -> tuple[JobStatus, PagemillError | None]:
    if claim.healing_from == "cancelled":
        return "cancelled", None
    if claim.schema and claim.pages_succeeded:
        error = extractions.extraction_state(services.database, claim.job_row).extraction_error
        if error and error["code"] == extractions.CANCELLED.code:
            return "cancelled", None
        if error:
            detail = f"The pages can be read, but no fields were extracted. {error['detail']}"
            return "failed", ExtractionFailed(detail)
    if claim.pages_succeeded:
        return ("succeeded" if claim.pages_succeeded == claim.pages_total else "partial"), None
    detail = "No page could be read."
    for page in list_pages(services.database, claim.job_row, after=0, limit=1, status="failed"):
        if reason := page.summary.error:
            if reason.code == SourceLost.code:
                return "failed", SourceLost(reason.detail)
            detail += f" Page {page.summary.number} failed with {reason.code}: {reason.detail}"
    return "failed", AllPagesFailed(detail)
