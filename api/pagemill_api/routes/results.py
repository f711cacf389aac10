"""A job's text: whole, page by page, and its figures."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Annotated
from urllib.parse import quote

from anyio import to_thread
from fastapi import APIRouter, Path, Response

from pagemill_api.context import Context, OwnJob, RequestContext
from pagemill_api.healing import read_ahead, read_healed, still_healing
from pagemill_api.listing import Listing, Paging
from pagemill_api.problems import Responses, problems
from pagemill_api.streamed_reply import StreamedReply
from pagemill_core import results
from pagemill_core.as_typed import Keyword
from pagemill_core.errors import NoResult, NotFound, NotReady, Unavailable
from pagemill_core.exports import json
from pagemill_core.exports.markdown import document as markdown
from pagemill_core.exports.outline import outline
from pagemill_core.healing import reported
from pagemill_core.ledger.jobs.job_reads import StoredJob
from pagemill_core.ledger.pages import page_reads, previews
from pagemill_core.resources import Job, Outline, Page, PageLines, PageStatus, PageSummary
from pagemill_core.storage.checked_reads import ObjectLost, read_jpeg
from pagemill_core.storage.object_keys import result_pages_key

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["results"], responses=problems(404))

PageNumber = Annotated[int, Path(ge=0, lt=2**31)]
PREVIEW_SECONDS = 30
RENDERINGS_A_REQUEST = 3

_JPEG: Responses = {200: {"content": {"image/jpeg": {}}}}
_MARKDOWN: Responses = {200: {"content": {"text/markdown": {"schema": {"type": "string"}}}}}


class JobWithPages(Job):
    pages: list[Page]


@router.get("/markdown", response_class=Response, responses=_MARKDOWN | problems(409))
async def get_markdown(context: RequestContext, stored: OwnJob) -> Response:
    """The whole document. Each page opens with a comment that gives its number and its fate."""
    return await read_healed(context, stored, partial(_markdown, context))


def _markdown(context: Context, stored: StoredJob) -> Response:
    database, storage, job = context.database, context.storage, stored.job
    total = require_result(context, stored)
    headers = disposition(job, ".md")
    if stored.result:
        try:
            download = results.open_result(storage, stored.result, stored.result.key)
        except ObjectLost:
            # A retry may take hours to write the next result, and the pages can stand in.
            if job.is_final or stored.is_healing:
                raise
        else:
            headers["Content-Length"] = str(download.size)
            chunks = reported(database, stored, download.chunks)
            return StreamedReply(chunks, 200, headers, markdown.MEDIA_TYPE)
    pages = results.read_pages(database, storage, stored.row, total)
    # A cancelled job's pages may still be on their way to `cancelled`.
    if job.status != "cancelled":
        pages = results.as_they_last_ended(database, stored.row, pages)
    text = markdown.markdown_document(read_ahead(database, stored, pages))
    if total == 1:
        return Response(b"".join(text), 200, headers, markdown.MEDIA_TYPE)
    return StreamedReply(text, 200, headers, markdown.MEDIA_TYPE)


@router.get("/json", response_model=JobWithPages, responses=problems(409))
async def get_json(context: RequestContext, stored: OwnJob) -> Response:
    """The job and all its pages with their text."""
    return await read_healed(context, stored, partial(_json, context))


def _json(context: Context, stored: StoredJob) -> Response:
    database, storage, job = context.database, context.storage, stored.job
    total = require_result(context, stored)
    array: Iterator[bytes]
    if stored.is_healing:
        raise still_healing(job)
    if stored.result and job.is_final:
        download = results.open_result(storage, stored.result, result_pages_key(stored.result.key))
        array = reported(database, stored, download.chunks)
    else:
        pages = results.read_pages(database, storage, stored.row, total)
        array = json.json_array(read_ahead(database, stored, pages))
    document = json.json_document(job, array)
    return StreamedReply(document, 200, disposition(job, ".json"), json.MEDIA_TYPE)


@router.get("/outline", responses=problems(409))
async def get_outline(context: RequestContext, stored: OwnJob) -> Outline:
    """The tree of the document's headings."""

    def read(stored: StoredJob) -> Outline:
        total = require_result(context, stored)
        return outline(results.read_pages(context.database, context.storage, stored.row, total))

    return await read_healed(context, stored, read)


@router.get("/pages")
def list_pages(
    context: RequestContext,
    stored: OwnJob,
    window: Paging,
    status: Keyword[PageStatus] | None = None,
) -> Listing[PageSummary]:
    """The pages in order, without their text."""
    pages = page_reads.list_pages(
        context.database,
        stored.row,
        after=window.cursor or 0,
        limit=window.limit + 1,
        status=status,
    )
    return window.listing(pages, lambda page: page.summary, lambda page: page.summary.number)


@router.get("/pages/{number}")
async def get_page(context: RequestContext, stored: OwnJob, number: PageNumber) -> Page:
    """One page with its text, also while the job runs."""

    def read(stored: StoredJob) -> Page:
        page = page_reads.find_page(context.database, stored.row, number)
        return json.page_resource(results.read_page(context.storage, page))

    return await read_healed(context, stored, read)


@router.get("/pages/{number}/lines", responses=problems(409))
async def get_page_lines(context: RequestContext, stored: OwnJob, number: PageNumber) -> PageLines:
    """The lines and words of one page, with their boxes and confidences."""

    def read(stored: StoredJob) -> PageLines:
        page = page_reads.find_page(context.database, stored.row, number)
        if page.result_key is None and page.summary.status in ("pending", "running"):
            raise NotReady(f"Page {number} has not been read yet. Wait for the job with ?wait=.")
        lines = results.read_lines(context.storage, page).lines
        return PageLines.model_construct(number=number, lines=lines)

    return await read_healed(context, stored, read)


@router.get("/pages/{number}/image", response_class=Response, responses=_JPEG | problems(409))
async def get_page_image(context: RequestContext, stored: OwnJob, number: PageNumber) -> Response:
    """A preview of the upright page, which a coordinator renders when it is first asked for."""
    database, storage = context.database, context.storage
    ask = partial(previews.request_preview, database, stored.row, number)
    watched_id = previews.watched_id(stored.job.id, number)
    for _ in range(RENDERINGS_A_REQUEST):
        preview = await context.watch.until_final(watched_id, ask, PREVIEW_SECONDS)
        if preview.error_detail:
            raise NoResult(f"This page has no image. {preview.error_detail}")
        if (key := preview.image_key) is None:
            raise Unavailable("No coordinator has rendered the page yet. Try again shortly.")
        try:
            image = await to_thread.run_sync(read_jpeg, storage, key, preview.image_digest)
            return Response(image, media_type="image/jpeg")
        except ObjectLost:
            await to_thread.run_sync(previews.render_again, database, stored.row, number, key)
    raise NoResult("This page has no image. Storage loses it each time that it is rendered.")


@router.get("/figures/{name}", response_class=Response, responses=_JPEG | problems(409))
async def get_figure(context: RequestContext, stored: OwnJob, name: str) -> Response:
    """A crop that the markdown links to, if the job had the option `figures`."""
    match = re.fullmatch(r"p([0-9]{1,9})-[0-9]+\.jpg", name)

    def read(stored: StoredJob) -> Response:
        page = match and page_reads.find_page(context.database, stored.row, int(match[1]))
        if page and page.is_lost and page.summary.status in ("pending", "running"):
            raise still_healing(stored.job)
        if not (page and name in page.figures):
            raise NotFound("This job has no such figure.")
        (image,) = results.read_figures(context.storage, page, [name])
        return Response(image, media_type="image/jpeg")

    return await read_healed(context, stored, read)


def require_result(context: Context, stored: StoredJob) -> int:
    """The number of pages. During a retry the earlier result is served, if there was one."""
    job = stored.job
    had_pages = partial(page_reads.had_pages_before_retry, context.database, stored.row)
    if not (job.is_final or stored.result or (job.revision > 1 and had_pages())):
        raise NotReady(
            f"The job is {job.status}. Wait for it with ?wait=, or read its finished pages now."
        )
    if job.page_counts.total is None:
        why = job.error.detail if job.error else "The job was cancelled first."
        raise NoResult(f"The document was never opened. {why}")
    return job.page_counts.total


def disposition(job: Job, suffix: str, kind: str = "inline") -> dict[str, str]:
    name = re.split(r"[/\\]", job.filename or "")[-1][-200:] or job.id
    return {"Content-Disposition": f"{kind}; filename*=UTF-8''{quote(name, safe='')}{suffix}"}
