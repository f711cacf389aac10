"""Runs one claimed stage of a job, and decides what its failure means."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

import structlog

from pagemill_core.broker.messages import stage_queue
from pagemill_core.errors import (
    EmptyFile,
    FetchFailed,
    InternalError,
    PagemillError,
    StorageFailed,
    Unavailable,
    UnsupportedType,
)
from pagemill_core.ledger.batches.batch_steps import skip_job
from pagemill_core.ledger.jobs import stages
from pagemill_core.ledger.jobs.deletion import purge_job
from pagemill_core.ledger.jobs.stages import Stage, StageClaim
from pagemill_core.ledger.jobs.waiting_for import record_setback
from pagemill_core.ledger.pages.winding_down import wind_down
from pagemill_core.resources import Reason
from pagemill_core.services import Services
from pagemill_core.storage.checked_reads import LONE_FAULT_RETRY_SECONDS, is_lone_fault
from pagemill_core.storage.errors import DiskFull, ObjectMissing, StorageUnavailable
from pagemill_core.tracing import span
from pagemill_worker.cancellation import Cancellation, Cancelled
from pagemill_worker.coordinator.bulkhead import Bulkhead, at_limit
from pagemill_worker.coordinator.downloads import FetchInterrupted
from pagemill_worker.coordinator.stages.assemble import assemble, conclude
from pagemill_worker.coordinator.stages.fetch import DownloadWasted, fetch
from pagemill_worker.coordinator.stages.pdf_export import PdfExporter
from pagemill_worker.coordinator.stages.split import split
from pagemill_worker.runtime import metrics
from pagemill_worker.runtime.leases import Leases
from pagemill_worker.runtime.lifetime import despite_outages
from pagemill_worker.runtime.local_documents import LocalDocuments
from pagemill_worker.runtime.setbacks import show_outage

log = structlog.get_logger()

RETRY_SECONDS = (1, 3, 10)
WASTED_DOWNLOAD_RETRY_SECONDS = (5, 30, 120, 600, 3600)
FULL_DISK_SECONDS = 5
# One more than a tenant's share of the splits.
SPLIT_PROCESSES = 3


def stage_bulkheads(
    services: Services, documents: LocalDocuments, exporter: PdfExporter
) -> dict[str, Bulkhead[StageClaim]]:
    def finish_cancelling(claim: StageClaim, _: Cancellation) -> None:
        if not wind_down(services.database, claim.job_row, claim.revision):
            _postpone(services, claim, 0.2)

    def purge(claim: StageClaim, _: Cancellation) -> None:
        purge_job(services.database, services.storage, claim.job_row, claim.job_id)

    runners = (
        _Runner(services, "fetch", 16, partial(fetch, services)),
        _Runner(services, "split", 4, partial(split, services, documents)),
        _Runner(services, "assemble", 8, partial(assemble, services, exporter)),
        _Runner(services, "wind_down", 2, finish_cancelling),
        _Runner(services, "purge", 4, purge),
    )
    return {
        stage_queue(r.stage): Bulkhead(
            r.threads, Leases(services, stages.renew), r.claim, r.work, attrgetter("is_last")
        )
        for r in runners
    }


@dataclass(frozen=True, slots=True)
class _Runner:
    services: Services
    stage: Stage
    threads: int
    step: Callable[[StageClaim, Cancellation], None]

    def claim(self, held: Collection[StageClaim]) -> StageClaim | None:
        """A tenant with no claim here comes first, and none holds more than is left free."""
        tenants = [claim.tenant_id for claim in held]
        return stages.claim_stage(
            self.services.database,
            self.stage,
            lease_seconds=self.services.settings.lease_seconds,
            present=at_limit(tenants, 1),
            at_limit=at_limit(tenants, self.threads - len(held)),
        )

    def work(self, claim: StageClaim, cancellation: Cancellation) -> None:
        with (
            structlog.contextvars.bound_contextvars(job=claim.job_id, stage=self.stage),
            span(self.stage, claim.trace_parent, job=claim.job_id),
            metrics.JOB_STAGE_SECONDS.labels(self.stage).time(),
        ):
            try:
                self.step(claim, cancellation)
                log.info("stage done")
            except Cancelled:
                _postpone(self.services, claim, 0)
            except (Unavailable, OSError) as outage:
                log.warning("stage postponed", reason=str(outage))
                self._wait_out(claim, outage)
            except FetchInterrupted as error:
                self._retry_or_fail(claim, error)
            except DownloadWasted as error:
                log.warning("download not stored", reason=str(error.__cause__))
                self._retry_or_fail(claim, error, WASTED_DOWNLOAD_RETRY_SECONDS)
            except (UnsupportedType, EmptyFile) as error:
                if claim.batch_row:
                    despite_outages(skip_job, self.services.database, claim, error)
                else:
                    self._fail(claim, error)
            except PagemillError as error:
                self._fail(claim, error)
            except ObjectMissing:
                # Nearly always because the job was just deleted, and then this changes nothing.
                self._retry_or_fail(claim, self._storage_failure())
            except Exception:
                log.exception("stage failed unexpectedly")
                detail = f"Pagemill itself failed to {self.stage} this job. Its log has the cause."
                self._retry_or_fail(claim, InternalError(detail))

    def _wait_out(self, claim: StageClaim, outage: Unavailable | OSError) -> None:
        """An outage counts nothing. A store that fails this job alone is not out."""
        if isinstance(outage, StorageUnavailable) and is_lone_fault(self.services.storage, outage):
            self._retry_or_fail(claim, self._storage_failure(), LONE_FAULT_RETRY_SECONDS)
        else:
            show_outage(self.services.database, claim.job_row, outage)
            delay = FULL_DISK_SECONDS if isinstance(outage, DiskFull) else 1
            _postpone(self.services, claim, delay)

    def _storage_failure(self) -> PagemillError:
        if self.stage == "fetch":
            return FetchFailed("Storage fails to copy the document, though it works otherwise.")
        return StorageFailed("Storage fails on this job's objects, though it works otherwise.")

    def _retry_or_fail(
        self, claim: StageClaim, error: PagemillError, delays: Sequence[float] = RETRY_SECONDS
    ) -> None:
        if claim.failures >= len(delays):
            self._fail(claim, error)
            return
        delay = delays[claim.failures]
        reason = Reason(code="retrying", detail=f"{error.sentence} It is tried again.")
        despite_outages(record_setback, self.services.database, claim.job_row, reason, delay=delay)
        _postpone(self.services, claim, delay, is_failure=True)

    def _fail(self, claim: StageClaim, error: PagemillError) -> None:
        if conclude(self.services, claim, "failed", error):
            log.warning("job failed", code=error.code)
        else:
            # A cancelled or deleted job cannot fail; its tidying is tried again.
            _postpone(self.services, claim, 60)


def _postpone(
    services: Services, claim: StageClaim, delay: float, *, is_failure: bool = False
) -> None:
    despite_outages(stages.postpone, services.database, claim, delay=delay, is_failure=is_failure)
