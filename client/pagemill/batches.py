"""`client.batches`."""

import os
from collections.abc import AsyncIterator, Callable, Iterable
from pathlib import Path
from typing import Unpack

from pagemill.as_typed import trimmed
from pagemill.blocking import Blocking, blocking, blocking_iterator
from pagemill.options import JobOptions, RetryOptions, as_sent
from pagemill.resources import Batch, SkippedInput
from pagemill.transport import Transport, idempotency_header, segment
from pagemill.waiting import wait_until_final


class AsyncBatches:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def submit(
        self,
        inputs: str | Iterable[str],
        *,
        idempotency_key: str | None = None,
        **options: Unpack[JobOptions],
    ) -> Batch:
        """Converts everything under an `s3://` prefix, or a list of URLs."""
        what = {"prefix": inputs} if isinstance(inputs, str) else {"urls": [*inputs]}
        body, headers = as_sent(options) | what, idempotency_header(idempotency_key)
        return await self._transport.fetch(Batch, "POST", "/v1/batches", body=body, headers=headers)

    async def get(self, batch: Batch | str, *, wait: float = 0) -> Batch:
        return await self._transport.fetch(Batch, "GET", _path(batch), wait=wait)

    async def wait(
        self,
        batch: Batch | str,
        *,
        timeout: float | None = None,
        on_progress: Callable[[Batch], object] | None = None,
    ) -> Batch:
        """Returns the batch when it has ended, however it did."""
        return await wait_until_final(lambda wait: self.get(batch, wait=wait), timeout, on_progress)

    def list(self, *, status: str | None = None, limit: int | None = None) -> AsyncIterator[Batch]:
        """Newest first."""
        return self._transport.listing(Batch, "/v1/batches", limit, status=status)

    def skipped(self, batch: Batch | str) -> AsyncIterator[SkippedInput]:
        """The inputs that were not converted, each with the reason."""
        return self._transport.listing(SkippedInput, f"{_path(batch)}/skipped")

    async def download_fields(self, batch: Batch | str, path: str | os.PathLike[str]) -> None:
        """Every job's extracted fields, as one JSON Lines file."""
        await self._transport.download(f"{_path(batch)}/fields", Path(path))

    async def cancel(self, batch: Batch | str) -> Batch:
        return await self._transport.fetch(Batch, "POST", f"{_path(batch)}/cancel")

    async def retry(self, batch: Batch | str, **options: Unpack[RetryOptions]) -> Batch:
        """Takes up again whatever did not succeed."""
        return await self._transport.reopen(Batch, _path(batch), as_sent(options))

    async def delete(self, batch: Batch | str) -> None:
        await self._transport.delete(_path(batch))


class Batches(Blocking[AsyncBatches]):
    def __init__(self, batches: AsyncBatches) -> None:
        self._async = batches

    submit = blocking(AsyncBatches.submit)
    get = blocking(AsyncBatches.get)
    wait = blocking(AsyncBatches.wait)
    list = blocking_iterator(AsyncBatches.list)
    skipped = blocking_iterator(AsyncBatches.skipped)
    download_fields = blocking(AsyncBatches.download_fields)
    cancel = blocking(AsyncBatches.cancel)
    retry = blocking(AsyncBatches.retry)
    delete = blocking(AsyncBatches.delete)


def _path(batch: Batch | str) -> str:
    return f"/v1/batches/{segment(trimmed(batch) if isinstance(batch, str) else batch.id)}"
