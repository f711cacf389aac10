"""What the client raises. Programs look at `code`, people at `detail`."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pagemill.resources import Fields, Job


class Error(Exception):
    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code, self.detail = code, detail

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}"

    def __reduce__(self) -> tuple[Any, ...]:
        """Errors cross to the parent of a process pool, whatever their constructors take."""
        return Exception.__new__, (type(self), *self.args), vars(self)


class ApiError(Error):
    """The service refused a request."""

    def __init__(self, code: str, detail: str, status: int, retry_after: float | None) -> None:
        super().__init__(code, detail)
        self.status, self.retry_after = status, retry_after


class Unreachable(Error):
    """The service did not answer. Its jobs are not affected."""

    def __init__(self, detail: str) -> None:
        super().__init__("unreachable", detail)


class JobFailed(Error):
    """A job ended without all its pages. Those that succeeded can still be read."""

    def __init__(self, job: "Job") -> None:
        counts = job.page_counts
        if job.error:
            super().__init__(job.error.code, job.error.detail)
        else:
            done = f"{counts.succeeded} of {counts.total or 'its'} pages"
            super().__init__(job.status, f"{job.id} ended as {job.status}, with {done} read.")
        self.job = job


class InvalidFields(Error):
    """The values do not make an instance of the Pydantic class. `fields` has them as they are."""

    def __init__(self, detail: str, fields: "Fields") -> None:
        super().__init__("invalid_fields", detail)
        self.fields = fields


class StillRunning(Error, TimeoutError):
    """The time allowed for waiting ran out. The job or batch `id` goes on."""

    def __init__(self, id: str, seconds: float) -> None:
        super().__init__("still_running", f"{id} has not ended after {seconds:g} s.")
        self.id = id


class InvalidWebhook(Error):
    def __init__(self, detail: str) -> None:
        super().__init__("invalid_webhook", detail)
