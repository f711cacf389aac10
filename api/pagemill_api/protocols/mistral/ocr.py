"""Mistral's POST /v1/ocr."""

import json
from datetime import timedelta
from functools import partial
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from pagemill_api.body_schemas import json_body
from pagemill_api.context import Context
from pagemill_api.options import JobOptions, parse_options
from pagemill_api.problems import problems
from pagemill_api.protocols import streamed_json
from pagemill_api.protocols.conversion import WARNED_FIELDS_HEADER, Conversion, RequestConversion
from pagemill_api.protocols.documents import Document, Remote, document_at, document_in_file
from pagemill_api.protocols.foreign_options import profile_named
from pagemill_api.protocols.mistral.ocr_pages import OcrPage, PageShaper
from pagemill_api.protocols.mistral.ocr_request import OcrRequest, PageLayout
from pagemill_api.uploads.submission import submitting
from pagemill_core.document.written import OMITTED_IF_NULL
from pagemill_core.ledger.jobs.job_reads import JobFilter, list_jobs
from pagemill_core.resources import FieldFinding, FieldValue, Job

router = APIRouter()

# A job may succeed between a client's time-out and its next try.
_RESEND_WINDOW = timedelta(minutes=5)


class OcrUsage(BaseModel):
    pages_processed: int
    doc_size_bytes: int | None = Field(description="Null for a document given by its URL.")


class OcrReply(BaseModel):
    pages: list[OcrPage]
    model: str
    usage_info: OcrUsage
    document_annotation: str | None = Field(None, description="The filled schema, as JSON text.")
    fields: Annotated[list[FieldValue] | None, OMITTED_IF_NULL] = Field(
        None, description="As in `/fields`."
    )
    findings: Annotated[list[FieldFinding] | None, OMITTED_IF_NULL] = Field(
        None, description="As in `/fields`."
    )


@router.post(
    "/v1/ocr",
    response_model=OcrReply,
    responses=problems(408, 409, 410, 413, 415, 429),
    openapi_extra=json_body(OcrRequest),
)
async def mistral_ocr(conversion: RequestConversion) -> Response:
    """Mistral's OCR call. A request that is sent again joins the job that it started."""
    async with conversion.context.json_body() as body:
        layout, size = await _start(parse_options(OcrRequest, body), conversion)
    pages = map(PageShaper(layout, conversion.figure).shape, await conversion.whole())
    job = conversion.job
    usage = OcrUsage(pages_processed=job.page_counts.succeeded, doc_size_bytes=size)
    reply = OcrReply(pages=[], model=job.model, usage_info=usage).model_dump()
    if job.extraction and (fields := await to_thread.run_sync(conversion.fields)):
        reply |= fields.model_dump(mode="json")
        reply["document_annotation"] = json.dumps(reply.pop("data"), ensure_ascii=False)
        conversion.headers[WARNED_FIELDS_HEADER] = str(job.extraction.warned)
    reply["pages"] = streamed_json.HOLE
    return conversion.reply(streamed_json.filled(reply, streamed_json.array(pages)))


async def _start(asked: OcrRequest, conversion: Conversion) -> tuple[PageLayout, int | None]:
    context = conversion.context
    options = {
        "model": profile_named(asked.model, context.settings),
        "pages": asked.page_selection(),
        "figures": asked.include_image_base64 and asked.image_limit != 0,
        # Only then has every block a confidence of its own.
        **({"verify": "full"} if asked.confidence_scores_granularity in ("block", "word") else {}),
        **asked.checks(),
        **asked.extraction(),
    }
    if url := asked.document.url:
        document = await document_at(context, url, asked.document.document_name)
    else:
        document = await document_in_file(context, asked.document.file_id or "")
    identity, size = await to_thread.run_sync(document.identify)
    # The same work has the same `reference`, by which any API process finds its job.
    digest = context.vault.digest("ocr request", repr((identity, options)))
    job_options = parse_options(JobOptions, options | {"reference": f"ocr-{digest.hex()[:32]}"})
    job_id = await _join_or_submit(context, document, job_options)
    await conversion.follow(job_id, outlives_request=True)
    return asked.layout(), size


async def _join_or_submit(context: Context, document: Document, options: JobOptions) -> str:
    newest, which = partial(list_jobs, before=None, limit=1), JobFilter(reference=options.reference)
    found = await to_thread.run_sync(newest, context.database, context.tenant_id, which)
    earlier = found[0].job if found else None
    if earlier and _answers_again(earlier, document, context):
        return earlier.id
    # Requests that arrive together see the same earlier job, and so share one successor.
    key = f"{options.reference} after {earlier.id if earlier else 'none'}"
    async with submitting(context, key) as submission:
        return await document.submit(submission, options)


def _answers_again(job: Job, document: Document, context: Context) -> bool:
    if job.finished_at is None:
        return True
    is_recent = context.caller.arrived_at - job.finished_at < _RESEND_WINDOW
    # What lies at a URL may have changed.
    return job.status == "succeeded" and is_recent and not isinstance(document, Remote)
