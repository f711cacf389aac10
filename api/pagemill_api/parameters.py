"""Query parameters and headers that several routes take."""

import re
from datetime import UTC, datetime
from typing import Annotated

from fastapi import Header, Query, Response
from pydantic import AfterValidator, BeforeValidator

from pagemill_api.problems import Responses
from pagemill_core.as_typed import trimmed
from pagemill_core.resources import Batch, Job

Wait = Annotated[float, Query(ge=0, le=300, description="Seconds to wait for it to turn final.")]
TextFilter = Annotated[str | None, Query(pattern=r"^[^\x00]*$")]
IdempotencyKey = Annotated[
    str | None,
    Header(alias="Idempotency-Key", max_length=255, description="A replay returns what it made."),
]


def _day_at(time_of_day: str) -> BeforeValidator:
    def complete(typed: str) -> str:
        # An offset's plus sign that was not escaped arrives as a space.
        text = re.sub(r"(?<=:\d\d) (?=\d\d:?\d\d$)", "+", trimmed(typed))
        if not re.match(r"\d{4}-", text):
            raise ValueError("write it as 2027-01-31, or as 2027-01-31T09:00Z")
        return f"{text}T{time_of_day}" if len(text) == len("2027-01-31") else text

    return BeforeValidator(complete)


_IN_UTC = AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))
Since = Annotated[datetime, _day_at("00:00"), _IN_UTC]
Until = Annotated[datetime, _day_at("23:59:59.999999"), _IN_UTC]


def ended_in_wait(model: type[Job | Batch]) -> Responses:
    """For the `responses` of a route that calls `tell_if_ended`."""
    return {200: {"model": model, "description": "`wait` saw it end"}}


def tell_if_ended(response: Response, wait: float, work: Job | Batch) -> None:
    if wait and work.finished_at:
        response.status_code = 200
