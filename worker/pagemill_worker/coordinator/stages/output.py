"""The `output` option: the result, written into the tenant's own prefix as well."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TypeVar
from urllib.parse import quote

from pagemill_core.errors import NoResult, OutputFailed, SourceLost, UrlNotAllowed
from pagemill_core.export_names import FIELDS_SUFFIX, SUFFIXES
from pagemill_core.exports import alto, hocr, json, plain_text
from pagemill_core.exports.chunks import packing
from pagemill_core.exports.job_page import JobPage
from pagemill_core.exports.markdown.blocks import figures_in
from pagemill_core.ledger.fleet.deployment import current_time
from pagemill_core.ledger.jobs import stages
from pagemill_core.ledger.jobs.job_reads import read_job
from pagemill_core.ledger.jobs.stages import StageClaim
from pagemill_core.ledger.pages.page_reads import StoredPage
from pagemill_core.ledger.tenants.accounts import require_grant
from pagemill_core.resources import JobStatus
from pagemill_core.results import pages_for, read_figures, read_pages, stored_pages
from pagemill_core.services import Services
from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.checked_reads import LONE_FAULT_RETRY_SECONDS, is_lone_fault, open_source
from pagemill_core.storage.errors import StorageRefused, StorageUnavailable
from pagemill_core.storage.field_objects import read_fields
from pagemill_core.storage.file_types import PDF
from pagemill_core.storage.s3_urls import S3Url
from pagemill_worker.cancellation import Cancellation, Cancelled
from pagemill_worker.coordinator.stages.output_notes import notes_for
from pagemill_worker.coordinator.stages.pdf_export import WrittenPdf
from pagemill_worker.coordinator.stages.result_files import write_file, write_result_files

Piece = TypeVar("Piece")

_WRITERS: dict[str, tuple[str, Callable[[Iterable[JobPage]], Iterator[bytes]]]] = {
    "txt": (plain_text.MEDIA_TYPE, plain_text.text_document),
    "chunks": (packing.MEDIA_TYPE, packing.chunks_document),
    "hocr": (hocr.MEDIA_TYPE, hocr.hocr_document),
    "alto": (alto.MEDIA_TYPE, alto.alto_document),
}


def write_output(
    services: Services,
    claim: StageClaim,
    status: JobStatus,
    pdf: WrittenPdf | None,
    cancellation: Cancellation,
) -> None:
    """Writes the figures, the exports, `STEM.json` and last `STEM.md`, which marks it whole."""
    assert claim.output
    stem = S3Url.parse(claim.output)
    database, target = services.database, services.storage.in_bucket(stem.bucket)
    with database.session() as session:
        stored = read_job(session, claim.job_row)
    job = stored.job
    reports = [pdf.report if pdf and each.format == "pdf" else each for each in job.exports]
    final = {
        "status": status,
        "finished_at": current_time(database),
        "eta_seconds": None,
        "exports": reports,
    }
    written = [each.format for each in reports if not each.error]
    ours = database, services.storage, claim.job_row, claim.pages_total

    def while_the_claim_holds(pieces: Iterable[Piece]) -> Iterator[Piece]:
        try:
            yield from pieces
        except StorageRefused as refused:
            raise StorageUnavailable(refused.reason) from refused  # Our bucket, not the tenant's.
        # These keys hold no fence, so a coordinator that was frozen must ask before it writes.
        if not stages.renew(database, [claim], services.settings.lease_seconds):
            raise Cancelled

    def export(name: str) -> tuple[str, Iterator[bytes]]:
        if name in _WRITERS:
            media_type, write = _WRITERS[name]
            return media_type, write(pages_for(name, *ours))
        if name == "pdf" and pdf:
            return PDF, pdf.chunks()
        assert claim.source
        return "application/octet-stream", open_source(services.storage, claim.source).chunks

    try:
        require_grant(
            database, claim.tenant_id, stem, write=True, own_bucket=services.settings.s3_bucket
        )
        for batch in stored_pages(database, claim.job_row, claim.pages_total):
            for page in batch:
                _copy_figures(services.storage, page, target, f"{stem.key}.figures/")
        for name in written:
            media_type, pieces = export(name)
            key = stem.key + SUFFIXES[name]
            write_file(target, key, media_type, while_the_claim_holds(pieces), cancellation)
        if stored.fields_key:
            fields = [read_fields(services.storage, stored.fields_key).model_dump_json().encode()]
            key = stem.key + FIELDS_SUFFIX
            write_file(target, key, json.MEDIA_TYPE, while_the_claim_holds(fields), cancellation)
        write_result_files(
            target,
            while_the_claim_holds(read_pages(*ours)),
            cancellation,
            markdown_key=f"{stem.key}.md",
            json_key=f"{stem.key}.json",
            # Several documents may share a folder, so each has its own for figures.
            link=figures_in(quote(stem.key.rpartition("/")[2]) + ".figures"),
            job=job.model_copy(update=final),
            notes=notes_for(status, claim.page_selection, written, claim.schema),
        )
    except (UrlNotAllowed, SourceLost) as refusal:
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
