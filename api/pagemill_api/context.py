"""What routes depend on: the caller, the process's services, and the caller's job or batch."""

import re
from contextlib import AbstractAsyncContextManager, suppress
from datetime import UTC, timedelta
from functools import partial
from typing import Annotated, Any

from anyio import to_thread
from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from pagemill_api.access import require_access
from pagemill_api.audit_trail import write_line
from pagemill_api.estimates import Estimates
from pagemill_api.uploads.admission import Admission
from pagemill_api.uploads.json_bodies import JsonBodies
from pagemill_api.waiting import JobWatch
from pagemill_core.errors import NotFound, Unauthorized
from pagemill_core.ledger.batches.batch_reads import StoredBatch, find_batch, no_such_batch
from pagemill_core.ledger.jobs.job_reads import StoredJob, find_job, no_such_job
from pagemill_core.ledger.tenants.keys import Caller, authenticate
from pagemill_core.ledger.tenants.upload_tokens import TOKEN_PREFIX, authenticate_token
from pagemill_core.postgres.database import Database
from pagemill_core.resources import Job
from pagemill_core.services import Services


class Context:
    """Of one request. Only it leads from an id to a job, so that no route can forget the tenant."""

    def __init__(self, request: Request, caller: Caller) -> None:
        self.request, self.caller, self.tenant_id = request, caller, caller.tenant_id
        self.services: Services = request.app.state.services
        self.watch: JobWatch = request.app.state.watch
        self.estimates: Estimates = request.app.state.estimates
        self._admission: Admission = request.app.state.admission
        self._json_bodies: JsonBodies = request.app.state.json_bodies
        self.database, self.storage = self.services.database, self.services.storage
        self.settings, self.vault = self.services.settings, self.services.vault
        # Half the grace period, which leaves room for the store's clock to differ.
        allowed = timedelta(seconds=self.settings.orphan_grace_seconds / 2)
        self.recording_deadline = caller.arrived_at + allowed
        self.named_job: StoredJob | None = None
        """The one in the path, as it was when the request arrived."""

    @property
    def max_waiting_pages(self) -> int:
        return self.caller.max_waiting_pages or self.settings.max_waiting_pages

    @property
    def retention_days(self) -> float:
        own = self.caller.retention_days
        return self.settings.retention_days if own is None else own

    @property
    def max_document_bytes(self) -> int:
        token, most = self.caller.token, self.settings.max_document_bytes
        return min(token.max_bytes, most) if token and token.max_bytes else most

    def require_room(self) -> None:
        """On a thread."""
        self._admission.check(self.tenant_id, self.max_waiting_pages)

    def audit(self, status: int, **made: str) -> None:
        write_line(self.request.scope, status, **made)

    def json_body(self) -> AbstractAsyncContextManager[dict[str, Any]]:
        return self._json_bodies.read(self.request, self.tenant_id)

    def find_job(self, job_id: str) -> StoredJob:
        if not re.fullmatch(r"job_[0-9a-z]+", job_id):
            raise no_such_job()
        return find_job(self.database, self.tenant_id, job_id)

    def find_batch(self, batch_id: str) -> StoredBatch:
        if not re.fullmatch(r"batch_[0-9a-z]+", batch_id):
            raise no_such_batch()
        return find_batch(self.database, self.tenant_id, batch_id)

    async def final_job(self, job_id: str, seconds: float) -> StoredJob:
        """The job, as soon as it is final or the time is up."""
        return await self.watch.until_final(job_id, partial(self.find_job, job_id), seconds)

    async def estimated(self, stored: StoredJob) -> Job:
        """With an estimate, if it is still queued."""
        if self.estimates.is_needed(stored):
            return await to_thread.run_sync(self.estimates.added_to, stored)
        return stored.job

    async def final_batch(self, batch_id: str, seconds: float) -> StoredBatch:
        return await self.watch.until_final(batch_id, partial(self.find_batch, batch_id), seconds)


_bearer = HTTPBearer(
    auto_error=False, description="A key from `pagemill keys create`, or an upload token."
)


async def _authenticated(
    request: Request, header: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> Context:
    if header is None:
        raise Unauthorized("Send your key in the header `Authorization: Bearer KEY`.")
    return await to_thread.run_sync(_admitted, request, header.credentials)


def _admitted(request: Request, credentials: str) -> Context:
    """It also reads the path's job, which spares most requests a second visit to a thread."""
    caller = _find_caller(request.app.state.services.database, credentials)
    if caller is None:
        raise Unauthorized("This key is unknown or revoked. Ask the operator for a new one.")
    request.state.caller = caller
    if caller.expires_at and caller.expires_at <= caller.arrived_at:
        when = caller.expires_at.astimezone(UTC).strftime("%Y-%m-%d at %H:%M UTC")
        raise Unauthorized(f"This {'token' if caller.token else 'key'} expired on {when}.")
    require_access(caller, request.scope["route"].name, request.path_params)
    context = Context(request, caller)
    if job_id := request.path_params.get("job_id"):
        with suppress(NotFound):
            context.named_job = context.find_job(job_id)
    return context


def _find_caller(database: Database, credentials: str) -> Caller | None:
    # An operator's own key may begin as a token does.
    of_token = credentials.startswith(TOKEN_PREFIX) and authenticate_token(database, credentials)
    return of_token or authenticate(database, credentials)


RequestContext = Annotated[Context, Depends(_authenticated)]


async def _own_job(context: RequestContext, job_id: str) -> StoredJob:
    """`job_id` declares the path's parameter."""
    if context.named_job is None:
        raise no_such_job()
    return context.named_job


def _own_batch(context: RequestContext, batch_id: str) -> StoredBatch:
    return context.find_batch(batch_id)


OwnJob = Annotated[StoredJob, Depends(_own_job)]
OwnBatch = Annotated[StoredBatch, Depends(_own_batch)]
