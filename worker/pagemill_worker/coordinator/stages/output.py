"""The `output` option: the result, written into the tenant's own prefix as well."""

from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote

from pagemill_core.errors import NoResult, OutputFailed, UrlNotAllowed
from pagemill_core.exports.job_page import JobPage
from pagemill_core.exports.markdown.blocks import figures_in
from pagemill_core.ledger.fleet.deployment import current_time
from pagemill_core.ledger.jobs import stages
from pagemill_core.ledger.jobs.job_reads import read_job
from pagemill_core.ledger.jobs.stages import StageClaim
from pagemill_core.ledger.pages.page_reads import StoredPage
from pagemill_core.ledger.tenants.accounts import require_grant
from pagemill_core.resources import JobStatus
from pagemill_core.results import read_figures, read_pages, stored_pages
from pagemill_core.services import Services
from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.checked_reads import LONE_FAULT_RETRY_SECONDS, is_lone_fault
from pagemill_core.storage.errors import StorageRefused, StorageUnavailable
from pagemill_core.storage.s3_urls import S3Url
from pagemill_worker.cancellation import Cancellation, Cancelled
from pagemill_worker.coordinator.stages.output_notes import notes_for
from pagemill_worker.coordinator.stages.result_files import write_result_files


def write_output(
    services: Services, claim: StageClaim, status: JobStatus, cancellation: Cancellation
) -> None:
    """Writes `STEM.figures/`, `STEM.json` and, last, `STEM.md`, whose presence marks it whole."""
    assert claim.output
    stem = S3Url.parse(claim.output)
    database, target = services.database, services.storage.in_bucket(stem.bucket)
    with database.session() as session:
        job = read_job(session, claim.job_row).job
    final = {"status": status, "finished_at": current_time(database), "eta_seconds": None}

    def pages_while_the_claim_holds() -> Iterator[JobPage]:
        try:
            yield from read_pages(database, services.storage, claim.job_row, claim.pages_total)
        except StorageRefused as refused:
            raise StorageUnavailable(refused.reason) from refused  # Our bucket, not the tenant's.
        # These keys hold no fence, so a coordinator that was frozen must ask before it writes.
        if not stages.renew(database, [claim], services.settings.lease_seconds):
            raise Cancelled

    try:
        require_grant(
            database, claim.tenant_id, stem, write=True, own_bucket=services.settings.s3_bucket
        )
        for batch in stored_pages(database, claim.job_row, claim.pages_total):
            for page in batch:
                _copy_figures(services.storage, page, target, f"{stem.key}.figures/")
        write_result_files(
            target,
            pages_while_the_claim_holds(),
            cancellation,
            markdown_key=f"{stem.key}.md",
            json_key=f"{stem.key}.json",
            # Several documents may share a folder, so each has its own for figures.
            link=figures_in(quote(stem.key.rpartition("/")[2]) + ".figures"),
            job=job.model_copy(update=final),
            notes=notes_for(status, claim.page_selection),
        )
    except UrlNotAllowed as refusal:
        raise OutputFailed(f"{refusal.detail} The result can be read here.") from None
    except StorageRefused as refused:
        raise OutputFailed(
            f"Storage refused to take {stem}.md ({refused.reason}). The result can be read here; "
            "retry the job once the service's S3 credentials may write there."
        ) from None
    except StorageUnavailable as trouble:
        is_last_try = claim.failures >= len(LONE_FAULT_RETRY_SECONDS)
        if not (is_last_try and is_lone_fault(services.storage, trouble)):
            raise
        raise OutputFailed(
            f"Storage kept failing to take {stem}.md, though it works otherwise. "
            "The result can be read here; retry the job to write it again."
        ) from None


def _copy_figures(storage: Storage, page: StoredPage, target: Storage, folder: str) -> None:
    for name in page.figures:
        with suppress(NoResult):  # Lost for good, which the page's `retry_error` says.
            (image,) = read_figures(storage, page, [name])
            target.put(folder + name, image, "image/jpeg")
