"""The fields of all of a batch's jobs, as JSON Lines."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from pydantic import Field, JsonValue

from pagemill_core.errors import Healing, NoResult
from pagemill_core.healing import reporting_losses
from pagemill_core.ledger.jobs.job_reads import JobFilter, StoredJob, list_jobs
from pagemill_core.postgres.database import Database
from pagemill_core.resources import FieldFinding, FieldValue, JobStatus, Reason, Resource
from pagemill_core.results import PARALLEL_READS
from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.field_objects import read_fields

MEDIA_TYPE = "application/jsonl"
_JOBS_AT_A_TIME = 64


class JobFields(Resource):
    job: str
    filename: str | None
    status: JobStatus
    error: Reason | None
    data: JsonValue = Field(None, description="Null if the job has no fields.")
    fields: list[FieldValue] = Field(default_factory=list)
    findings: list[FieldFinding] = Field(default_factory=list)


def batch_fields(
    database: Database, storage: Storage, tenant_id: int, batch_id: str
) -> Iterator[bytes]:
    """A line for every job, newest first, so that one without fields is not missed."""
    listed = partial(list_jobs, database, tenant_id, JobFilter(batch=batch_id))
    before = None
    with ThreadPoolExecutor(PARALLEL_READS) as reads:
        while jobs := listed(before=before, limit=_JOBS_AT_A_TIME):
            yield b"".join(reads.map(partial(_line, database, storage), jobs))
            before = jobs[-1].row


def _line(database: Database, storage: Storage, stored: StoredJob) -> bytes:
    job = stored.job
    line = JobFields(job=job.id, filename=job.filename, status=job.status, error=job.error)
    if stored.fields_key:
        try:
            with reporting_losses(database, stored):
                line = line.model_copy(update=dict(read_fields(storage, stored.fields_key)))
        except (Healing, NoResult) as lost:
            line = line.model_copy(update={"error": Reason(code=lost.code, detail=lost.detail)})
    return line.model_dump_json().encode() + b"\n"
