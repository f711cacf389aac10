"""A job in other formats than markdown and JSON."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Response

from pagemill_api.context import Context, OwnJob, RequestContext
from pagemill_api.healing import read_ahead, read_healed, still_healing
from pagemill_api.listing import Listing
from pagemill_api.problems import Responses, problems
from pagemill_api.routes.results import disposition, require_result
from pagemill_api.streamed_reply import StreamedReply
from pagemill_core import results
from pagemill_core.errors import NoResult, NotReady
from pagemill_core.export_names import SUFFIXES
from pagemill_core.exports import alto, hocr, plain_text
from pagemill_core.exports.chunks import packing
from pagemill_core.exports.job_page import JobPage
from pagemill_core.healing import reported
from pagemill_core.ledger.jobs.job_reads import StoredJob
from pagemill_core.resources import Chunk, Export
from pagemill_core.storage.checked_reads import open_source
from pagemill_core.storage.file_types import PDF
from pagemill_core.storage.object_keys import result_pdf_key

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["results"], responses=problems(404, 409))

MaxChars = Annotated[int, Query(ge=packing.LEAST_CHARS, le=packing.MOST_CHARS)]
Writer = Callable[[Iterable[JobPage]], Iterator[bytes]]

_BYTES = "application/octet-stream"
# These hold users' text, and come from the origin that the console's key belongs to.
_INERT = {"X-Content-Type-Options": "nosniff", "Content-Security-Policy": "sandbox"}


def _content(media_type: str) -> Responses:
    return {200: {"content": {media_type.partition(";")[0]: {}}}}


@router.get("/text", response_class=Response, responses=_content(plain_text.MEDIA_TYPE))
async def get_text(context: RequestContext, stored: OwnJob) -> Response:
    """Plain text. A form feed ends each page."""
    write = partial(_written, context, "txt", plain_text.text_document, plain_text.MEDIA_TYPE)
    return await read_healed(context, stored, write)


@router.get("/chunks", response_model=Listing[Chunk])
async def get_chunks(
    context: RequestContext, stored: OwnJob, max_chars: MaxChars = packing.USUAL_CHARS
) -> Response:
    """All of the document, in pieces for a search index."""
    writer = partial(packing.chunks_document, max_chars=max_chars)
    write = partial(_written, context, "chunks", writer, packing.MEDIA_TYPE)
    return await read_healed(context, stored, write)


@router.get("/hocr", response_class=Response, responses=_content(hocr.MEDIA_TYPE))
async def get_hocr(context: RequestContext, stored: OwnJob) -> Response:
    """Every word with its place, if the job had `exports=hocr`."""
    _asked_for(stored, "hocr")
    write = partial(_written, context, "hocr", hocr.hocr_document, hocr.MEDIA_TYPE)
    return await read_healed(context, stored, write)


@router.get("/alto", response_class=Response, responses=_content(alto.MEDIA_TYPE))
async def get_alto(context: RequestContext, stored: OwnJob) -> Response:
    """Every word with its place, as ALTO 4, if the job had `exports=alto`."""
    _asked_for(stored, "alto")
    write = partial(_written, context, "alto", alto.alto_document, alto.MEDIA_TYPE)
    return await read_healed(context, stored, write)


@router.get("/pdf", response_class=Response, responses=_content(PDF))
async def get_pdf(context: RequestContext, stored: OwnJob) -> Response:
    """The original pages with invisible text, if the job had `exports=pdf`."""

    def read(stored: StoredJob) -> Response:
        export, result = _asked_for(stored, "pdf"), stored.result
        require_result(context, stored)
        if stored.is_healing:
            raise still_healing(stored.job)
        if not (result and (key := result_pdf_key(result.key)) in result.checksums):
            if not stored.is_final:
                raise NotReady("The PDF is written when the job ends. Wait for that with ?wait=.")
            why = export.error.detail if export.error else "Retry the job to have it written."
            raise NoResult(f"The job has no PDF. {why}")
        download = results.open_result(context.storage, result, key)
        headers = disposition(stored.job, ".pdf") | {"Content-Length": str(download.size)}
        return StreamedReply(reported(context.database, stored, download.chunks), 200, headers, PDF)

    return await read_healed(context, stored, read)


@router.get("/source", response_class=Response, responses=_content(_BYTES) | problems(410))
def get_source(context: RequestContext, stored: OwnJob) -> Response:
    """The document as it came."""
    if not stored.source:
        error = NoResult if stored.is_final else NotReady
        raise error("The document has not been fetched from its URL.")
    download = open_source(context.storage, stored.source)
    headers = disposition(stored.job, "", "attachment") | {"Content-Length": str(download.size)}
    return StreamedReply(download.chunks, 200, headers | _INERT, _BYTES)


def _asked_for(stored: StoredJob, name: str) -> Export:
    for export in stored.job.exports:
        if export.format == name:
            return export
    raise NoResult(f"The job was not asked for this. Submit the document with `exports={name}`.")


def _written(
    context: Context, name: str, writer: Writer, media_type: str, stored: StoredJob
) -> Response:
    database, total = context.database, require_result(context, stored)
    pages = results.pages_for(name, database, context.storage, stored.row, total)
    if stored.job.status != "cancelled":
        pages = results.as_they_last_ended(database, stored.row, pages)
    headers = disposition(stored.job, SUFFIXES[name]) | _INERT
    return StreamedReply(writer(read_ahead(database, stored, pages)), 200, headers, media_type)
