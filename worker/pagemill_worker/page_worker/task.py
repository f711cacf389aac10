"""Claims a page, reads it, and leaves it in a state from which the job can go on."""

import random
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import structlog

from pagemill_core.errors import InternalError, PageError, SourceLost, StorageFailed, Unavailable
from pagemill_core.ledger.fleet import servers
from pagemill_core.ledger.pages import leases, transitions
from pagemill_core.ledger.pages.claims import Claimant, PageClaim
from pagemill_core.ledger.pages.rereading import Grade, Rereading, Step
from pagemill_core.ledger.pages.transitions import PageRecord
from pagemill_core.page_options import PageOptions
from pagemill_core.postgres.database import DatabaseUnavailable
from pagemill_core.resources import Usage
from pagemill_core.services import Services
from pagemill_core.storage.checked_reads import is_lone_fault
from pagemill_core.storage.errors import StorageUnavailable
from pagemill_core.tracing import span
from pagemill_worker.cancellation import Cancellation, Cancelled
from pagemill_worker.model_client.client import ModelClient
from pagemill_worker.model_client.errors import ServerCrashed
from pagemill_worker.page_worker import second_opinions
from pagemill_worker.page_worker.readiness import Readiness
from pagemill_worker.page_worker.server_watch import ServerWatch
from pagemill_worker.page_worker.tesseract_supply import TesseractSupply
from pagemill_worker.pipeline import read_page
from pagemill_worker.profiles.profile import Profile
from pagemill_worker.reading.outcome import PageOutcome
from pagemill_worker.reading.page_run import PageRun
from pagemill_worker.runtime import metrics, storing
from pagemill_worker.runtime.leases import Leases
from pagemill_worker.runtime.lifetime import despite_outages
from pagemill_worker.runtime.local_documents import LocalDocuments
from pagemill_worker.runtime.setbacks import show_outage
from pagemill_worker.runtime.storing import PageToStore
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
        watch: ServerWatch,
    ) -> None:
        self._services, self._database = services, services.database
        self._claimant, self._profile, self._client = claimant, profile, client
        self._documents, self._readiness, self._watch = documents, readiness, watch
        self._model, self._fingerprint = profile.name, profile.fingerprint()
        self._tesseract = TesseractSupply()
        self.leases = Leases(services, leases.renew)
        self.pages_finished = 0

    def run(self, *, spends_ticket: bool) -> bool:
        """Returns whether more pages may wait."""
        began = time.monotonic()
        if (claim := self._claimant.claim(spends_ticket=spends_ticket)) is None:
            return False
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
        return not self._claimant.has_taken_all

    def _settle(self, claim: PageClaim, cancellation: Cancellation) -> str:
        try:
            return self._read_and_store(claim, cancellation)
        except Cancelled:
            if self._readiness.is_server_hung:
                return self._interrupt(claim)
            return self._move(transitions.hand_back, claim, "handed_back")
        except ServerCrashed as crash:
            self._readiness.doubt(str(crash))
            self._watch.note(bad_attempts=1)
            return self._interrupt(claim)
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
        began = time.monotonic()
        cached_as = storing.cache_key(claim, f"{self._fingerprint} {self._client.info.setup}")
        if claim.may_use_cache:
            storage = self._services.storage
            if copy := storing.from_cache(self._database, storage, claim, cached_as):
                return self._conclude(claim, copy, cancellation)
        if (options := second_opinions.options_for(claim, self._profile)) is None:
            return self._conclude(claim, None, cancellation)
        outcome, usage = self._read(claim, options, cancellation)
        page = storing.from_outcome(claim, outcome, usage, cached_as)
        is_bad = self._tell_the_watch(claim, page.record)
        if outcome.retry_later and outcome.error:
            return self._back_off(claim, outcome.error, outcome.attempts, usage, blames_server=True)
        return self._conclude(claim, page, cancellation, bad_since=began if is_bad else None)

    def _tell_the_watch(self, claim: PageClaim, record: PageRecord) -> bool:
        """Returns whether the reading went badly in a way that may be the server's fault."""
        reading, tried = second_opinions.grade(record), record.attempts - claim.attempts
        is_bad = second_opinions.may_be_the_servers_fault(reading)
        if tried:
            self._watch.note(bad_attempts=tried if is_bad else 0)
        if tried and not reading.reason and claim.failed_on not in (None, claim.server.sidecar):
            other = replace(claim.server, sidecar=str(claim.failed_on))
            has_invented = bool(claim.rereading and claim.rereading.best.is_contradicted)
            with suppress(DatabaseUnavailable):
                servers.overrule(self._database, other, has_invented=has_invented)
        return is_bad

    def _conclude(
        self,
        claim: PageClaim,
        page: PageToStore | None,
        cancellation: Cancellation,
        *,
        bad_since: float | None = None,
    ) -> str:
        """The better of this reading and an earlier one stands, or is held for yet another."""
        held = claim.rereading
        page = page or PageToStore(PageRecord(attempts=claim.attempts))
        reading = second_opinions.grade(page.record)
        is_read = bool(page.objects or page.record.error)
        best = held.best if held and not (is_read and reading.beats(held.best)) else reading
        has_peer = partial(despite_outages, servers.has_peer, self._database, claim.server)
        step = second_opinions.next_step(claim, best, self._profile, has_peer)
        if bad_since is not None and step in (None, "fallback"):
            self._watch.clear_of_blame(bad_since, cancellation)
        if best is not reading:
            page = page.without_text()
        began = time.monotonic()
        self._write(page, cancellation)
        if step:
            ending = self._read_again(claim, page, step, best, is_best=best is reading)
        else:
            ending = self._finish(claim, page, kept=None if best is reading else best)
        self._spent("store", time.monotonic() - began)
        return ending

    def _read(
        self, claim: PageClaim, options: PageOptions, cancellation: Cancellation
    ) -> tuple[PageOutcome, Usage]:
        began = time.monotonic()
        by_others = min(claim.rereading.attempts_before, claim.attempts) if claim.rereading else 0
        with self._documents.open_page(claim, claim.job_row) as document:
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
                options,
                cancellation,
                claim.attempts - by_others,
            )
            had_tesseract, outcome = self._tesseract.has_it, read_page(run)
            if self._tesseract.provide_for(outcome.page, options, had_it=had_tesseract):
                outcome = read_page(run)
        usage = run.meter.usage
        for stage, seconds in run.meter.stage_seconds.items():
            self._spent(stage, seconds)
        metrics.TOKENS.labels(self._model, "prompt").inc(usage.prompt_tokens)
        metrics.TOKENS.labels(self._model, "completion").inc(usage.completion_tokens)
        return replace(outcome, attempts=outcome.attempts + by_others), usage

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

    def _read_again(
        self, claim: PageClaim, page: PageToStore, step: Step, best: Grade, *, is_best: bool
    ) -> str:
        plan = Rereading(
            step=step,
            best=best,
            attempts_before=page.record.attempts if step == "fallback" else 0,
            wait_seconds=self._services.settings.fallback_wait_seconds,
        )
        move = partial(transitions.read_again, record=page.record, plan=plan, is_best=is_best)
        if despite_outages(move, self._database, claim):
            return "fell_back" if step == "fallback" else "read_again"
        discard_unrecorded(self._services, [new.key for new in page.objects])
        return "lost"

    def _finish(self, claim: PageClaim, page: PageToStore, kept: Grade | None = None) -> str:
        """`kept` is an earlier reading, which stands in place of this one."""
        record = page.record
        move: Callable[..., object] = partial(transitions.finish, record=record)
        if kept and not record.error:
            move = partial(transitions.keep_earlier, attempts=record.attempts, usage=record.usage)
        if not (ended := despite_outages(move, self._database, claim)):
            discard_unrecorded(self._services, [new.key for new in page.objects])
            return "lost"
        if ended == "job":
            metrics.JOBS.labels("succeeded").inc()
        self.pages_finished += 1
        if (standing := kept or second_opinions.grade(record)).is_failed:
            metrics.PAGE_ERRORS.labels(self._model, standing.reason).inc()
            log.warning("page failed", code=standing.reason)
            return "failed"
        for warning in [kept.reason] if kept else record.warnings:
            metrics.PAGE_WARNINGS.labels(self._model, warning).inc()
        return "cached" if record.method == "cache" else "succeeded"

    def _interrupt(self, claim: PageClaim) -> str:
        if failure := transitions.last_strike(claim):
            return self._conclude(claim, PageToStore(failure), Cancellation())
        return self._move(transitions.interrupt, claim, "interrupted")

    def _fail_document(self, claim: PageClaim, error: PageError) -> str:
        # The others first: until this page ends, nobody can retry the job.
        despite_outages(transitions.fail_waiting, self._database, claim, error)
        return self._finish(claim, PageToStore(PageRecord(attempts=claim.attempts, error=error)))

    def _after_own_fault(self, claim: PageClaim, error: PageError) -> str:
        attempts = claim.attempts + 1
        if attempts < ATTEMPTS_AFTER_A_FAULT_OF_OURS:
            return self._back_off(claim, error, attempts, Usage())
        return self._finish(claim, PageToStore(PageRecord(attempts=attempts, error=error)))

    def _back_off(
        self,
        claim: PageClaim,
        error: PageError,
        attempts: int,
        usage: Usage,
        *,
        blames_server: bool = False,
    ) -> str:
        delay = min(2 ** (attempts - 1), 30) * random.uniform(0.5, 1)
        move = partial(
            transitions.back_off,
            attempts=attempts,
            reason=error.code,
            usage=usage,
            delay=delay,
            blames_server=blames_server,
        )
        return self._move(move, claim, "backed_off")

    def _move(self, transition: Callable[..., bool], claim: PageClaim, outcome: str) -> str:
        return outcome if despite_outages(transition, self._database, claim) else "lost"

    def _spent(self, stage: str, seconds: float) -> None:
        metrics.PAGE_STAGE_SECONDS.labels(self._model, stage).observe(seconds)
