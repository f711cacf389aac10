"""How far a run has come, how fast it goes, and how long it has left."""

import time
from collections import deque
from collections.abc import Callable

from pagemill.resources import Batch, Work

PACE_SECONDS = 60


class Tally:
    def __init__(self, documents: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.documents = documents
        self.documents_done = self.pages_done = self.pages_succeeded = self.pages_warned = 0
        self.held_back: str | None = None
        """Why the service takes no more jobs for now."""
        self._clock = clock
        self._started_at = clock()
        self._jobs: dict[str, Work] = {}
        self._pages_known = self._documents_known = 0
        # Pages that an earlier run paid for say nothing of the pace.
        self._pages_read = 0
        self._history = deque([(self._started_at, 0)])

    def begin(self, job: Work) -> None:
        self._jobs[job.id] = job
        self._count(job, +1)

    def update(self, job: Work) -> None:
        before = self._jobs[job.id]
        self._count(before, -1)
        self.begin(job)
        if read := job.page_counts.done - before.page_counts.done:
            self._pages_read += read
            self._history.append((self._clock(), self._pages_read))
            while self._history[1][0] < self._clock() - PACE_SECONDS:
                self._history.popleft()

    def forget(self, job: Work) -> None:
        """Another job takes its place."""
        self._count(self._jobs.pop(job.id), -1)

    def end(self, job: Work | None) -> None:
        """None stands for a document that never became a job."""
        self.documents_done += 1
        if job:
            self.update(job)
            del self._jobs[job.id]
            self.pages_succeeded += job.page_counts.succeeded
            self.pages_warned += job.page_counts.warned

    @property
    def seconds(self) -> float:
        return self._clock() - self._started_at

    @property
    def unopened(self) -> int:
        opened = sum(job.page_counts.total is not None for job in self._jobs.values())
        return self.documents - self.documents_done - opened

    @property
    def pages(self) -> int | None:
        """An estimate while some documents are unopened: they count as average ones."""
        if not self._documents_known:
            return None
        return round(self._pages_known * (1 + self.unopened / self._documents_known))

    @property
    def pages_per_second(self) -> float | None:
        since, read_then = self._history[0]
        read, seconds = self._pages_read - read_then, self._clock() - since
        return read / seconds if read > 0 and seconds > 0 else None

    @property
    def seconds_left(self) -> float | None:
        pages, pace = self.pages, self.pages_per_second
        return (pages - self.pages_done) / pace if pages and pace else None

    @property
    def waiting_for(self) -> str | None:
        reasons = (job.waiting_for.detail for job in self._jobs.values() if job.waiting_for)
        return next(reasons, self.held_back)

    def _count(self, job: Work, sign: int) -> None:
        counts = job.page_counts
        self.pages_done += sign * counts.done
        if counts.total is not None:
            self._pages_known += sign * counts.total
            self._documents_known += sign


class BatchTally(Tally):
    """Of one batch, whose pages are known only for the inputs that it has admitted so far."""

    def begin(self, job: Work) -> None:
        assert isinstance(job, Batch)
        super().begin(job)
        self.documents = job.inputs or 0
        self.documents_done = int(job.progress * self.documents)
        self._documents_known = job.job_counts.total - job.job_counts.queued

    @property
    def unopened(self) -> int:
        skipped = sum(batch.skipped for batch in self._jobs.values() if isinstance(batch, Batch))
        return max(0, self.documents - skipped - self._documents_known)
