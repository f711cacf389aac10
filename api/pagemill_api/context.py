"""What routes depend on: the process's services, the caller, and the caller's job."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Annotated, cast

from anyio import to_thread
from fastapi import Depends, Path, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from pagemill_api.uploads.admission import Admission
from pagemill_api.uploads.json_bodies import JsonBodies
from pagemill_api.waiting import JobWatch
from pagemill_core.errors import Unauthorized
from pagemill_core.ledger.batches.batch_reads import StoredBatch, find_batch, no_such_batch
from pagemill_core.ledger.jobs.job_reads import StoredJob, find_job, no_such_job
from pagemill_core.ledger.tenants.keys import Caller, authenticate
from pagemill_core.postgres.database import Database
from pagemill_core.services import Services


@dataclass(frozen=True, slots=True)
class Context:
    services: Services
    watch: JobWatch
    admission: Admission
    json_bodies: JsonBodies

    async def final_job(self, caller: Caller, job_id: str, seconds: float) -> StoredJob:
        """The job, as soon as it is final or the time is up."""
        read = partial(_find_job, self.services.database, caller, job_id)
        return await self.watch.until_final(job_id, read, seconds)


async def _context(request: Request) -> Context:
    return cast(Context, request.app.state.context)


AppContext = Annotated[Context, Depends(_context)]

_bearer = HTTPBearer(auto_error=False, description="A key from `pagemill keys create`.")


async def _caller(
    context: AppContext, header: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Caller:
    if header is None:
        raise Unauthorized("Send your key in the header `Authorization: Bearer KEY`.")
    caller = await to_thread.run_sync(authenticate, context.services.database, header.credentials)
    if caller is None:
        raise Unauthorized("This key is unknown or revoked. Ask the operator for a new one.")
    return caller


AuthenticatedCaller = Annotated[Caller, Depends(_caller)]


def _find_job(database: Database, caller: Caller, job_id: str) -> StoredJob:
    """The only way from an id in a path to a job, so that no route can forget the tenant."""
    if not re.fullmatch(r"job_[0-9a-z]+", job_id):
        raise no_such_job()
    return find_job(database, caller.tenant_id, job_id)


def _own_job(
    context: AppContext, caller: AuthenticatedCaller, job_id: Annotated[str, Path()]
) -> StoredJob:
    return _find_job(context.services.database, caller, job_id)


OwnJob = Annotated[StoredJob, Depends(_own_job)]


def _own_batch(
    context: AppContext, caller: AuthenticatedCaller, batch_id: Annotated[str, Path()]
) -> StoredBatch:
    if not re.fullmatch(r"batch_[0-9a-z]+", batch_id):
        raise no_such_batch()
    return find_batch(context.services.database, caller.tenant_id, batch_id)


OwnBatch = Annotated[StoredBatch, Depends(_own_batch)]
