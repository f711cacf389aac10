"""PUT /process, which Open WebUI calls as its external document loader."""

from typing import Annotated
from urllib.parse import unquote

from fastapi import APIRouter, Header, Response
from pydantic import BaseModel, Field

from pagemill_api.options import JobOptions
from pagemill_api.problems import problems
from pagemill_api.protocols import streamed_json
from pagemill_api.protocols.conversion import Conversion, RequestConversion
from pagemill_api.uploads.bodies import body_chunks
from pagemill_api.uploads.submission import submitting
from pagemill_core.exports.job_page import JobPage
from pagemill_core.exports.markdown.document import page_markdown
from pagemill_core.resources import Job
from pagemill_core.storage.sources import too_large

router = APIRouter()

_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


class LoadedMetadata(BaseModel):
    """No nulls and no lists, which vector stores refuse."""

    page: int = Field(description="From 0, as Open WebUI's own PDF loader counts.")
    page_label: str = Field(description="From 1.")
    total_pages: int
    job_id: str
    model: str


class LoadedPage(BaseModel):
    page_content: str
    metadata: LoadedMetadata


@router.put(
    "/process",
    response_model=list[LoadedPage],
    responses=problems(408, 409, 413, 415, 429),
    openapi_extra={"requestBody": {"required": True, "content": _BYTES}},
)
async def open_webui_process(
    conversion: RequestConversion,
    filename: Annotated[str, Header(alias="X-Filename", description="URL-quoted.")] = "",
) -> Response:
    """Open WebUI's external loader. A client that disconnects cancels the job."""
    await conversion.follow(await _submit(conversion, unquote(filename)))
    pages = await conversion.whole()
    return conversion.reply(streamed_json.array(_loaded(conversion.job, page) for page in pages))


async def _submit(conversion: Conversion, filename: str) -> str:
    settings = conversion.context.settings
    async with submitting(conversion.context) as submission:
        async for chunk in body_chunks(
            conversion.context.request,
            max_bytes=settings.max_document_bytes,
            too_large=too_large(settings.max_document_bytes),
            seconds=settings.upload_timeout_seconds,
        ):
            await submission.write(chunk)
        return await submission.record_upload(JobOptions(), filename)


def _loaded(job: Job, job_page: JobPage) -> LoadedPage:
    page = job_page.summary
    metadata = LoadedMetadata(
        page=page.number - 1,
        page_label=str(page.number),
        total_pages=job.page_counts.succeeded,
        job_id=job.id,
        model=job.model,
    )
    return LoadedPage(page_content=page_markdown(job_page), metadata=metadata)
