"""Watches the worker's model server: has it read the test page, quarantines it, and returns it.

Bad pages only raise a doubt. The test page decides, or a comparison with the other servers.
"""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from datetime import UTC, datetime

import structlog

from pagemill_core.errors import Unavailable
from pagemill_core.ledger.fleet import servers
from pagemill_core.ledger.fleet.recalls import recall_readings
from pagemill_core.ledger.fleet.servers import Server, ServerReport, Standing
from pagemill_core.postgres.database import Database
from pagemill_worker.cancellation import Cancellation, Cancelled
from pagemill_worker.model_client.client import ModelClient
from pagemill_worker.page_worker import symptoms
from pagemill_worker.page_worker.known_page import Verdict
from pagemill_worker.runtime.lifetime import Repeater

log = structlog.get_logger()

RUN_OF_FAILURES = 3
TRIES = 3
ROUTINE_SECONDS = 60.0
"""Between tests of a server at work. A quarantine undoes about this much of its work."""
LONGEST_RETEST_PAUSE_SECONDS = 30.0
LONGEST_WAIT_FOR_A_VERDICT_SECONDS = 60.0
EXCUSED_SECONDS = 600.0

ReadTestPage = Callable[[ModelClient, Cancellation], Verdict]


class ServerWatch:
    def __init__(
        self,
        database: Database,
        server: Server,
        client: ModelClient,
        read_test_page: ReadTestPage,
        *,
        is_enabled: bool,
        on_change: Callable[[], None],
    ) -> None:
        self._database, self._server, self._client = database, server, client
        self._read_test_page, self._on_change = read_test_page, on_change
        self._is_enabled = is_enabled
        self._lock, self._report_lock = threading.Lock(), threading.Lock()
        self._standing = Standing(as_of=datetime.now(UTC))
        self._has_reported = self._is_ready = self._is_emptying = self._took_pages = False
        self._loop: Repeater | None = None
        self._is_stopped = False

        self._unreported = Counter[str]()
        self._run_of_failures = 0
        self._is_doubted = self._has_read_since_routine = False
        self._routine_at = time.monotonic()
        self._tested_at = self._retest_at = self._excused_until = -math.inf
        self._excused_seconds = 0.0
        self._test_seconds: list[float] = []
        """The two quickest: the first test may include the server's warming up."""
        self._has_tried_for_peers = self._has_failed_unproven_test = False

    def start(self) -> None:
        self._loop = Repeater("server watch", 1, self._step)

    def stop(self) -> None:
        self._is_stopped = True

    @property
    def must_be_empty(self) -> bool:
        """Its pages are then handed back."""
        return self._is_emptying or self._standing.fault is not None

    @property
    def takes_pages(self) -> bool:
        return self._has_reported and not self.must_be_empty

    def report(self, *, is_ready: bool) -> None:
        """For the heartbeat. It also learns of what the server's other workers have decided."""
        self._is_ready = is_ready
        with self._report_lock:
            with self._lock:
                counts, self._unreported = self._unreported, Counter()
            report = ServerReport(
                is_ready=is_ready and not self.must_be_empty,
                request_seconds=self._client.slots.typical_seconds(),
                **counts,
            )
            self._standing = servers.report_server(self._database, self._server, report)
            self._has_reported = True
        if self._loop and (self.takes_pages != self._took_pages or self._is_slow()):
            self._loop.run_now()

    def note(self, *, bad_attempts: int) -> None:
        """After each reading by the model. One that failed or was contradicted has bad attempts."""
        with self._lock:
            self._unreported.update(readings=1, bad_readings=min(bad_attempts, 1))
            # One reading that passes does not end a run: nothing may have checked it.
            self._run_of_failures = max(self._run_of_failures + (bad_attempts or -1), 0)
            self._has_read_since_routine = True
        if self._run_of_failures >= RUN_OF_FAILURES:
            self._doubt()

    def clear_of_blame(self, since: float, cancellation: Cancellation) -> None:
        """Before a page ends badly, waits for a test that ends after its reading began.

        Raises Cancelled if the server turns out to be at fault.
        """
        deadline = time.monotonic() + LONGEST_WAIT_FOR_A_VERDICT_SECONDS
        while self._is_enabled and not self._is_stopped and time.monotonic() < deadline:
            is_tested = self._tested_at > since
            if self.must_be_empty:
                raise Cancelled
            if is_tested:
                return
            cancellation.raise_if_cancelled()
            self._doubt()
            time.sleep(0.02)

    def _doubt(self) -> None:
        if not self._is_doubted and self._loop:
            self._is_doubted = True
            self._loop.run_now()

    def _step(self) -> None:
        if self._is_stopped or not self._has_reported:
            return
        self._announce()
        # A test is cancelled when something more urgent has come up.
        with suppress(Cancelled):
            if self._standing.fault:
                self._try_to_return()
            elif not self._is_enabled:
                return
            elif verdict := symptoms.outlier(self._standing):
                self._quarantine(verdict)
            elif self._is_slow():
                self._test_pace()
            elif self._is_doubted:
                self._test_in_doubt()
            elif self._is_routine_due():
                self._test_routinely()

    def _announce(self) -> None:
        if self.takes_pages != self._took_pages:
            self._took_pages = self.takes_pages
            self._on_change()

    def _test_in_doubt(self) -> None:
        began, is_run = self._standing.as_of, self._run_of_failures >= RUN_OF_FAILURES
        try:
            verdict = self._best_of(TRIES, self._client.beside_its_slots(), self._is_slow)
            if not verdict.fault:
                self._run_of_failures = 0
                self._record_pass(verdict)
                # One that invents at times may have passed by chance.
                if self._standing.inventions < 1:
                    servers.vouch_for(self._database, self._server, began)
            elif is_run or self._run_of_failures >= RUN_OF_FAILURES or self._standing.is_test_fair:
                self._quarantine(verdict)
        except (Unavailable, OSError) as outage:
            log.info("the test page has to wait", reason=str(outage))
        self._tested_at, self._is_doubted = time.monotonic(), False

    def _is_routine_due(self) -> bool:
        standing = self._standing
        if not self._is_ready:
            return False
        if self._has_failed_unproven_test and standing.is_test_fair:
            return True
        if standing.peers and not self._has_tried_for_peers:
            return True
        is_time = time.monotonic() > self._routine_at + ROUTINE_SECONDS
        return is_time and self._has_read_since_routine

    def _test_routinely(self) -> None:
        """In a slot like any page, so that its time is a fair measure for the peers."""
        standing, is_fair = self._standing, self._standing.is_test_fair
        self._has_read_since_routine, self._routine_at = False, time.monotonic()
        try:
            verdict = self._best_of(
                TRIES if is_fair else 1, self._client, lambda: self._is_doubted or self._is_slow()
            )
        except Cancelled:
            self._has_read_since_routine, self._routine_at = True, -math.inf
            raise
        if not verdict.fault:
            self._record_pass(verdict)
            servers.vouch_for(self._database, self._server, standing.as_of)
        elif is_fair:
            self._quarantine(verdict)
        elif not self._has_failed_unproven_test:
            log.warning("no server of this model has read the test page", reason=verdict.detail)
        self._has_failed_unproven_test = bool(verdict.fault) and not is_fair
        self._has_tried_for_peers = bool(verdict.fault) or len(self._test_seconds) > 1

    def _is_slow(self) -> bool:
        bar, seconds = symptoms.slow_request_seconds(self._standing), self._typical_seconds()
        excused = self._excused_seconds if time.monotonic() < self._excused_until else 0
        return bar is not None and not self.must_be_empty and seconds > max(bar, excused)

    def _typical_seconds(self) -> float:
        """Of a server with nothing to do, there is no need to know."""
        slots = self._client.slots
        return (slots.typical_seconds() or 0) if slots.in_use else 0

    def _test_pace(self) -> None:
        """A server full of hard pages is slow to take one more. So it is emptied for a retest."""
        standing, typical = self._standing, self._typical_seconds()
        limit = symptoms.crawl_seconds(standing) or math.inf
        patience = min(limit, symptoms.slow_request_seconds(standing) or limit)
        try:
            if (verdict := self._timed(patience)).fault:
                log.info("handing pages back, to time the model server", seconds=round(typical, 1))
                self._is_emptying = True
                self._announce()
                verdict = _first_pass(lambda: self._timed(limit), TRIES - 1)
            if verdict.fault:
                self._quarantine(verdict)
            else:
                self._excused_seconds = 2 * typical
                self._excused_until = time.monotonic() + EXCUSED_SECONDS
        finally:
            self._is_emptying = False
            self._announce()

    def _try_to_return(self) -> None:
        standing = self._standing
        if self._is_enabled:
            if time.monotonic() < self._retest_at or not symptoms.has_rested(standing):
                return
            try:
                verdict = self._timed(symptoms.return_seconds(standing) or math.inf)
            finally:
                pause = min(standing.quarantined_seconds / 4, LONGEST_RETEST_PAUSE_SECONDS)
                self._retest_at = time.monotonic() + pause
            if verdict.fault:
                return
            self._record_pass(verdict)
        self._client.slots.forget_times()
        servers.release(self._database, self._server)
        log.info("quarantine ended", server=self._server.sidecar)
        self.report(is_ready=self._is_ready)
        self._announce()

    def _quarantine(self, verdict: Verdict) -> None:
        assert verdict.fault
        if servers.quarantine(self._database, self._server, verdict.fault, verdict.detail):
            why = {"fault": verdict.fault, "reason": verdict.detail}
            log.warning("quarantined", server=self._server.sidecar, **why)
        self.report(is_ready=self._is_ready)
        self._run_of_failures, self._is_doubted = 0, False
        self._announce()
        recall_readings(self._database)

    def _record_pass(self, verdict: Verdict) -> None:
        self._test_seconds = sorted([*self._test_seconds, max(verdict.seconds, 0.001)])[:2]
        servers.record_test(self._database, self._server, self._test_seconds[0])

    def _timed(self, limit: float) -> Verdict:
        client = self._client.beside_its_slots()
        with suppress(Cancelled):
            verdict = self._read(client, lambda: client.slots.held_seconds() > limit)
            if verdict.fault or verdict.seconds <= limit:
                return verdict
        if self._is_stopped:
            raise Cancelled
        usual = self._standing.peers_test_seconds or 0
        return Verdict(
            "crawls", f"It took over {limit:.1f} s for the test page; its peers take {usual:.2f} s."
        )

    def _best_of(self, tries: int, client: ModelClient, gives_up: Callable[[], bool]) -> Verdict:
        return _first_pass(lambda: self._read(client, gives_up), tries)

    def _read(self, client: ModelClient, gives_up: Callable[[], bool]) -> Verdict:
        cancellation, reading = Cancellation(), Future[Verdict]()

        def read() -> None:
            try:
                reading.set_result(self._read_test_page(client, cancellation))
            except Exception as error:
                reading.set_exception(error)

        thread = threading.Thread(target=read, name="test page", daemon=True)
        thread.start()
        while not reading.done():
            thread.join(0.05)
            if self._is_stopped or gives_up():
                cancellation.cancel()
        if self._is_stopped:
            raise Cancelled
        return reading.result()


def _first_pass(test: Callable[[], Verdict], tries: int) -> Verdict:
    """Or else the last failure."""
    while (verdict := test()).fault and (tries := tries - 1):
        pass
    return verdict
