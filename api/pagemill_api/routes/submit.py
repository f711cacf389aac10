"""POST /v1/jobs."""

from typing import Any

from fastapi import APIRouter, Response

from pagemill_api.body_schemas import BINARY, request_body
from pagemill_api.context import Context, RequestContext
from pagemill_api.options import JobOptions, JsonSubmission, parse_options
from pagemill_api.parameters import IdempotencyKey, Wait, ended_in_wait, tell_if_ended
from pagemill_api.problems import problems
from pagemill_api.uploads.forms import read_form
from pagemill_api.uploads.submission import Submission, submitting
from pagemill_core.errors import InvalidOption, UnsupportedType
from pagemill_core.resources import Job
from pagemill_core.settings import KIB
from pagemill_core.tracing import span

router = APIRouter(tags=["jobs"])

_LONGEST_OPTION_BYTES = 32 * KIB


def _request_body() -> dict[str, Any]:
    form = JobOptions.model_json_schema()
    form["required"] = ["file"]
    form["properties"] = {
        "file": BINARY | {"description": "A PDF, an image, an Office file or the like."},
        **form["properties"],
        "metadata": {"type": "string", "description": "A JSON object, returned as given."},
    }
    as_json = JsonSubmission.model_json_schema()
    return request_body({"multipart/form-data": form, "application/json": as_json})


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
    max_field_bytes = max(context.settings.max_metadata_bytes * 8, _LONGEST_OPTION_BYTES)
    async with submitting(context, idempotency_key) as submission:
        form = await read_form(context, JobOptions, max_field_bytes, submission.write)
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
    return await submission.record_base64(options, options.base64 or "", None)
