"""One ticket: claim a page, read it, and leave it in a state from which the job can go on."""

import random
import time
from collections.abc import Callable
from functools import partial

import structlog

from pagemill_core.errors import InternalError, PageError, SourceLost, StorageFailed, Unavailable
from pagemill_core.ledger.pages import transitions
from pagemill_core.ledger.pages.claims import Claimant, PageClaim
from pagemill_core.ledger.pages.transitions import PageRecord
from pagemill_core.resources import Usage
from pagemill_core.services import Services
from pagemill_core.storage.bucket import StorageUnavailable
from pagemill_core.storage.checked_reads import is_lone_fault
from pagemill_core.tracing import span
from pagemill_worker.model_client.cancellation import Cancellation
from pagemill_worker.model_client.errors import Cancelled, ServerCrashed
from pagemill_worker.page_worker import page_objects
from pagemill_worker.page_worker.page_objects import PageObjects
from pagemill_worker.page_worker.readiness import Readiness
from pagemill_worker.pipeline import PageReader
from pagemill_worker.reading.outcome import PageOutcome
from pagemill_worker.runtime import metrics
from pagemill_worker.runtime.leases import Leases
from pagemill_worker.runtime.lifetime import despite_outages
from pagemill_worker.runtime.local_documents import LocalDocuments
from pagemill_worker.runtime.setbacks import show_outage
from pagemill_worker.runtime.unrecorded_objects import discard_unrecorded

log = structlog.get_logger()

ATTEMPTS_AFTER_A_FAULT_OF_OURS = 3
LONE_FAULTS_AN_ATTEMPT = 3


class PageTask:
    def __init__(
        self,
        services: Services,
        claimant: Claimant,
        reader: PageReader,
        documents: LocalDocuments,
        readiness: Readiness,
        fingerprint: Callable[[], str],
    ) -> None:
        """`fingerprint` names all that shapes the model's text. It is asked for each page."""
        self._services, self._database = services, services.database
        self._claimant, self._reader = claimant, reader
        self._documents, self._readiness = documents, readiness
        self._model = reader.profile.name
        self._fingerprint = fingerprint
        self.leases: Leases[PageClaim] = Leases(
            partial(
                transitions.renew, self._database, lease_seconds=services.settings.lease_seconds
            )
        )
        self.pages_finished = 0

    def run(self) -> None:
        began = time.monotonic()
        if (claim := self._claimant.claim()) is None:
            return
        self._spent("claim", time.monotonic() - began)
        context: dict[str, str | int] = {
            "job": claim.job_id,
            "page": claim.number,
            "attempt": claim.attempts + 1,
        }
        with (
            self.leases.holding(claim) as cancellation,
            structlog.contextvars.bound_contextvars(**context),
            span("page", claim.trace_parent, **context),
        ):
            outcome = self._settle(claim, cancellation)
            metrics.PAGES.labels(self._model, outcome).inc()
            log.info("page", outcome=outcome, seconds=round(time.monotonic() - began, 3))

    def _settle(self, claim: PageClaim, cancellation: Cancellation) -> str:
        try:
            return self._read_and_store(claim, cancellation)
        except Cancelled:
            if self._readiness.is_server_hung:
                return self._move(transitions.interrupt, claim, "interrupted")
            return self._move(transitions.hand_back, claim, "handed_back")
        except ServerCrashed as crash:
            self._readiness.doubt(str(crash))
            return self._move(transitions.interrupt, claim, "interrupted")
        except (Unavailable, OSError) as outage:
            self._readiness.doubt(str(outage))
            show_outage(self._database, claim.job_row, outage)
            return self._move(transitions.hand_back, claim, "handed_back")
        except SourceLost as lost:
            return self._fail_document(claim, lost)
        except StorageFailed as error:
            return self._after_own_fault(claim, error)
        except Exception:
            log.exception("reading a page failed unexpectedly")
            detail = "Pagemill itself failed on this page. The worker's log has the cause."
            return self._after_own_fault(claim, InternalError(detail))

    def _read_and_store(self, claim: PageClaim, cancellation: Cancellation) -> str:
        cached_as = page_objects.cache_key(claim, self._fingerprint())
        objects = None
        if claim.may_use_cache:
            storage = self._services.storage
            objects = page_objects.from_cache(self._database, storage, claim, cached_as)
        if objects is None:
            outcome = self._read(claim, cancellation)
            if outcome.retry_later and outcome.error:
                usage = Usage.model_validate(outcome.usage)
                return self._back_off(claim, outcome.error, outcome.attempts, usage)
            objects = page_objects.from_outcome(claim, outcome, cached_as)
        began = time.monotonic()
        self._write(objects, cancellation)
        ending = self._finish(claim, objects)
        self._spent("store", time.monotonic() - began)
        return ending

    def _read(self, claim: PageClaim, cancellation: Cancellation) -> PageOutcome:
        began = time.monotonic()
        with self._documents.open(claim.source, claim.sealed_password) as document:
            self._spent("download", time.monotonic() - began)
            while claim.strikes and not self._claimant.has_sidecar_alone():
                cancellation.raise_if_cancelled()
                time.sleep(0.1)
            outcome = self._reader.read(
                document, claim.number, claim.options, cancellation, attempts_spent=claim.attempts
            )
        for stage, seconds in outcome.stage_seconds.items():
            self._spent(stage, seconds)
        metrics.TOKENS.labels(self._model, "prompt").inc(outcome.usage.prompt_tokens)
        metrics.TOKENS.labels(self._model, "completion").inc(outcome.usage.completion_tokens)
        return outcome

    def _write(self, objects: PageObjects, cancellation: Cancellation) -> None:
        """Inference is paid for, so this outlasts a short outage; after a lease, others may try."""
        deadline = time.monotonic() + self._services.settings.lease_seconds
        lone_faults = 0
        while True:
            try:
                return objects.write(self._services.storage)
            except StorageUnavailable as outage:
                is_lone = is_lone_fault(self._services.storage, outage)
                lone_faults = lone_faults + 1 if is_lone else 0
                if lone_faults == LONE_FAULTS_AN_ATTEMPT:
                    raise StorageFailed(
                        "Storage kept failing to take this page's text, though it works otherwise. "
                        "The operator should look at the store; then retry the job."
                    ) from outage
                if not is_lone:
                    if time.monotonic() > deadline:
                        raise
                    self._readiness.doubt(str(outage))
                cancellation.raise_if_cancelled()
                time.sleep(0.25)

    def _finish(self, claim: PageClaim, objects: PageObjects) -> str:
        record = objects.record
        if not despite_outages(lambda: transitions.finish(self._database, claim, record)):
            discard_unrecorded(self._services, list(objects.contents))
            return "lost"
        self.pages_finished += 1
        if record.error:
            metrics.PAGE_ERRORS.labels(self._model, record.error.code).inc()
            log.warning("page failed", code=record.error.code)
            return "failed"
        for warning in record.warnings:
            metrics.PAGE_WARNINGS.labels(self._model, warning).inc()
        return "cached" if record.method == "cache" else "succeeded"

    def _fail_document(self, claim: PageClaim, error: PageError) -> str:
        # The others first: until this page ends, nobody can retry the job.
        despite_outages(lambda: transitions.fail_waiting(self._database, claim, error))
        return self._finish(claim, PageObjects(PageRecord(attempts=claim.attempts, error=error)))

    def _after_own_fault(self, claim: PageClaim, error: PageError) -> str:
        attempts = claim.attempts + 1
        if attempts < ATTEMPTS_AFTER_A_FAULT_OF_OURS:
            return self._back_off(claim, error, attempts, Usage())
        return self._finish(claim, PageObjects(PageRecord(attempts=attempts, error=error)))

    def _back_off(self, claim: PageClaim, error: PageError, attempts: int, usage: Usage) -> str:
        delay = min(2 ** (attempts - 1), 30) * random.uniform(0.5, 1)
        move = partial(
            transitions.back_off, attempts=attempts, reason=error.code, usage=usage, delay=delay
        )
        return self._move(move, claim, "backed_off")

    def _move(self, transition: Callable[..., bool], claim: PageClaim, outcome: str) -> str:
        return outcome if despite_outages(lambda: transition(self._database, claim)) else "lost"

    def _spent(self, stage: str, seconds: float) -> None:
        metrics.PAGE_STAGE_SECONDS.labels(self._model, stage).observe(seconds)
