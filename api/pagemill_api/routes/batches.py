"""Many documents as one submission, with one progress figure and one webhook."""

import hashlib
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from anyio import to_thread
from fastapi import APIRouter, Response
from pydantic import Field

from pagemill_api.body_schemas import json_body
from pagemill_api.context import Context, OwnBatch, RequestContext
from pagemill_api.job_specs import check_grant, check_source_url, new_job_spec, retry_spec
from pagemill_api.listing import Listing, Paging
from pagemill_api.options import BatchSubmission, RetryOptions, parse_options
from pagemill_api.parameters import IdempotencyKey, Wait, ended_in_wait, tell_if_ended
from pagemill_api.problems import problems
from pagemill_api.uploads.json_bodies import small_json
from pagemill_core.addresses import WebTarget
from pagemill_core.as_typed import Keyword
from pagemill_core.errors import InvalidOption, UrlNotAllowed
from pagemill_core.ids import new_id
from pagemill_core.ledger.batches import batch_controls, batch_reads
from pagemill_core.ledger.batches.batch_controls import Input
from pagemill_core.ledger.jobs.job_controls import find_replayed
from pagemill_core.resources import Batch, JobStatus, Resource
from pagemill_core.storage.file_names import relative_name, storable_name
from pagemill_core.storage.s3_urls import S3Url

router = APIRouter(prefix="/v1/batches", tags=["batches"], responses=problems(404))

_NAMES_A_DOCUMENT = re.compile(r"\.(pdf|png|jpe?g|tiff?|jp2|webp|hei[cf]|avif|bmp|gif)$", re.I)


class Skip(Resource):
    name: str
    code: str = Field(description="`already_converted`, `unsupported_type` or `empty_file`.")
    detail: str


@router.post(
    "",
    status_code=202,
    responses=ended_in_wait(Batch) | problems(408, 413),
    openapi_extra=json_body(BatchSubmission),
)
async def submit_batch(
    response: Response,
    context: RequestContext,
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> Batch:
    """Convert everything under an S3 prefix, or a list of URLs. Jobs are made as room appears."""
    async with context.json_body() as body:
        batch_id = await to_thread.run_sync(_create, context, body, idempotency_key or None)
    context.audit(202, batch=batch_id)
    batch = (await context.final_batch(batch_id, wait)).batch
    response.headers["Location"] = f"/v1/batches/{batch_id}"
    tell_if_ended(response, wait, batch)
    return batch


@router.get("")
def list_batches(
    context: RequestContext, window: Paging, status: Keyword[JobStatus] | None = None
) -> Listing[Batch]:
    """Your batches, newest first."""
    found = batch_reads.list_batches(
        context.database,
        context.tenant_id,
        status=status,
        before=window.cursor,
        limit=window.limit + 1,
    )
    return window.listing(found, lambda stored: stored.batch, lambda stored: stored.row)


@router.get("/{batch_id}")
async def get_batch(context: RequestContext, batch_id: str, wait: Wait = 0) -> Batch:
    return (await context.final_batch(batch_id, wait)).batch


@router.get("/{batch_id}/skipped")
def list_skipped(context: RequestContext, stored: OwnBatch, window: Paging) -> Listing[Skip]:
    """The inputs that became no job, and why."""
    skips = batch_reads.list_skips(
        context.database, stored.row, after=window.cursor or 0, limit=window.limit + 1
    )
    return window.listing(skips, Skip.model_validate, lambda skip: skip.id)


@router.post("/{batch_id}/cancel", responses=problems(409))
def cancel_batch(context: RequestContext, stored: OwnBatch) -> Batch:
    """Cancel its unfinished jobs, and admit no more."""
    retention_days = context.settings.retention_days
    batch_controls.cancel_batch(context.database, stored.row, retention_days=retention_days)
    return context.find_batch(stored.batch.id).batch


@router.post(
    "/{batch_id}/retry",
    status_code=202,
    responses=ended_in_wait(Batch) | problems(408, 409, 413),
    openapi_extra=json_body(RetryOptions, required=False),
)
async def retry_batch(
    response: Response, context: RequestContext, stored: OwnBatch, wait: Wait = 0
) -> Batch:
    """Retry the pages that did not succeed in each job, and go on with the inputs that are left."""
    options = parse_options(RetryOptions, await small_json(context.request))
    if options.pages:
        raise InvalidOption("pages: a batch's retry takes none. Retry the job itself.")

    def reopen() -> None:
        retry = retry_spec(context, options, stored.batch.model, stored.options)
        batch_controls.retry_batch(context.database, stored.row, retry)

    await to_thread.run_sync(reopen)
    batch = (await context.final_batch(stored.batch.id, wait)).batch
    tell_if_ended(response, wait, batch)
    return batch


@router.delete("/{batch_id}", status_code=204)
def delete_batch(context: RequestContext, stored: OwnBatch) -> None:
    """Remove the batch and its jobs. What was written to `output` stays."""
    batch_controls.delete_batch(context.database, stored.row)


def _create(context: Context, body: dict[str, Any], idempotency_key: str | None) -> str:
    options = parse_options(BatchSubmission, body)
    if (options.prefix is None) == (options.urls is None):
        raise InvalidOption("Give exactly one of `prefix` and `urls`.")
    prefix = S3Url.parse(options.prefix).as_folder() if options.prefix else None
    if prefix:
        check_grant(context, prefix, write=False)
    spec = new_job_spec(
        context,
        options,
        public_id=new_id("batch"),
        idempotency_key=idempotency_key,
        documents=options.prefix or options.urls,
    )
    if earlier := find_replayed(context.database, spec):
        return earlier
    context.storage.admit()
    inputs = list(_inputs(context, options.urls or []))
    return batch_controls.create_batch(
        context.database, spec, prefix=str(prefix) if prefix else None, inputs=inputs
    )


def _inputs(context: Context, urls: list[str]) -> Iterator[Input]:
    """Each has a name of its own, so that no two share an output."""
    taken: set[str] = set()
    for index, url in enumerate(urls):
        if not url:
            continue
        try:
            key = check_source_url(context, url)
        except UrlNotAllowed as refusal:
            raise UrlNotAllowed(f"urls.{index}: {refusal.detail}") from None
        name = relative_name(storable_name(key if url.startswith("s3://") else _web_name(url)))
        while name in taken:
            name = f"{name}~{index + 1}"
        taken.add(name)
        yield Input(name, context.vault.seal(url))


def _web_name(url: str) -> str:
    """The host and path. A query counts only where no file is named, as it may be a signature."""
    target = WebTarget.parse(url)
    path, _, query = target.path_and_query.partition("?")
    name = target.host + unquote(path)
    if query and not _NAMES_A_DOCUMENT.search(path):
        name += "~" + hashlib.sha256(query.encode()).hexdigest()[:12]
    return name
