"""One ticket: claim a page, read it, and leave it in a state from which the job can go on."""

import random
import time
from collections.abc import Callable
from functools import partial

import structlog

from pagemill_core.errors import InternalError, PageError, SourceLost, StorageFailed, Unavailable
from pagemill_core.ledger.pages import leases, transitions
from pagemill_core.ledger.pages.claims import Claimant, PageClaim
from pagemill_core.ledger.pages.transitions import PageRecord
from pagemill_core.resources import Usage
from pagemill_core.services import Services
from pagemill_core.storage.checked_reads import is_lone_fault
from pagemill_core.storage.errors import StorageUnavailable
from pagemill_core.tracing import span
from pagemill_worker.cancellation import Cancellation, Cancelled
from pagemill_worker.model_client.client import ModelClient
from pagemill_worker.model_client.errors import ServerCrashed
from pagemill_worker.page_worker import storing
from pagemill_worker.page_worker.readiness import Readiness
from pagemill_worker.page_worker.storing import PageToStore
from pagemill_worker.pipeline import read_page
from pagemill_worker.profiles.profile import Profile
from pagemill_worker.reading.outcome import PageOutcome
from pagemill_worker.reading.page_run import PageRun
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
        profile: Profile,
        client: ModelClient,
        documents: LocalDocuments,
        readiness: Readiness,
    ) -> None:
        self._services, self._database = services, services.database
        self._claimant, self._profile, self._client = claimant, profile, client
        self._documents, self._readiness = documents, readiness
        self._model, self._fingerprint = profile.name, profile.fingerprint()
        self.leases = Leases(services, leases.renew)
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
        cached_as = storing.cache_key(claim, f"{self._fingerprint} {self._client.info.setup}")
        page = None
        if claim.may_use_cache:
            storage = self._services.storage
            page = storing.from_cache(self._database, storage, claim, cached_as)
        if page is None:
            outcome, usage = self._read(claim, cancellation)
            if outcome.retry_later and outcome.error:
                return self._back_off(claim, outcome.error, outcome.attempts, usage)
            page = storing.from_outcome(claim, outcome, usage, cached_as)
        began = time.monotonic()
        self._write(page, cancellation)
        ending = self._finish(claim, page)
        self._spent("store", time.monotonic() - began)
        return ending

    def _read(self, claim: PageClaim, cancellation: Cancellation) -> tuple[PageOutcome, Usage]:
        began = time.monotonic()
        with self._documents.open(claim.source, claim.sealed_password) as document:
            self._spent("download", time.monotonic() - began)
            while claim.strikes and not self._claimant.has_sidecar_alone():
                cancellation.raise_if_cancelled()
                time.sleep(0.1)
            run = PageRun(
                self._profile,
                self._documents.decoder,
                self._client,
                document,
                claim.number,
                claim.options,
                cancellation,
                claim.attempts,
            )
            outcome = read_page(run)
        usage = run.meter.usage
        for stage, seconds in run.meter.stage_seconds.items():
            self._spent(stage, seconds)
        metrics.TOKENS.labels(self._model, "prompt").inc(usage.prompt_tokens)
        metrics.TOKENS.labels(self._model, "completion").inc(usage.completion_tokens)
        return outcome, usage

    def _write(self, page: PageToStore, cancellation: Cancellation) -> None:
        """Inference is paid for, so this outlasts a short outage; after a lease, others may try."""
        deadline = time.monotonic() + self._services.settings.lease_seconds
        lone_faults = 0
        while True:
            try:
                for new in page.objects:
                    self._services.storage.put(*new)
                return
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

    def _finish(self, claim: PageClaim, page: PageToStore) -> str:
        record = page.record
        if not despite_outages(transitions.finish, self._database, claim, record):
            discard_unrecorded(self._services, [new.key for new in page.objects])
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
        despite_outages(transitions.fail_waiting, self._database, claim, error)
        return self._finish(claim, PageToStore(PageRecord(attempts=claim.attempts, error=error)))

    def _after_own_fault(self, claim: PageClaim, error: PageError) -> str:
        attempts = claim.attempts + 1
        if attempts < ATTEMPTS_AFTER_A_FAULT_OF_OURS:
            return self._back_off(claim, error, attempts, Usage())
        return self._finish(claim, PageToStore(PageRecord(attempts=attempts, error=error)))

    def _back_off(self, claim: PageClaim, error: PageError, attempts: int, usage: Usage) -> str:
        delay = min(2 ** (attempts - 1), 30) * random.uniform(0.5, 1)
        move = partial(
            transitions.back_off, attempts=attempts, reason=error.code, usage=usage, delay=delay
        )
        return self._move(move, claim, "backed_off")

    def _move(self, transition: Callable[..., bool], claim: PageClaim, outcome: str) -> str:
        return outcome if despite_outages(transition, self._database, claim) else "lost"

    def _spent(self, stage: str, seconds: float) -> None:
        metrics.PAGE_STAGE_SECONDS.labels(self._model, stage).observe(seconds)
