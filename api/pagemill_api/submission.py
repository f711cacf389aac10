"""From a request's document and options to a recorded job: object first, row second."""

import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from urllib.parse import unquote

import anyio
import structlog
from anyio import to_thread

from pagemill_api.context import Context
from pagemill_api.options import (
    JobOptions,
    check_sampling,
    find_model,
    metadata_text,
    page_options_of,
)
from pagemill_core.errors import InvalidOption, Unavailable
from pagemill_core.ids import new_id
from pagemill_core.ledger import jobs
from pagemill_core.ledger.jobs import NewJob
from pagemill_core.ledger.keys import Caller
from pagemill_core.ledger.tenants import require_grant
from pagemill_core.object_keys import source_key
from pagemill_core.resources import PRIORITIES
from pagemill_core.s3_urls import LONGEST_KEY_BYTES, S3Url
from pagemill_core.sources import SourceWriter
from pagemill_core.tracing import current_trace_parent

log = structlog.get_logger()

# Bytes gathered before a visit to a thread.
_HANDFUL = 512 * 1024
# The longest that is appended to an output's name: `.figures/` and a figure's own name.
_OUTPUT_SUFFIX_BYTES = 40


class Submission:
    """Give it a document with `write` and end with `record_upload`, or call `record_url`."""

    def __init__(self, context: Context, caller: Caller, idempotency_key: str | None) -> None:
        self._services = services = context.services
        self._caller, self._idempotency_key = caller, idempotency_key
        self.job_id = new_id("job")
        self.writer = SourceWriter(
            services.storage,
            source_key(self.job_id, 0),
            max_bytes=services.settings.max_document_bytes,
        )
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
        self.writer.write(self._unwritten)
        self._unwritten.clear()

    def _record_upload(self, options: JobOptions, filename: str | None) -> str:
        self._flush()
        source = self.writer.describe()
        new = self._new_job(options, source.digest, filename, output_name=filename)
        if earlier := jobs.find_replayed(self._services.database, new):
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
        if url.startswith("s3://"):
            place = S3Url.parse(url)
            if not place.key or place.key.endswith("/"):
                raise InvalidOption("url: it names a folder, not an object.")
            self._require_grant(place, write=False)
            filename, output_name = place.key.rpartition("/")[2], place.key
        else:
            path = self._services.outbound.check(url).path_and_query.partition("?")[0]
            filename = output_name = unquote(path.rpartition("/")[2])
        new = self._new_job(options, url, filename, output_name=output_name)
        return self._create(replace(new, source_url=self._services.vault.seal(url)))

    def _new_job(
        self, options: JobOptions, document: str, filename: str | None, *, output_name: str | None
    ) -> NewJob:
        services = self._services
        model = find_model(services, options.model or services.settings.default_model)
        check_sampling(services, model, options)
        if options.webhook_url:
            services.outbound.check(options.webhook_url)
        return NewJob(
            public_id=self.job_id,
            tenant_id=self._caller.tenant_id,
            model=model.name,
            options=page_options_of(options),
            priority=PRIORITIES.index(options.priority),
            use_cache=options.cache,
            page_selection=options.pages,
            password=services.vault.seal(options.password) if options.password else None,
            filename=_printable(options.filename or filename),
            reference=options.reference,
            metadata=metadata_text(options.metadata, services.settings.max_metadata_bytes),
            webhook_url=options.webhook_url,
            output=self._output(options.output, options.filename or output_name),
            idempotency_key=self._idempotency_key,
            request_digest=self._request_digest(options, document),
            trace_parent=current_trace_parent(),
        )

    def _request_digest(self, options: JobOptions, document: str) -> bytes | None:
        if self._idempotency_key is None:
            return None
        # Without defaults, so that a replay still matches after a release adds an option.
        given = options.model_dump(include=set(JobOptions.model_fields), exclude_defaults=True)
        return self._services.vault.digest("request", json.dumps([document, given], sort_keys=True))

    def _output(self, prefix: str | None, name: str | None) -> str | None:
        if prefix is None:
            return None
        stem = S3Url.parse(prefix).child(_printable(name) or self.job_id)
        if len(stem.key.encode()) > LONGEST_KEY_BYTES - _OUTPUT_SUFFIX_BYTES:
            raise InvalidOption("output: with the file's name, it is too long for an S3 key.")
        self._require_grant(stem, write=True)
        return str(stem)

    def _require_grant(self, url: S3Url, *, write: bool) -> None:
        database, bucket = self._services.database, self._services.settings.s3_bucket
        require_grant(database, self._caller.tenant_id, url, write=write, own_bucket=bucket)

    def _create(self, new: NewJob) -> str:
        # Half the grace period, which leaves room for the store's clock to differ.
        allowed = timedelta(seconds=self._services.settings.orphan_grace_seconds / 2)
        job_id = jobs.create_job(
            self._services.database, new, deadline=self._caller.arrived_at + allowed
        )
        log.info("job accepted", job=job_id, model=new.model, key=self._caller.key_id)
        return job_id


@asynccontextmanager
async def submitting(
    context: Context, caller: Caller, idempotency_key: str | None = None
) -> AsyncIterator[Submission]:
    """Refuses a tenant that is over its limit before any of the document is read."""

    def admit() -> None:
        if not jobs.is_key_used(context.services.database, caller.tenant_id, idempotency_key):
            context.admission.check(caller.tenant_id)

    await to_thread.run_sync(admit)
    submission = Submission(context, caller, idempotency_key)
    try:
        yield submission
    finally:
        if submission.writer.has_loose_parts:
            with anyio.CancelScope(shield=True):
                await to_thread.run_sync(submission.writer.abandon)


def _printable(name: str | None) -> str | None:
    return re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]", "\ufffd", name[-1000:]) if name else None
