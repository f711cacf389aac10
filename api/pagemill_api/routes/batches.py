"""Many documents as one submission, with one progress figure and one webhook."""

import hashlib
import re
from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import unquote

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from pydantic import Field

from pagemill_api.context import AppContext, AuthenticatedCaller, Context, OwnBatch
from pagemill_api.job_specs import check_grant, check_source_url, new_job_spec, retry_spec
from pagemill_api.listing import DEFAULT_LIMIT, Cursor, Limit, Listing, listing
from pagemill_api.options import BatchSubmission, RetryOptions, parse_options
from pagemill_api.parameters import (
    IdempotencyKey,
    Wait,
    ended_in_wait,
    tell_if_ended,
)
from pagemill_api.problems import problems
from pagemill_api.uploads.json_bodies import json_body, small_json
from pagemill_core.addresses import WebTarget
from pagemill_core.as_typed import Keyword
from pagemill_core.errors import InvalidOption, UrlNotAllowed
from pagemill_core.ids import new_id
from pagemill_core.ledger.batches import batch_controls, batch_reads
from pagemill_core.ledger.batches.batch_controls import Input
from pagemill_core.ledger.batches.batch_reads import find_batch
from pagemill_core.ledger.jobs.job_controls import find_replayed
from pagemill_core.ledger.tenants.keys import Caller
from pagemill_core.resources import Batch, JobStatus, Resource
from pagemill_core.services import Services
from pagemill_core.storage.s3_urls import S3Url, relative_name
from pagemill_core.storage.sources import storable_name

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
    openapi_extra=json_body(BatchSubmission, required=True),
)
async def submit_batch(
    request: Request,
    response: Response,
    context: AppContext,
    caller: AuthenticatedCaller,
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> Batch:
    """Convert everything under an S3 prefix, or a list of URLs. Jobs are made as room appears."""
    async with context.json_bodies.read(request, caller.tenant_id) as body:
        batch_id = await to_thread.run_sync(
            _create, context.services, caller, body, idempotency_key or None
        )
    batch = await _final_batch(context, caller, batch_id, wait)
    response.headers["Location"] = f"/v1/batches/{batch_id}"
    tell_if_ended(response, wait, batch)
    return batch


@router.get("")
def list_batches(
    context: AppContext,
    caller: AuthenticatedCaller,
    status: Keyword[JobStatus] | None = None,
    limit: Limit = DEFAULT_LIMIT,
    cursor: Cursor = None,
) -> Listing[Batch]:
    """Your batches, newest first."""
    before = int(cursor) if cursor else None
    found = batch_reads.list_batches(
        context.services.database, caller.tenant_id, status=status, before=before, limit=limit + 1
    )
    return listing(found, limit, lambda stored: stored.batch, lambda stored: stored.row)


@router.get("/{batch_id}")
async def get_batch(
    context: AppContext, caller: AuthenticatedCaller, stored: OwnBatch, wait: Wait = 0
) -> Batch:
    if wait and not stored.is_final:
        return await _final_batch(context, caller, stored.batch.id, wait)
    return stored.batch


@router.get("/{batch_id}/skipped")
def list_skipped(
    context: AppContext, stored: OwnBatch, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None
) -> Listing[Skip]:
    """The inputs that became no job, and why."""
    skips = batch_reads.list_skips(
        context.services.database, stored.row, after=int(cursor or 0), limit=limit + 1
    )
    return listing(skips, limit, Skip.model_validate, lambda skip: skip.id)


@router.post("/{batch_id}/cancel", responses=problems(409))
def cancel_batch(context: AppContext, caller: AuthenticatedCaller, stored: OwnBatch) -> Batch:
    """Cancel its unfinished jobs, and admit no more."""
    database, settings = context.services.database, context.services.settings
    batch_controls.cancel_batch(database, stored.row, retention_days=settings.retention_days)
    return find_batch(database, caller.tenant_id, stored.batch.id).batch


@router.post(
    "/{batch_id}/retry",
    status_code=202,
    responses=ended_in_wait(Batch) | problems(408, 409, 413),
    openapi_extra=json_body(RetryOptions, required=False),
)
async def retry_batch(
    request: Request,
    response: Response,
    context: AppContext,
    caller: AuthenticatedCaller,
    stored: OwnBatch,
    wait: Wait = 0,
) -> Batch:
    """Retry the pages that did not succeed in each job, and go on with the inputs that are left."""
    options = parse_options(RetryOptions, await small_json(request))
    if options.pages:
        raise InvalidOption("pages: a batch's retry takes none. Retry the job itself.")

    def reopen() -> None:
        services = context.services
        retry = retry_spec(services, options, stored.batch.model, stored.options)
        batch_controls.retry_batch(services.database, stored.row, retry)

    await to_thread.run_sync(reopen)
    batch = await _final_batch(context, caller, stored.batch.id, wait)
    tell_if_ended(response, wait, batch)
    return batch


@router.delete("/{batch_id}", status_code=204)
def delete_batch(context: AppContext, stored: OwnBatch) -> None:
    """Remove the batch and its jobs. What was written to `output` stays."""
    batch_controls.delete_batch(context.services.database, stored.row)


async def _final_batch(context: Context, caller: Caller, batch_id: str, seconds: float) -> Batch:
    read = partial(find_batch, context.services.database, caller.tenant_id, batch_id)
    return (await context.watch.until_final(batch_id, read, seconds)).batch


def _create(
    services: Services, caller: Caller, body: dict[str, Any], idempotency_key: str | None
) -> str:
    options = parse_options(BatchSubmission, body)
    if (options.prefix is None) == (options.urls is None):
        raise InvalidOption("Give exactly one of `prefix` and `urls`.")
    prefix = S3Url.parse(options.prefix).as_folder() if options.prefix else None
    if prefix:
        check_grant(services, caller.tenant_id, prefix, write=False)
    spec = new_job_spec(
        services,
        options,
        public_id=new_id("batch"),
        tenant_id=caller.tenant_id,
        idempotency_key=idempotency_key,
        documents=options.prefix or options.urls,
    )
    if earlier := find_replayed(services.database, spec):
        return earlier
    services.storage.admit()
    inputs = list(_inputs(services, caller, options.urls or []))
    return batch_controls.create_batch(
        services.database, spec, prefix=str(prefix) if prefix else None, inputs=inputs
    )


def _inputs(services: Services, caller: Caller, urls: list[str]) -> Iterator[Input]:
    """Each has a name of its own, so that no two share an output."""
    taken: set[str] = set()
    for index, url in enumerate(urls):
        if not url:
            continue
        try:
            key = check_source_url(services, caller.tenant_id, url)
        except UrlNotAllowed as refusal:
            raise UrlNotAllowed(f"urls.{index}: {refusal.detail}") from None
        name = relative_name(storable_name(key if url.startswith("s3://") else _web_name(url)))
        while name in taken:
            name = f"{name}~{index + 1}"
        taken.add(name)
        yield Input(name, services.vault.seal(url))


def _web_name(url: str) -> str:
    """The host and path. A query counts only where no file is named, as it may be a signature."""
    target = WebTarget.parse(url)
    path, _, query = target.path_and_query.partition("?")
    name = target.host + unquote(path)
    if query and not _NAMES_A_DOCUMENT.search(path):
        name += "~" + hashlib.sha256(query.encode()).hexdigest()[:12]
    return name
