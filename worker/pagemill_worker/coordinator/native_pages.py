"""Reading the pages that need no model, so that an Office file waits for no GPU."""

import socket
from collections.abc import Collection
from functools import partial

import structlog

from pagemill_core.errors import InternalError, PageError, StorageFailed, Unavailable
from pagemill_core.ledger.pages import leases, native_claims, transitions
from pagemill_core.ledger.pages.claims import PageClaim
from pagemill_core.ledger.pages.transitions import PageRecord
from pagemill_core.resources import Usage
from pagemill_core.services import Services
from pagemill_core.storage.checked_reads import is_lone_fault
from pagemill_core.storage.errors import StorageUnavailable
from pagemill_worker.cancellation import Cancellation
from pagemill_worker.coordinator.bulkhead import Bulkhead
from pagemill_worker.pipeline import read_page_without_model
from pagemill_worker.runtime import metrics, storing
from pagemill_worker.runtime.leases import Leases
from pagemill_worker.runtime.lifetime import despite_outages
from pagemill_worker.runtime.local_documents import LocalDocuments
from pagemill_worker.runtime.setbacks import show_outage
from pagemill_worker.runtime.unrecorded_objects import discard_unrecorded

log = structlog.get_logger()

THREADS = 2
OUTAGE_SECONDS = 1


def native_bulkhead(services: Services, documents: LocalDocuments) -> Bulkhead[PageClaim]:
    def claim(held: Collection[PageClaim]) -> PageClaim | None:
        return native_claims.claim_native_page(
            services.database,
            worker=socket.gethostname(),
            lease_seconds=services.settings.lease_seconds,
            busy_tenants=[each.tenant_id for each in held],
        )

    work = partial(_settle, services, documents)
    return Bulkhead(THREADS, Leases(services, leases.renew), claim, work)


def _settle(
    services: Services, documents: LocalDocuments, claim: PageClaim, _: Cancellation
) -> None:
    database = services.database
    with structlog.contextvars.bound_contextvars(job=claim.job_id, page=claim.number):
        try:
            _read_and_store(services, documents, claim)
            return
        except PageError as failure:
            error = failure
        except (Unavailable, OSError) as outage:
            if not (
                isinstance(outage, StorageUnavailable) and is_lone_fault(services.storage, outage)
            ):
                show_outage(database, claim.job_row, outage)
                back_off = partial(transitions.back_off, reason="handed_back", delay=OUTAGE_SECONDS)
                despite_outages(back_off, database, claim, attempts=claim.attempts, usage=Usage())
                return
            error = StorageFailed("Storage failed to take this page's text. Retry the job.")
        except Exception:
            log.exception("reading a page failed unexpectedly")
            error = InternalError("Pagemill itself failed on this page. Its log has the cause.")
        log.warning("page failed", code=error.code)
        record = PageRecord(attempts=claim.attempts, error=error)
        despite_outages(transitions.finish, database, claim, record)


def _read_and_store(services: Services, documents: LocalDocuments, claim: PageClaim) -> None:
    with documents.open_page(claim, claim.job_row) as document:
        outcome = read_page_without_model(documents.decoder, document, claim.number, claim.options)
    if outcome is None:
        despite_outages(native_claims.leave_to_the_model, services.database, claim)
        return
    page = storing.from_outcome(claim, outcome, Usage(), None)
    for new in page.objects:
        services.storage.put(*new)
    if not (ended := despite_outages(transitions.finish, services.database, claim, page.record)):
        discard_unrecorded(services, [new.key for new in page.objects])
    elif ended == "job":
        metrics.JOBS.labels("succeeded").inc()
