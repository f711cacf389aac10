"""/v1/files: upload a document first, and name it in a later call."""

from contextlib import suppress
from datetime import timedelta
from typing import Annotated, Any

import anyio
from anyio import to_thread
from fastapi import APIRouter, Depends, Query, Request, Response

from pagemill_api.audit_trail import write_line
from pagemill_api.body_schemas import BINARY, request_body
from pagemill_api.context import RequestContext
from pagemill_api.options import parse_options
from pagemill_api.problems import Responses, problems
from pagemill_api.protocols.files.shapes import (
    DeletedFile,
    File,
    FileList,
    FileQuery,
    SignedUrl,
    UploadFields,
)
from pagemill_api.protocols.files.signed_urls import signed_file, signed_path
from pagemill_api.streamed_reply import StreamedReply
from pagemill_api.uploads.forms import Form, read_form
from pagemill_core.errors import InvalidOption, Unavailable
from pagemill_core.ids import new_id
from pagemill_core.ledger.tenants import files
from pagemill_core.ledger.tenants.files import StoredFile
from pagemill_core.settings import KIB
from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.checked_reads import open_source
from pagemill_core.storage.file_names import storable_name
from pagemill_core.storage.sources import SourceWriter

router = APIRouter(prefix="/v1/files")

_BYTES = "application/octet-stream"
_CONTENT: Responses = {200: {"content": {_BYTES: {}}}, **problems(410)}


def _own_file(context: RequestContext, file_id: str) -> StoredFile:
    return files.find_file(context.database, context.tenant_id, file_id)


OwnFile = Annotated[StoredFile, Depends(_own_file)]


def _request_body() -> dict[str, Any]:
    form = UploadFields.model_json_schema()
    form["required"] = ["file"]
    form["properties"]["file"] = BINARY
    return request_body({"multipart/form-data": form})


@router.post("", responses=problems(408, 413, 415), openapi_extra=_request_body())
async def upload_file(context: RequestContext) -> File:
    """Keep a document for `/v1/jobs`, `/v1/ocr` and `/v1/chat/completions`."""
    settings, file_id = context.settings, new_id("file")
    writer = SourceWriter(
        context.storage, files.file_key(file_id), max_bytes=settings.max_document_bytes
    )

    def record(form: Form) -> StoredFile:
        fields, source = parse_options(UploadFields, form.fields), writer.describe(form.filename)
        lifetime = fields.lifetime(context.retention_days)
        writer.finish()
        return files.record_file(
            context.database,
            context.tenant_id,
            file_id,
            source,
            filename=storable_name(form.filename or file_id),
            purpose=fields.purpose,
            lifetime=lifetime,
            deadline=context.recording_deadline,
        )

    try:
        form = await read_form(
            context, UploadFields, KIB, lambda data: to_thread.run_sync(writer.write, data)
        )
        if not form.has_file:
            raise InvalidOption("The form has no `file`.")
        stored = await to_thread.run_sync(record, form)
        context.audit(200, file=stored.id)
        return File.of(stored)
    finally:
        with anyio.CancelScope(shield=True):
            await to_thread.run_sync(writer.abandon)


@router.get("")
def list_files(context: RequestContext, query: Annotated[FileQuery, Query()]) -> FileList:
    """Your files, newest first."""
    limit = query.limit or query.page_size
    found, total = files.list_files(
        context.database,
        context.tenant_id,
        purpose=query.purpose,
        after=query.after,
        skip=query.page * limit,
        limit=limit,
    )
    has_more = total > (query.page + 1) * limit
    return FileList(data=[File.of(file) for file in found], total=total, has_more=has_more)


@router.get("/{file_id}")
def get_file(file: OwnFile) -> File:
    return File.of(file)


@router.delete("/{file_id}")
def delete_file(context: RequestContext, file: OwnFile) -> DeletedFile:
    """Jobs that were made from the file have copies of their own."""
    files.expire_file(context.database, file.id)
    # The file is gone for good either way: a coordinator finishes what an outage stops here.
    with suppress(Unavailable):
        files.purge_files(context.database, context.storage, [file.id])
    return DeletedFile(id=file.id)


@router.get("/{file_id}/content", response_class=Response, responses=_CONTENT)
def get_file_content(context: RequestContext, file: OwnFile) -> Response:
    return _content(context.storage, file)


@router.get("/{file_id}/url")
def get_signed_url(
    context: RequestContext,
    file: OwnFile,
    expiry: Annotated[int, Query(ge=1, le=168, description="Hours.")] = 24,
) -> SignedUrl:
    """A link that needs no key. `/v1/ocr` knows it, and reads the file without fetching it."""
    path = signed_path(context.vault, context.caller, file.id, timedelta(hours=expiry))
    return SignedUrl(url=f"{context.request.base_url}{path}")


@router.get("/{file_id}/signed", response_class=Response, responses=_CONTENT)
def get_signed_file(request: Request, file_id: str, token: str) -> Response:
    """Where a signed URL leads. No key."""
    services = request.app.state.services
    file = signed_file(services, file_id, token)
    write_line(request.scope, 200, file=file.id)
    return _content(services.storage, file)


def _content(storage: Storage, file: StoredFile) -> Response:
    download = open_source(storage, file.source)
    headers = {"Content-Length": str(download.size), "Cache-Control": "private, no-store"}
    return StreamedReply(download.chunks, 200, headers, _BYTES)
