"""The forecast, which a process reads at most every few seconds, however many clients poll."""

import math
import threading
import time

from pagemill_core.ledger.fleet.forecast import Forecast, read_forecast
from pagemill_core.ledger.jobs.job_reads import StoredJob
from pagemill_core.postgres.database import Database
from pagemill_core.resources import Job

_REUSE_SECONDS = 2
# A very long queue is slow to add up, and its estimates are slow to change.
_REUSE_PER_SECOND_SPENT = 50


class Estimates:
    def __init__(self, database: Database) -> None:
        self._database, self._turn = database, threading.Lock()
        self._forecast, self._good_until = Forecast((), ()), -math.inf

    def forecast(self) -> Forecast:
        with self._turn:
            if (began := time.monotonic()) > self._good_until:
                self._forecast = read_forecast(self._database)
                spent = time.monotonic() - began
                self._good_until = began + max(_REUSE_SECONDS, _REUSE_PER_SECOND_SPENT * spent)
            return self._forecast

    def is_needed(self, stored: StoredJob) -> bool:
        """A job that has a pace of its own goes by that."""
        return bool(stored.place and stored.job.eta_seconds is None and not stored.job.waiting_for)

    def added_to(self, stored: StoredJob) -> Job:
        if not (stored.place and self.is_needed(stored)):
            return stored.job
        seconds = self.forecast().job_seconds(stored.place)
        return stored.job.model_copy(update={"eta_seconds": seconds})
