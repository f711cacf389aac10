"""From a request's document and options to a recorded job: object first, row second."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import replace

import anyio
from anyio import to_thread

from pagemill_api.context import Context
from pagemill_api.job_specs import check_grant, check_source_url, new_job_spec
from pagemill_api.options import JobOptions
from pagemill_core.base64_text import decode_base64
from pagemill_core.errors import Forbidden, Unavailable
from pagemill_core.ids import new_id
from pagemill_core.ledger.jobs.job_controls import NewJob, create_job, find_replayed, is_key_used
from pagemill_core.settings import KIB
from pagemill_core.storage.checked_reads import open_source
from pagemill_core.storage.file_names import storable_name
from pagemill_core.storage.object_keys import source_key
from pagemill_core.storage.s3_urls import S3Url
from pagemill_core.storage.sources import SourceMeter, SourceWriter, StoredSource

# Bytes gathered before a visit to a thread.
_HANDFUL = 512 * KIB


class Submission:
    """Give it a document with `write` and end with `record_upload`, or call another `record_`."""

    def __init__(self, context: Context, idempotency_key: str | None) -> None:
        """On a thread. Refuses a tenant that is over its limit before the document is read."""
        self._context, self._idempotency_key = context, idempotency_key
        self._is_replay = is_key_used(context.database, context.tenant_id, idempotency_key)
        if not self._is_replay:
            if context.caller.token and context.caller.token.job:
                raise Forbidden("This upload token has been used. Ask for a new one.")
            context.require_room()
        self._job_id = new_id("job")
        key, limit = source_key(self._job_id, 0), context.max_document_bytes
        self.writer = SourceWriter(context.storage, key, max_bytes=limit)
        # A replay is only compared with the first request, so it needs nothing of the store.
        self._intake = SourceMeter(key, max_bytes=limit) if self._is_replay else self.writer
        self._unwritten = bytearray()

    async def write(self, data: bytes) -> None:
        self._unwritten += data
        if len(self._unwritten) >= _HANDFUL:
            await to_thread.run_sync(self._flush)

    async def record_upload(self, options: JobOptions, filename: str | None) -> str:
        """Returns the job's id, which is an earlier job's if the request is a replay."""
        return await to_thread.run_sync(self._record_upload, options, filename)

    async def record_base64(self, options: JobOptions, text: str, filename: str | None) -> str:
        for piece in decode_base64(text):
            await self.write(piece)
        return await self.record_upload(options, filename)

    async def record_copy(
        self, options: JobOptions, source: StoredSource, filename: str | None
    ) -> str:
        """The job has its own copy, and outlives the file or the job that it came from."""
        download = await to_thread.run_sync(open_source, self._context.storage, source)
        with closing(download.chunks) as chunks:
            while piece := await to_thread.run_sync(next, chunks, b""):
                await self.write(piece)
        return await self.record_upload(options, filename)

    async def record_url(self, options: JobOptions, url: str) -> str:
        return await to_thread.run_sync(self._record_url, options, url)

    def _flush(self) -> None:
        self._intake.write(self._unwritten)
        self._unwritten.clear()

    def _record_upload(self, options: JobOptions, filename: str | None) -> str:
        self._flush()
        source = self._intake.describe(options.filename or filename)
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
        if job_id != self._job_id:
            with suppress(Unavailable):
                self._context.storage.delete([source.key])
        return job_id

    def _record_url(self, options: JobOptions, url: str) -> str:
        name = check_source_url(self._context, url)
        new = self._new_job(options, url, name)
        if earlier := self._replayed(new):
            return earlier
        self._context.storage.admit()
        return self._create(replace(new, source_url=self._context.vault.seal(url)))

    def _replayed(self, new: NewJob) -> str | None:
        earlier = find_replayed(self._context.database, new)
        if self._is_replay and not earlier:
            raise Unavailable("The job of this Idempotency-Key has just gone. Submit it again.")
        if earlier:
            self._context.audit(202, job=earlier)
        return earlier

    def _new_job(self, options: JobOptions, document: str, filename: str | None) -> NewJob:
        spec = new_job_spec(
            self._context,
            options,
            public_id=self._job_id,
            idempotency_key=self._idempotency_key,
            documents=document,
        )
        name = storable_name(options.filename or filename or "")
        new = NewJob(**spec.values(), filename=name or None)
        if spec.output is None:
            return new
        stem = S3Url.parse(spec.output).output_stem(name or self._job_id)
        check_grant(self._context, stem, write=True)
        return replace(new, output=str(stem))

    def _create(self, new: NewJob) -> str:
        job_id = create_job(self._context.database, new, deadline=self._context.recording_deadline)
        self._context.audit(202, job=job_id)
        return job_id


@asynccontextmanager
async def submitting(
    context: Context, idempotency_key: str | None = None
) -> AsyncIterator[Submission]:
    submission = await to_thread.run_sync(Submission, context, idempotency_key)
    try:
        yield submission
    finally:
        if submission.writer.has_loose_parts:
            with anyio.CancelScope(shield=True):
                await to_thread.run_sync(submission.writer.abandon)
