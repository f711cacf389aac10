"""POST /v1/jobs."""

import base64
import binascii
from collections.abc import Iterator
from functools import partial
from typing import Any

from fastapi import APIRouter, Response

from pagemill_api.context import Context, RequestContext
from pagemill_api.options import JobOptions, JsonSubmission, parse_options
from pagemill_api.parameters import IdempotencyKey, Wait, ended_in_wait, tell_if_ended
from pagemill_api.problems import problems
from pagemill_api.uploads.bodies import body_chunks
from pagemill_api.uploads.forms import read_form
from pagemill_api.uploads.submission import Submission, submitting
from pagemill_core.errors import InvalidOption, UnsupportedType
from pagemill_core.resources import Job
from pagemill_core.settings import KIB, MIB
from pagemill_core.storage.sources import too_large
from pagemill_core.tracing import span

router = APIRouter(tags=["jobs"])

_LONGEST_OPTION_BYTES = 32 * KIB


def _request_body() -> dict[str, Any]:
    """By hand, because the route reads the body itself."""
    form = JobOptions.model_json_schema()
    form["required"] = ["file"]
    form["properties"] = {
        "file": {"type": "string", "format": "binary", "description": "A PDF or an image."},
        **form["properties"],
        "metadata": {"type": "string", "description": "A JSON object, returned as given."},
    }
    content = {
        "multipart/form-data": {"schema": form},
        "application/json": {"schema": JsonSubmission.model_json_schema()},
    }
    return {"requestBody": {"required": True, "content": content}}


@router.post(
    "/v1/jobs",
    status_code=202,
    responses=ended_in_wait(Job) | problems(404, 408, 413, 415, 429),
    openapi_extra=_request_body(),
)
async def submit_job(
    response: Response,
    context: RequestContext,
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Submit a document: a multipart `file`, or JSON with `url` or `base64`."""
    content_type = context.request.headers.get("content-type", "").partition(";")[0].strip().lower()
    readers = {"multipart/form-data": _from_form, "application/json": _from_json}
    if content_type not in readers:
        raise UnsupportedType(
            "Send the document as the multipart field `file` (curl -F file=@NAME), "
            "or send application/json with `url` or `base64`."
        )
    with span("submit", context.request.headers.get("traceparent")):
        job_id = await readers[content_type](context, idempotency_key or None)
    job = (await context.final_job(job_id, wait)).job
    response.headers["Location"] = f"/v1/jobs/{job_id}"
    tell_if_ended(response, wait, job)
    return job


async def _from_form(context: Context, idempotency_key: str | None) -> str:
    settings = context.settings
    max_field_bytes = max(settings.max_metadata_bytes * 8, _LONGEST_OPTION_BYTES)
    chunks = body_chunks(
        context.request,
        max_bytes=settings.max_document_bytes + 2 * max_field_bytes,
        too_large=too_large(settings.max_document_bytes),
        seconds=settings.upload_timeout_seconds,
    )
    async with submitting(context, idempotency_key) as submission:
        form = await read_form(
            context.request.headers["content-type"],
            chunks,
            max_field_bytes=max_field_bytes,
            check_fields=partial(parse_options, JobOptions),
            write_file=submission.write,
        )
        if not form.has_file:
            raise InvalidOption("The form has no `file`. A `url` or `base64` goes in a JSON body.")
        return await submission.record_upload(parse_options(JobOptions, form.fields), form.filename)


async def _from_json(context: Context, idempotency_key: str | None) -> str:
    async with submitting(context, idempotency_key) as submission, context.json_body() as body:
        return await _record(parse_options(JsonSubmission, body), submission)


async def _record(options: JsonSubmission, submission: Submission) -> str:
    if (options.url is None) == (options.base64 is None):
        raise InvalidOption("Give exactly one of `url` and `base64`.")
    if options.url:
        return await submission.record_url(options, options.url)
    for piece in decode_base64(options.base64 or ""):
        await submission.write(piece)
    return await submission.record_upload(options, None)


def decode_base64(text: str) -> Iterator[bytes]:
    """Takes a data URI, line breaks, the URL-safe alphabet and missing padding."""
    start = text.find(",") + 1 if text.startswith("data:") else 0
    carried = ""
    try:
        for offset in range(start, len(text), MIB):
            piece = carried + "".join(text[offset : offset + MIB].split())
            whole = len(piece) - len(piece) % 4
            yield base64.b64decode(piece[:whole], b"-_", validate=True)
            carried = piece[whole:]
        yield base64.b64decode(carried + "=" * (-len(carried) % 4), b"-_", validate=True)
    except (binascii.Error, ValueError):
        raise InvalidOption("base64: it is not valid base64.") from None
