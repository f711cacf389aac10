"""Reading a job may reopen it: the service makes again what it finds lost from storage."""

from typing import Self

from pagemill.errors import ApiError
from pagemill.resources import Job


class HealingCheck:
    """A `with` block that reads a final job's results. Ask `is_current` before using them."""

    def __init__(self, job: Job) -> None:
        self._revision = job.revision
        self._refusal: ApiError | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if isinstance(error, ApiError) and error.code in ("healing", "no_result"):
            self._refusal = error
        return self._refusal is not None

    def is_current(self, latest: Job) -> bool:
        """False if the job is being healed. Raises the refusal of a result that is lost."""
        if latest.revision != self._revision:
            return False
        if self._refusal and self._refusal.code == "no_result":
            raise self._refusal
        return self._refusal is None
