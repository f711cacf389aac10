"""Reading, cancelling, retrying and deleting jobs."""

from contextlib import suppress
from functools import partial
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Query, Response

from pagemill_api.body_schemas import json_body
from pagemill_api.context import OwnJob, RequestContext
from pagemill_api.job_specs import retry_spec
from pagemill_api.listing import Listing, Paging
from pagemill_api.options import RetryOptions, parse_options
from pagemill_api.parameters import Since, TextFilter, Until, Wait, ended_in_wait, tell_if_ended
from pagemill_api.problems import problems
from pagemill_api.uploads.json_bodies import small_json
from pagemill_core.as_typed import Keyword, keyword, trimmed
from pagemill_core.errors import Unavailable
from pagemill_core.healing import heal_if_damaged
from pagemill_core.ledger.jobs import deletion, job_controls, job_reads, retries
from pagemill_core.resources import Job, JobStatus

router = APIRouter(prefix="/v1/jobs", tags=["jobs"], responses=problems(404))

# A job whose retry is cancelled ends only when what it holds has been assembled again.
_REASSEMBLY_SECONDS = 5


@router.get("")
def list_jobs(
    context: RequestContext,
    window: Paging,
    status: Keyword[JobStatus] | None = None,
    reference: TextFilter = None,
    batch: TextFilter = None,
    warned: Annotated[
        Keyword[bool] | None, Query(description="Whether a page or a field has a warning.")
    ] = None,
    filename: Annotated[
        TextFilter, Query(max_length=1000, description="Any part of it, in any case.")
    ] = None,
    model: TextFilter = None,
    since: Annotated[Since | None, Query(description="A day in UTC, or a time.")] = None,
    until: Annotated[Until | None, Query(description="It is included, as `since` is.")] = None,
) -> Listing[Job]:
    """Your jobs, newest first."""
    which = job_reads.JobFilter(
        status=status,
        reference=reference,
        batch=batch and trimmed(batch),
        warned=warned,
        filename=filename and trimmed(filename),
        model=model and keyword(model),
        since=since,
        until=until,
    )
    found = job_reads.list_jobs(
        context.database, context.tenant_id, which, before=window.cursor, limit=window.limit + 1
    )
    return window.listing(found, context.estimates.added_to, lambda stored: stored.row)


@router.get("/{job_id}")
async def get_job(context: RequestContext, stored: OwnJob, wait: Wait = 0) -> Job:
    if wait and not stored.is_final:
        stored = await context.final_job(stored.job.id, wait)
    return await context.estimated(stored)


@router.post("/{job_id}/cancel", responses=problems(409))
async def cancel_job(context: RequestContext, stored: OwnJob) -> Job:
    """Stop the job. Its finished pages stay readable."""
    cancel = partial(job_controls.cancel_job, retention_days=context.settings.retention_days)
    await to_thread.run_sync(cancel, context.database, stored.row)
    return (await context.final_job(stored.job.id, _REASSEMBLY_SECONDS)).job


@router.post(
    "/{job_id}/retry",
    status_code=202,
    responses=ended_in_wait(Job) | problems(408, 409, 413, 429),
    openapi_extra=json_body(RetryOptions, required=False),
)
async def retry_job(
    response: Response, context: RequestContext, stored: OwnJob, wait: Wait = 0
) -> Job:
    """Read pages of a final job again. Earlier text stays readable until it is replaced."""
    options = parse_options(RetryOptions, await small_json(context.request))

    def reopen() -> None:
        context.require_room()
        if not options.model_fields_set and heal_if_damaged(context.services, stored):
            return
        retry = retry_spec(context, options, stored.job.model, stored.options)
        retries.retry_job(context.database, stored.row, retry)

    await to_thread.run_sync(reopen)
    job = (await context.final_job(stored.job.id, wait)).job
    tell_if_ended(response, wait, job)
    return job


@router.delete("/{job_id}", status_code=204)
def delete_job(context: RequestContext, stored: OwnJob) -> None:
    """Remove the job, its objects and its cached pages."""
    deletion.delete_job(context.database, stored.row)
    # The job is gone for good either way: a coordinator finishes what an outage stops here.
    with suppress(Unavailable):
        deletion.purge_job(context.database, context.storage, stored.row, stored.job.id)
