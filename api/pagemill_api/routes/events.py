"""A job's transitions as server-sent events."""

from typing import Annotated

from fastapi import APIRouter, Header, Response
from sse_starlette import EventSourceResponse

from pagemill_api.context import OwnJob, RequestContext
from pagemill_api.problems import problems
from pagemill_core.ledger.jobs.event_reads import Position

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["jobs"], responses=problems(404))


@router.get(
    "/events", response_class=Response, responses={200: {"content": {"text/event-stream": {}}}}
)
async def stream_events(
    context: RequestContext,
    stored: OwnJob,
    last_event_id: Annotated[
        str, Header(alias="Last-Event-ID", pattern=r"^[0-9]{0,9}$", description="Resume after it.")
    ] = "",
) -> Response:
    """Events `job.STATUS` and `page.STATUS`, from the start. The stream ends when the job has."""
    position = Position(stored.row, stored.job.id, int(last_event_id or 0))
    return EventSourceResponse(context.watch.feed.follow(position), sep="\n")
