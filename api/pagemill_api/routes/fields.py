"""The fields that a job or a batch has extracted."""

from itertools import chain, islice

from fastapi import APIRouter, Response

from pagemill_api.context import OwnBatch, OwnJob, RequestContext
from pagemill_api.healing import read_healed, still_healing
from pagemill_api.problems import problems
from pagemill_api.streamed_reply import StreamedReply
from pagemill_core import batch_fields
from pagemill_core.errors import NoResult, NotReady
from pagemill_core.ledger.jobs.job_reads import StoredJob
from pagemill_core.resources import Fields
from pagemill_core.storage.field_objects import read_fields

router = APIRouter(prefix="/v1", tags=["results"], responses=problems(404, 409))


@router.get("/jobs/{job_id}/fields")
async def get_fields(context: RequestContext, stored: OwnJob) -> Fields:
    """The job's `schema`, filled, with the place of each value."""

    def read(stored: StoredJob) -> Fields:
        job = stored.job
        if job.extraction is None:
            raise NoResult("The job had no `schema`. Submit one, with this job as `job_id`.")
        if stored.fields_key:
            return read_fields(context.storage, stored.fields_key)
        if stored.is_healing:
            raise still_healing(job)
        if not job.is_final:
            raise NotReady(f"The job is {job.status}. Wait for it with ?wait=.")
        why = job.extraction.error or job.error
        raise NoResult(f"The job has no fields. {why.detail if why else 'Retry it.'}")

    return await read_healed(context, stored, read)


@router.get(
    "/batches/{batch_id}/fields",
    response_class=Response,
    responses={200: {"content": {batch_fields.MEDIA_TYPE: {}}}},
)
def get_batch_fields(context: RequestContext, stored: OwnBatch) -> Response:
    """JSON Lines: `job`, `filename`, `status` and `error`, and what the job's `/fields` gives."""
    if not stored.has_schema:
        raise NoResult("The batch had no `schema`.")
    if not stored.is_final:
        raise NotReady(f"The batch is {stored.batch.status}. Wait for it with ?wait=.")
    ours = context.database, context.storage, context.tenant_id
    lines = batch_fields.batch_fields(*ours, stored.batch.id)
    # The first are read now, while an outage can still be answered with a 503.
    first = list(islice(lines, 1))
    return StreamedReply(chain(first, lines), 200, {}, batch_fields.MEDIA_TYPE)
