"""`client.batches`."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Unpack

from pagemill.as_typed import trimmed
from pagemill.options import JobOptions, RetryOptions, as_sent
from pagemill.resources import Batch, SkippedInput
from pagemill.transport import Transport, segment
from pagemill.waiting import wait_until_final


class Batches:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def submit(
        self,
        inputs: str | Iterable[str],
        *,
        idempotency_key: str | None = None,
        **options: Unpack[JobOptions],
    ) -> Batch:
        """Converts everything under an `s3://` prefix, or a list of URLs."""
        what = {"prefix": inputs} if isinstance(inputs, str) else {"urls": [*inputs]}
        headers = {"Idempotency-Key": idempotency_key or str(uuid.uuid4())}
        body = as_sent(options) | what
        reply = self._transport.json("POST", "/v1/batches", json=body, headers=headers)
        return Batch.model_validate(reply)

    def get(self, batch: Batch | str, *, wait: float = 0) -> Batch:
        return Batch.model_validate(self._transport.json("GET", _path(batch), wait=wait))

    def wait(
        self,
        batch: Batch | str,
        *,
        timeout: float | None = None,
        on_progress: Callable[[Batch], object] | None = None,
    ) -> Batch:
        """Returns the batch when it has ended, however it did."""
        return wait_until_final(lambda seconds: self.get(batch, wait=seconds), timeout, on_progress)

    def list(self, *, status: str | None = None, limit: int | None = None) -> Iterator[Batch]:
        """Newest first."""
        return map(
            Batch.model_validate, self._transport.listing("/v1/batches", limit, status=status)
        )

    def skipped(self, batch: Batch | str) -> Iterator[SkippedInput]:
        """The inputs that were not converted, each with the reason."""
        return map(SkippedInput.model_validate, self._transport.listing(f"{_path(batch)}/skipped"))

    def cancel(self, batch: Batch | str) -> Batch:
        return Batch.model_validate(self._transport.json("POST", f"{_path(batch)}/cancel"))

    def retry(self, batch: Batch | str, **options: Unpack[RetryOptions]) -> Batch:
        """Takes up again whatever did not succeed."""
        return Batch.model_validate(self._transport.reopen(_path(batch), as_sent(options)))

    def delete(self, batch: Batch | str) -> None:
        self._transport.delete(_path(batch))


def _path(batch: Batch | str) -> str:
    return f"/v1/batches/{segment(trimmed(batch) if isinstance(batch, str) else batch.id)}"
