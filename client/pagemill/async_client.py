"""`pagemill.AsyncClient`, which also does the work of `pagemill.Client`."""

import json
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import date
from pathlib import Path
from typing import Self, Unpack, get_args

from pydantic import BaseModel, ValidationError

from pagemill.address import require_address
from pagemill.as_typed import trimmed
from pagemill.batches import AsyncBatches
from pagemill.connections import AsyncConnections, Connections
from pagemill.downloads import Format
from pagemill.errors import InvalidFields, JobFailed
from pagemill.events import follow
from pagemill.healing import HealingCheck
from pagemill.options import JobOptions, RetryOptions, as_sent
from pagemill.resources import (
    FINAL,
    Chunk,
    Document,
    Event,
    Fields,
    Job,
    Line,
    Model,
    Page,
    PageFindings,
    PageSummary,
    Resource,
    Section,
    UploadToken,
)
from pagemill.transport import Transport, idempotency_header, segment
from pagemill.uploads import Form, Source, name_of, opened, reference_to
from pagemill.waiting import wait_until_final


class _Pages(Resource):
    pages: list[Page]


class _Lines(Resource):
    lines: list[Line]


class _Outline(Resource):
    sections: list[Section]


class _Chunks(Resource):
    items: list[Chunk]


class _Secret(Resource):
    secret: str


class AsyncClient:
    """`Client` for asyncio, which tasks may share. Cancelling a call leaves its job running."""

    _connections: type[Connections] = AsyncConnections

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 60,
        retry_seconds: float = 120,
    ) -> None:
        address = require_address(url, api_key)
        self.url, self.api_key = address.url, address.key
        self._transport = Transport(address, self._connections(self.url), timeout, retry_seconds)
        self.batches = AsyncBatches(self._transport)

    @classmethod
    @asynccontextmanager
    async def local(
        cls,
        model: str | None = None,
        *,
        backend: str | None = None,
        server: str | None = None,
        extraction_model: str | None = None,
    ) -> AsyncIterator[Self]:
        """`Client.local`, for an `async with` block."""
        from pagemill.client import Client

        async with (
            AsyncConnections.entered(
                Client.local(
                    model, backend=backend, server=server, extraction_model=extraction_model
                )
            ) as local,
            cls(local.url, local.api_key, retry_seconds=30) as client,
        ):
            yield client

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._transport.connections.close()

    async def convert(
        self,
        source: Source | None = None,
        *,
        job_id: str | None = None,
        file_id: str | None = None,
        allow_partial: bool = False,
        timeout: float | None = None,
        on_progress: Callable[[Job], object] | None = None,
        idempotency_key: str | None = None,
        **options: Unpack[JobOptions],
    ) -> Document:
        """Submits, waits and downloads. Raises `JobFailed` unless every page succeeded."""
        job = await self.submit(
            source, job_id=job_id, file_id=file_id, idempotency_key=idempotency_key, **options
        )
        model = schema if isinstance(schema := options.get("schema"), type) else None
        # Once more for each healing. The service ends them after a few.
        while True:
            job = await self.wait(job, timeout=timeout, on_progress=on_progress)
            if job.status != "succeeded" and not (allow_partial and job.status == "partial"):
                raise JobFailed(job)
            with HealingCheck(job) as check:
                markdown = await self.markdown(job)
                fields = await self.fields(job, schema=model) if job.extraction else None
            warnings = await self._warnings(job) if job.page_counts.warned else {}
            if check.is_current(await self.job(job)):
                return Document(markdown, job, warnings, fields)

    async def _warnings(self, job: Job) -> dict[int, list[str]]:
        pages = self.page_summaries(job, status="succeeded")
        return {page.number: page.warnings async for page in pages if page.warnings}

    async def submit(
        self,
        source: Source | None = None,
        *,
        job_id: str | None = None,
        file_id: str | None = None,
        idempotency_key: str | None = None,
        **options: Unpack[JobOptions],
    ) -> Job:
        """Returns as soon as the job is recorded. However often it is sent, it makes one job."""
        headers, given = idempotency_header(idempotency_key), as_sent(options)
        stored = {name: id for name, id in (("job_id", job_id), ("file_id", file_id)) if id}
        if len(stored) + (source is not None) != 1:
            raise TypeError("Give exactly one of a document, `job_id` and `file_id`.")
        if source is None or reference_to(source):
            body = given | stored | reference_to(source)
            return await self._transport.fetch(Job, "POST", "/v1/jobs", body=body, headers=headers)
        async with self._transport.connections.entered(opened(source)) as file:
            form = Form(file, name_of(source), given)
            return await self._transport.fetch(Job, "POST", "/v1/jobs", body=form, headers=headers)

    async def job(self, job: Job | str, *, wait: float = 0) -> Job:
        """The job as it is now or, within `wait` seconds, as it ends."""
        return await self._transport.fetch(Job, "GET", _path(job), wait=wait)

    async def wait(
        self,
        job: Job | str,
        *,
        timeout: float | None = None,
        on_progress: Callable[[Job], object] | None = None,
    ) -> Job:
        """Returns the job when it has ended, however it did. Reports progress once a second."""
        return await wait_until_final(lambda wait: self.job(job, wait=wait), timeout, on_progress)

    def jobs(
        self,
        *,
        status: str | None = None,
        reference: str | None = None,
        batch: str | None = None,
        warned: bool | None = None,
        filename: str | None = None,
        model: str | None = None,
        since: date | str | None = None,
        until: date | str | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[Job]:
        """Newest first. `filename` is any part of one. A day or a time without a zone is in UTC."""
        filters = {"status": status, "reference": reference, "batch": batch}
        filters |= {"filename": filename, "model": model}
        for name, time in (("since", since), ("until", until)):
            filters[name] = time.isoformat() if isinstance(time, date) else time
        filters["warned"] = None if warned is None else str(warned).lower()
        return self._transport.listing(Job, "/v1/jobs", limit, **filters)

    async def markdown(self, job: Job | str) -> str:
        return (await self._transport.content(f"{_path(job)}/markdown")).decode()

    async def pages(self, job: Job | str) -> list[Page]:
        """All the pages of a job that has ended, in order, with their text and blocks."""
        return (await self._transport.fetch(_Pages, "GET", f"{_path(job)}/json")).pages

    async def text(self, job: Job | str) -> str:
        """Plain text. A form feed ends each page."""
        return (await self._transport.content(_result(job, "txt"))).decode()

    async def chunks(self, job: Job | str, *, max_chars: int | None = None) -> list[Chunk]:
        """All of the document, in pieces for a search index."""
        return (
            await self._transport.fetch(_Chunks, "GET", _result(job, "chunks", max_chars))
        ).items

    async def fields(self, job: Job | str, *, schema: type[BaseModel] | None = None) -> Fields:
        """The extracted values with their places. Given `schema`, `data` is an instance of it."""
        fields = await self._transport.fetch(Fields, "GET", _result(job, "fields"))
        if schema is None:
            return fields
        try:
            data = schema.model_validate_json(json.dumps(fields.data))
        except ValidationError as invalid:
            faults = (f"{'.'.join(map(str, x['loc']))}: {x['msg']}" for x in invalid.errors())
            advice = "Let a field be None if a document may lack it."
            raise InvalidFields(f"{'; '.join(faults)}. {advice}", fields) from None
        return fields.model_copy(update={"data": data})

    async def download(
        self,
        job: Job | str,
        path: str | os.PathLike[str],
        *,
        format: Format = "md",
        max_chars: int | None = None,
    ) -> None:
        """Streams the result into a file, which appears whole or not at all.

        "pdf", "hocr" and "alto" must be among the job's `exports`. `max_chars` is for "chunks".
        """
        await self._transport.download(_result(job, format, max_chars), Path(path))

    async def page(self, job: Job | str, number: int) -> Page:
        """Readable while the job runs."""
        return await self._transport.fetch(Page, "GET", f"{_path(job)}/pages/{number:d}")

    async def lines(self, job: Job | str, number: int) -> list[Line]:
        """A page's lines and words. Empty unless its text layer or the line reader gave them."""
        path = f"{_path(job)}/pages/{number:d}/lines"
        return (await self._transport.fetch(_Lines, "GET", path)).lines

    async def page_image(self, job: Job | str, number: int) -> bytes:
        """A JPEG of the upright page, of which boxes are fractions."""
        return await self._transport.content(f"{_path(job)}/pages/{number:d}/image")

    async def outline(self, job: Job | str) -> list[Section]:
        """The tree of a final job's headings."""
        return (await self._transport.fetch(_Outline, "GET", f"{_path(job)}/outline")).sections

    def page_summaries(
        self, job: Job | str, *, status: str | None = None
    ) -> AsyncIterator[PageSummary]:
        """The pages as they stand, in order, without their text."""
        return self._transport.listing(PageSummary, f"{_path(job)}/pages", status=status)

    def warned_pages(self, job: Job | str) -> AsyncIterator[PageFindings]:
        """The pages that call for a person, in order, with their findings."""
        return self._transport.listing(PageFindings, f"{_path(job)}/warnings")

    async def iter_pages(self, job: Job | str) -> AsyncIterator[Page]:
        """Each page once, as it ends. Raises `JobFailed` if the document cannot be opened."""
        seen: set[int] = set()
        async for event in self.events(job):
            if event.page and event.page not in seen and event.type.removeprefix("page.") in FINAL:
                page = await self.page(job, event.page)
                # A retry may have reopened it since the event.
                if page.status in FINAL:
                    seen.add(page.number)
                    yield page
        if not seen:
            raise JobFailed(await self.job(job))

    def events(self, job: Job | str, *, after: int = 0) -> AsyncIterator[Event]:
        """Every transition of the job and its pages, from the event `after` to the job's end."""
        return follow(self._transport, _path(job), after)

    async def figure(self, job: Job | str, name: str) -> bytes:
        """The JPEG that the markdown links to as `figures/NAME`."""
        name = segment(name.removeprefix("figures/"))
        return await self._transport.content(f"{_path(job)}/figures/{name}")

    async def cancel(self, job: Job | str) -> Job:
        return await self._transport.fetch(Job, "POST", f"{_path(job)}/cancel")

    async def retry(self, job: Job | str, **options: Unpack[RetryOptions]) -> Job:
        """Reads `pages` again: by default, those that did not succeed."""
        return await self._transport.reopen(Job, _path(job), as_sent(options))

    async def delete(self, job: Job | str) -> None:
        """Removes the job with its document, its results and its cached pages."""
        await self._transport.delete(_path(job))

    async def models(self) -> list[Model]:
        return [model async for model in self._transport.listing(Model, "/v1/models")]

    async def upload_token(
        self, *, expires_in: int = 3600, max_bytes: int | None = None, **options: Unpack[JobOptions]
    ) -> UploadToken:
        """With it, a browser submits one file with these options, and follows that job."""
        body = as_sent({**options, "expires_in": expires_in, "max_bytes": max_bytes})
        return await self._transport.fetch(UploadToken, "POST", "/v1/upload-tokens", body=body)

    async def webhook_secret(self) -> str:
        """For `verify_webhook`."""
        return (await self._transport.fetch(_Secret, "GET", "/v1/webhook-secret")).secret


def _path(job: Job | str) -> str:
    return f"/v1/jobs/{segment(trimmed(job) if isinstance(job, str) else job.id)}"


def _result(job: Job | str, format: Format, max_chars: int | None = None) -> str:
    if format not in get_args(Format):
        raise ValueError(f"`format` is one of {', '.join(get_args(Format))}, not {format!r}.")
    route = {"md": "markdown", "txt": "text"}.get(format, format)
    return f"{_path(job)}/{route}" + ("" if max_chars is None else f"?max_chars={max_chars:d}")
