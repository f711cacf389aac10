"""What a page carries while it is read again in the hope of a better reading.

The best reading so far is the page's own: its object is at `result_key`, and its outcome in
`earlier`. So it outlasts a crash and the sweep of orphans, and a cancel puts it back.
"""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from pagemill_core.page_options import PageOptions, SamplingOptions

Step = Literal["again", "elsewhere", "fallback"]
"""Preferably on another server; only on another, while there is one; by the fallback model."""


class Grade(BaseModel):
    """What decides between two readings of a page."""

    model_config = ConfigDict(frozen=True)

    reason: str | None = None
    """The code of its error or of a warning. None for a clean reading."""
    is_failed: bool = False
    is_contradicted: bool = False
    is_checked: bool = False
    confidence: float | None = None

    def beats(self, other: "Grade") -> bool:
        if self.is_failed or other.is_failed:
            return not self.is_failed
        # It would silence the warning, with nothing to show that it is any better.
        if other.is_contradicted and not self.is_checked:
            return False
        if not (self.reason and other.reason):
            return bool(other.reason)
        if self.confidence is None or other.confidence is None:
            return other.is_contradicted and not self.is_contradicted
        return self.confidence > other.confidence


class Rereading(BaseModel):
    model_config = ConfigDict(frozen=True)

    step: Step
    best: Grade
    attempts_before: int = 0
    """Those of the first model, which do not count against the fallback model's."""
    wait_seconds: float = 0
    """For a worker of the fallback model."""


def fallback_options(options: PageOptions) -> PageOptions:
    """The prompt and the sampling were meant for the job's first model."""
    unset = dict.fromkeys([*SamplingOptions.model_fields, "fallback_model"])
    return options.model_copy(update=unset)
