"""From a request's document and options to a recorded job: object first, row second."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from datetime import timedelta

import anyio
import structlog
from anyio import to_thread

from pagemill_api.context import Context
from pagemill_api.job_specs import check_grant, check_source_url, new_job_spec
from pagemill_api.options import (
    JobOptions,
)
from pagemill_core.errors import Unavailable
from pagemill_core.ids import new_id
from pagemill_core.ledger.jobs import job_controls
from pagemill_core.ledger.jobs.job_controls import NewJob
from pagemill_core.ledger.tenants.keys import Caller
from pagemill_core.storage.object_keys import source_key
from pagemill_core.storage.s3_urls import S3Url
from pagemill_core.storage.sources import SourceMeter, SourceWriter, storable_name

log = structlog.get_logger()

# Bytes gathered before a visit to a thread.
_HANDFUL = 512 * 1024


class Submission:
    """Give it a document with `write` and end with `record_upload`, or call `record_url`."""

    def __init__(
        self, context: Context, caller: Caller, idempotency_key: str | None, *, is_key_used: bool
    ) -> None:
        self._services = services = context.services
        self._caller, self._idempotency_key = caller, idempotency_key
        self._is_key_used = is_key_used
        self.job_id = new_id("job")
        key, limit = source_key(self.job_id, 0), services.settings.max_document_bytes
        self.writer = SourceWriter(services.storage, key, max_bytes=limit)
        # A replay is only compared with the first request, so it needs nothing of the store.
        self._intake = SourceMeter(key, max_bytes=limit) if is_key_used else self.writer
        self._unwritten = bytearray()

    async def write(self, data: bytes) -> None:
        self._unwritten += data
        if len(self._unwritten) >= _HANDFUL:
            await to_thread.run_sync(self._flush)

    async def record_upload(self, options: JobOptions, filename: str | None) -> str:
        """Returns the job's id, which is an earlier job's if the request is a replay."""
        return await to_thread.run_sync(self._record_upload, options, filename)

    async def record_url(self, options: JobOptions, url: str) -> str:
        return await to_thread.run_sync(self._record_url, options, url)

    def _flush(self) -> None:
        self._intake.write(self._unwritten)
        self._unwritten.clear()

    def _record_upload(self, options: JobOptions, filename: str | None) -> str:
        self._flush()
        source = self._intake.describe()
        new = self._new_job(options, source.digest, filename)
        if earlier := self._replayed(new):
            return earlier
        self.writer.finish()
        job_id = self._create(
            replace(
                new,
                source_key=source.key,
                source_digest=source.digest,
                source_bytes=source.size,
                media_type=source.media_type,
            )
        )
        if job_id != self.job_id:
            with suppress(Unavailable):
                self._services.storage.delete([source.key])
        return job_id

    def _record_url(self, options: JobOptions, url: str) -> str:
        name = check_source_url(self._services, self._caller.tenant_id, url)
        new = self._new_job(options, url, name)
        if earlier := self._replayed(new):
            return earlier
        self._services.storage.admit()
        return self._create(replace(new, source_url=self._services.vault.seal(url)))

    def _replayed(self, new: NewJob) -> str | None:
        earlier = job_controls.find_replayed(self._services.database, new)
        if self._is_key_used and not earlier:
            raise Unavailable("The job of this Idempotency-Key has just gone. Submit it again.")
        return earlier

    def _new_job(self, options: JobOptions, document: str, filename: str | None) -> NewJob:
        spec = new_job_spec(
            self._services,
            options,
            public_id=self.job_id,
            tenant_id=self._caller.tenant_id,
            idempotency_key=self._idempotency_key,
            documents=document,
        )
        name = storable_name(options.filename or filename or "")
        new = NewJob(**spec.values(), filename=name or None)
        if spec.output is None:
            return new
        stem = S3Url.parse(spec.output).output_stem(name or self.job_id)
        check_grant(self._services, self._caller.tenant_id, stem, write=True)
        return replace(new, output=str(stem))

    def _create(self, new: NewJob) -> str:
        # Half the grace period, which leaves room for the store's clock to differ.
        allowed = timedelta(seconds=self._services.settings.orphan_grace_seconds / 2)
        job_id = job_controls.create_job(
            self._services.database, new, deadline=self._caller.arrived_at + allowed
        )
        log.info("job accepted", job=job_id, model=new.model, key=self._caller.key_id)
        return job_id


@asynccontextmanager
async def submitting(
    context: Context, caller: Caller, idempotency_key: str | None = None
) -> AsyncIterator[Submission]:
    """Refuses a tenant that is over its limit before any of the document is read."""

    def begin() -> Submission:
        is_used = job_controls.is_key_used(
            context.services.database, caller.tenant_id, idempotency_key
        )
        if not is_used:
            context.admission.check(caller.tenant_id)
        return Submission(context, caller, idempotency_key, is_key_used=is_used)

    submission = await to_thread.run_sync(begin)
    try:
        yield submission
    finally:
        if submission.writer.has_loose_parts:
            with anyio.CancelScope(shield=True):
                await to_thread.run_sync(submission.writer.abandon)
