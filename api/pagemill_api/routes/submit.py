"""POST /v1/jobs."""

import json
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from anyio import to_thread
from fastapi import APIRouter, Response
from pydantic import BaseModel, model_validator

from pagemill_api.body_schemas import BINARY, request_body
from pagemill_api.context import Context, RequestContext
from pagemill_api.options import JobOptions, JsonSubmission, parse_options
from pagemill_api.parameters import IdempotencyKey, Wait, ended_in_wait, tell_if_ended
from pagemill_api.problems import problems
from pagemill_api.uploads.forms import Form, read_form
from pagemill_api.uploads.submission import Submission, submitting
from pagemill_core.errors import (
    Forbidden,
    IdempotencyConflict,
    InvalidOption,
    NoResult,
    NotReady,
    UnsupportedType,
)
from pagemill_core.ledger.tenants.files import find_file
from pagemill_core.ledger.tenants.keys import UploadToken
from pagemill_core.ledger.tenants.upload_tokens import record_use
from pagemill_core.resources import Job
from pagemill_core.settings import KIB
from pagemill_core.tracing import span

router = APIRouter(tags=["jobs"])

_LONGEST_OPTION_BYTES = 32 * KIB
_SOURCES = ("url", "base64", "file_id", "job_id")

_Reader = Callable[[Context, str | None], Awaitable[str]]


class _NoOptions(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _refuse_any(cls, given: dict[str, Any]) -> dict[str, Any]:
        if given:
            raise Forbidden("The maker of an upload token fixes its options. Send only `file`.")
        return given


def _form() -> dict[str, Any]:
    form = JobOptions.model_json_schema()
    form["required"] = ["file"]
    form["properties"] = {
        "file": BINARY | {"description": "A PDF, an image, an Office file or the like."},
        **form["properties"],
        "metadata": {"type": "string", "description": "A JSON object, returned as given."},
        "schema": {"type": "string", "description": "A JSON Schema of fields to extract."},
    }
    return {"multipart/form-data": form}


_post = partial(
    router.post,
    status_code=202,
    responses=ended_in_wait(Job) | problems(404, 408, 409, 410, 413, 415, 429),
)


# A generated client has one function for a route, which sends JSON if the route takes that.
@_post(
    "/v1/jobs/upload",
    operation_id="upload_job",
    summary="Upload Job",
    description="The same as `POST /v1/jobs` with a multipart `file`.",
    openapi_extra=request_body(_form()),
)
@_post(
    "/v1/jobs",
    openapi_extra=request_body(_form() | {"application/json": JsonSubmission.model_json_schema()}),
)
async def submit_job(
    response: Response,
    context: RequestContext,
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Submit a multipart `file`, or JSON with `url`, `base64`, `file_id` or `job_id`."""
    content_type = context.request.headers.get("content-type", "").partition(";")[0].strip().lower()
    readers: dict[str, _Reader] = {
        "multipart/form-data": _from_form,
        "application/json": _from_json,
    }
    if content_type not in readers:
        raise UnsupportedType(
            "Send the document as the multipart field `file` (curl -F file=@NAME), "
            "or send application/json with `url` or `base64`."
        )
    if token := context.caller.token:
        if content_type != "multipart/form-data":
            raise Forbidden("An upload token takes a multipart `file`, and no other source.")
        readers[content_type] = partial(_with_token, token)
    with span("submit", context.request.headers.get("traceparent")):
        job_id = await readers[content_type](context, idempotency_key or None)
    job = await context.estimated(await context.final_job(job_id, wait))
    response.headers["Location"] = f"/v1/jobs/{job_id}"
    tell_if_ended(response, wait, job)
    return job


async def _from_form(context: Context, idempotency_key: str | None) -> str:
    async with submitting(context, idempotency_key) as submission:
        form = await _read_form(context, JobOptions, submission)
        return await submission.record_upload(parse_options(JobOptions, form.fields), form.filename)


async def _with_token(token: UploadToken, context: Context, _: str | None) -> str:
    """The token is the idempotency key, so it makes one job, and an upload may be repeated."""
    options = parse_options(JobOptions, json.loads(context.vault.open(token.sealed_options)))
    key = context.vault.digest("upload token", token.id).hex()
    try:
        async with submitting(context, key) as submission:
            form = await _read_form(context, _NoOptions, submission)
            parse_options(_NoOptions, form.fields)
            job_id = await submission.record_upload(options, form.filename)
    except IdempotencyConflict:
        raise Forbidden("This upload token was used for another file. Ask for a new one.") from None
    await to_thread.run_sync(record_use, context.database, token, job_id)
    return job_id


async def _read_form(context: Context, options: type[BaseModel], submission: Submission) -> Form:
    max_field_bytes = max(context.settings.max_metadata_bytes * 8, _LONGEST_OPTION_BYTES)
    form = await read_form(context, options, max_field_bytes, submission.write)
    if not form.has_file:
        raise InvalidOption("The form has no `file`. A `url` or `base64` goes in a JSON body.")
    return form


async def _from_json(context: Context, idempotency_key: str | None) -> str:
    async with submitting(context, idempotency_key) as submission, context.json_body() as body:
        return await _record(context, parse_options(JsonSubmission, body), submission)


async def _record(context: Context, options: JsonSubmission, submission: Submission) -> str:
    if sum(getattr(options, name) is not None for name in _SOURCES) != 1:
        raise InvalidOption("Give exactly one of `url`, `base64`, `file_id` and `job_id`.")
    if options.url:
        return await submission.record_url(options, options.url)
    if options.file_id:
        ours = context.database, context.tenant_id
        file = await to_thread.run_sync(find_file, *ours, options.file_id)
        return await submission.record_copy(options, file.source, file.filename)
    if options.job_id:
        return await _replay(context, options.job_id, options, submission)
    return await submission.record_base64(options, options.base64 or "", None)


async def _replay(
    context: Context, job_id: str, options: JobOptions, submission: Submission
) -> str:
    """The document, its name and its password are the earlier job's. No other option is."""
    if context.caller.scope != "all":
        raise Forbidden(
            "job_id: this reads an earlier job's document, which needs the scope `all`."
        )
    earlier = await to_thread.run_sync(context.find_job, job_id)
    if not earlier.source:
        error = NoResult if earlier.is_final else NotReady
        raise error(f"job_id: the document of {job_id} has not been fetched from its URL.")
    if earlier.sealed_password and not options.password:
        options = options.model_copy(
            update={"password": context.vault.open(earlier.sealed_password)}
        )
    return await submission.record_copy(options, earlier.source, earlier.job.filename)
