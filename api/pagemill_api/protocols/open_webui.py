"""PUT /process, which Open WebUI calls as its external document loader."""

from typing import Annotated
from urllib.parse import unquote

from fastapi import APIRouter, Header, Response
from pydantic import BaseModel, Field

from pagemill_api.body_schemas import BINARY, request_body
from pagemill_api.options import JobOptions
from pagemill_api.problems import problems
from pagemill_api.protocols import streamed_json
from pagemill_api.protocols.conversion import RequestConversion
from pagemill_api.uploads.bodies import document_chunks
from pagemill_api.uploads.submission import submitting
from pagemill_core.document.page import CheckedBy
from pagemill_core.document.written import OMITTED_IF_NULL
from pagemill_core.exports.job_page import JobPage
from pagemill_core.exports.markdown.document import comment, page_markdown
from pagemill_core.resources import Job

router = APIRouter()


class LoadedMetadata(BaseModel):
    """No nulls and no lists, which vector stores refuse."""

    page: int = Field(description="From 0, as Open WebUI's own PDF loader counts.")
    page_label: str = Field(description="From 1.")
    total_pages: int
    job_id: str
    model: str
    part: Annotated[str | None, OMITTED_IF_NULL]
    warnings: Annotated[str | None, OMITTED_IF_NULL] = Field(description="Codes, with commas.")
    checked_by: Annotated[CheckedBy | None, OMITTED_IF_NULL]
    confidence: Annotated[float | None, OMITTED_IF_NULL]


class LoadedPage(BaseModel):
    page_content: str
    metadata: LoadedMetadata


@router.put(
    "/process",
    response_model=list[LoadedPage],
    responses=problems(408, 409, 413, 415, 429),
    openapi_extra=request_body({"application/octet-stream": BINARY}),
)
async def open_webui_process(
    conversion: RequestConversion,
    filename: Annotated[str, Header(alias="X-Filename", description="URL-quoted.")] = "",
) -> Response:
    """Open WebUI's external loader. A client that disconnects cancels the job."""
    context = conversion.context
    async with submitting(context) as submission:
        async for chunk in document_chunks(
            context.request, context.settings, context.max_document_bytes
        ):
            await submission.write(chunk)
        await conversion.follow(await submission.record_upload(JobOptions(), unquote(filename)))
    pages = await conversion.whole(spares_parts=True)
    return conversion.reply(streamed_json.array(_loaded(conversion.job, page) for page in pages))


def _loaded(job: Job, job_page: JobPage) -> LoadedPage:
    page = job_page.summary
    metadata = LoadedMetadata(
        page=page.number - 1,
        page_label=str(page.number),
        total_pages=job.page_counts.total or 0,
        job_id=job.id,
        model=job.model,
        part=page.part,
        warnings=page.error.code if page.error else ",".join(page.warnings) or None,
        checked_by=page.checked_by,
        confidence=page.confidence,
    )
    failure = page.error and comment(f"warning: {page.error.code}: {page.error.detail}")
    return LoadedPage(page_content=failure or page_markdown(job_page), metadata=metadata)
