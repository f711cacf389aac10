"""Query parameters and headers that several routes take."""

from typing import Annotated

from fastapi import Header, Query, Request

from pagemill_core.errors import InvalidOption

Wait = Annotated[float, Query(ge=0, le=300, description="Seconds to wait for it to turn final.")]
TextFilter = Annotated[str | None, Query(pattern=r"^[^\x00]*$")]
IdempotencyKey = Annotated[
    str | None,
    Header(alias="Idempotency-Key", max_length=255, description="A replay returns what it made."),
]


def refuse_options_in_query(request: Request) -> None:
    """They would otherwise be ignored in silence."""
    if misplaced := sorted(set(request.query_params) - {"wait"}):
        raise InvalidOption(f"{misplaced[0][:100]!r}: options belong in the body, not in the URL.")
