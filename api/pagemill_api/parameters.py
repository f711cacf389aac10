"""Query parameters and headers that several routes take."""

from typing import Annotated

from fastapi import Header, Query, Response

from pagemill_api.problems import Responses
from pagemill_core.resources import Batch, Job

Wait = Annotated[float, Query(ge=0, le=300, description="Seconds to wait for it to turn final.")]
TextFilter = Annotated[str | None, Query(pattern=r"^[^\x00]*$")]
IdempotencyKey = Annotated[
    str | None,
    Header(alias="Idempotency-Key", max_length=255, description="A replay returns what it made."),
]


def ended_in_wait(model: type[Job | Batch]) -> Responses:
    """For the `responses` of a route that calls `tell_if_ended`."""
    return {200: {"model": model, "description": "`wait` saw it end"}}


def tell_if_ended(response: Response, wait: float, work: Job | Batch) -> None:
    if wait and work.finished_at:
        response.status_code = 200
