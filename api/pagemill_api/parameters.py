"""Query parameters and headers that several routes take."""

from typing import Annotated

from fastapi import Header, Query

Wait = Annotated[float, Query(ge=0, le=300, description="Seconds to wait for it to turn final.")]
TextFilter = Annotated[str | None, Query(pattern=r"^[^\x00]*$")]
IdempotencyKey = Annotated[
    str | None,
    Header(alias="Idempotency-Key", max_length=255, description="A replay returns what it made."),
]
