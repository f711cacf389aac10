"""A job's transitions as server-sent events."""

import json
from collections.abc import AsyncIterator
from contextlib import suppress
from datetime import UTC
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Header, Response
from sse_starlette import EventSourceResponse, ServerSentEvent

from pagemill_api.context import AppContext, Context, OwnJob
from pagemill_api.problems import problems
from pagemill_core.database import Database, Row
from pagemill_core.errors import Unavailable
from pagemill_core.ledger.job_reads import StoredJob, job_progress, list_events

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["jobs"], responses=problems(404))

_BATCH = 1000


@router.get(
    "/events", response_class=Response, responses={200: {"content": {"text/event-stream": {}}}}
)
async def stream_events(
    context: AppContext,
    stored: OwnJob,
    last_event_id: Annotated[
        str, Header(alias="Last-Event-ID", pattern=r"^[0-9]{0,9}$", description="Resume after it.")
    ] = "",
) -> Response:
    """Events `job.STATUS` and `page.STATUS`, from the start. The stream ends when the job has."""
    return EventSourceResponse(_follow(context, stored, int(last_event_id or 0)), sep="\n")


async def _follow(context: Context, stored: StoredJob, seen: int) -> AsyncIterator[ServerSentEvent]:
    database, job_id = context.services.database, stored.job.id
    with context.watch.watching(job_id, seen_event=seen) as waiter:
        while not context.watch.is_closing:
            with suppress(Unavailable):
                events, is_over = await to_thread.run_sync(_read, database, stored, seen)
                for event in events:
                    yield _server_sent(job_id, event)
                    waiter.seen_event = seen = event.number
                if len(events) == _BATCH:
                    continue
                if is_over:
                    return
            await waiter.sleep(60)


def _read(database: Database, stored: StoredJob, seen: int) -> tuple[list[Row], bool]:
    # In this order: if the job was settled first, then no event can be missing.
    progress = job_progress(database, [stored.job.id]).get(stored.job.id)
    if progress is None:
        return [], True
    return list(list_events(database, stored.row, after=seen, limit=_BATCH)), progress.is_settled


def _server_sent(job_id: str, event: Row) -> ServerSentEvent:
    data = {
        "type": event.type,
        "job_id": job_id,
        "page": event.page,
        "status": event.type.partition(".")[2],
        "reason": event.reason,
        "timestamp": event.at.astimezone(UTC).isoformat().replace("+00:00", "Z"),
    }
    return ServerSentEvent(json.dumps(data), event=event.type, id=str(event.number), sep="\n")
