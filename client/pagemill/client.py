"""`pagemill.Client`."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Self, Unpack

from pagemill.address import find_address
from pagemill.as_typed import keyword, trimmed
from pagemill.batches import Batches
from pagemill.discovery import find_running_stack
from pagemill.errors import Error, JobFailed
from pagemill.events import follow
from pagemill.healing import collect_settled
from pagemill.options import JobOptions, RetryOptions, as_sent
from pagemill.resources import FINAL, Document, Event, Job, Model, Page, PageSummary
from pagemill.transport import Transport, segment
from pagemill.uploads import Form, Source, is_url, name_of, opened
from pagemill.waiting import wait_until_final


class Client:
    """A connection to Pagemill, which threads may share.

    `url` and `api_key` default to PAGEMILL_URL and PAGEMILL_API_KEY, and then to those of the
    `pagemill up` that runs on this machine. `timeout` is the longest silence within one request.
    A request that finds the service away or busy is repeated for up to `retry_seconds`.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 60,
        retry_seconds: float = 120,
    ) -> None:
        address = find_address(url, api_key)
        if address is None:
            raise Error(
                "setup",
                "No Pagemill is running on this machine. Start one with `pagemill up`, "
                "or set PAGEMILL_URL and PAGEMILL_API_KEY.",
            )
        self.url, self.api_key = address.url, address.key
        self._transport = Transport(address, timeout=timeout, retry_seconds=retry_seconds)
        self.batches = Batches(self._transport)

    @classmethod
    @contextmanager
    def local(
        cls, model: str | None = None, *, backend: str | None = None, server: str | None = None
    ) -> Iterator[Self]:
        """Runs the whole service on this machine for the length of a `with` block.

        `model` defaults to `cpu`. A running `pagemill up` is used instead, if it is what was asked.
        """
        from pagemill_cli.stack.service import running_stack

        model, backend = model and keyword(model), backend and keyword(backend)
        server = server and trimmed(server)
        with (
            running_stack(model=model or "cpu", backend=backend, server=server) as address,
            cls(address.url, address.key, retry_seconds=30) as client,
        ):
            if address == find_running_stack():
                served = next(offer.name for offer in client.models() if offer.default)
                if backend or server or model not in (None, served):
                    raise Error(
                        "setup",
                        f"`pagemill up` is serving {served} from the same data directory. "
                        "Stop it, or use it through Client() without these arguments.",
                    )
            yield client

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def convert(
        self,
        source: Source,
        *,
        allow_partial: bool = False,
        timeout: float | None = None,
        on_progress: Callable[[Job], object] | None = None,
        idempotency_key: str | None = None,
        **options: Unpack[JobOptions],
    ) -> Document:
        """Submits, waits and downloads. Raises `JobFailed` unless every page succeeded."""

        def collect(final: Job) -> Document:
            if final.status != "succeeded" and not (allow_partial and final.status == "partial"):
                raise JobFailed(final)
            return Document(self.markdown(final), final)

        job = self.submit(source, idempotency_key=idempotency_key, **options)
        wait = partial(self.wait, timeout=timeout, on_progress=on_progress)
        return collect_settled(self, wait(job), collect, wait)

    def submit(
        self, source: Source, *, idempotency_key: str | None = None, **options: Unpack[JobOptions]
    ) -> Job:
        """Returns as soon as the job is recorded. However often it is sent, it makes one job."""
        headers = {"Idempotency-Key": idempotency_key or str(uuid.uuid4())}
        given = as_sent(options)
        if is_url(source):
            return self._job("POST", "/v1/jobs", json=given | {"url": source}, headers=headers)
        with opened(source) as file:
            form = Form(file, name_of(source), given)
            headers["Content-Type"] = form.content_type
            return self._job("POST", "/v1/jobs", data=form, headers=headers)

    def job(self, job: Job | str, *, wait: float = 0) -> Job:
        """The job as it is now or, within `wait` seconds, as it ends."""
        return self._job("GET", _path(job), wait=wait)

    def wait(
        self,
        job: Job | str,
        *,
        timeout: float | None = None,
        on_progress: Callable[[Job], object] | None = None,
    ) -> Job:
        """Returns the job when it has ended, however it did. Reports progress once a second."""
        return wait_until_final(lambda seconds: self.job(job, wait=seconds), timeout, on_progress)

    def jobs(
        self,
        *,
        status: str | None = None,
        reference: str | None = None,
        batch: str | None = None,
        limit: int | None = None,
    ) -> Iterator[Job]:
        """Newest first."""
        filters = {"status": status, "reference": reference, "batch": batch}
        return map(Job.model_validate, self._transport.listing("/v1/jobs", limit, **filters))

    def markdown(self, job: Job | str) -> str:
        return self._transport.content(f"{_path(job)}/markdown").decode()

    def pages(self, job: Job | str) -> list[Page]:
        """All the pages of a job that has ended, in order, with their text and blocks."""
        document = self._transport.json("GET", f"{_path(job)}/json")
        return [Page.model_validate(page) for page in document["pages"]]

    def page(self, job: Job | str, number: int) -> Page:
        """Readable while the job runs."""
        return Page.model_validate(self._transport.json("GET", f"{_path(job)}/pages/{number:d}"))

    def page_summaries(self, job: Job | str, *, status: str | None = None) -> Iterator[PageSummary]:
        """The pages as they stand, in order, without their text."""
        listed = self._transport.listing(f"{_path(job)}/pages", status=status)
        return map(PageSummary.model_validate, listed)

    def iter_pages(self, job: Job | str) -> Iterator[Page]:
        """Each page once, as it ends. Raises `JobFailed` if the document cannot be opened."""
        seen: set[int] = set()
        for event in self.events(job):
            if event.page and event.page not in seen and event.type.removeprefix("page.") in FINAL:
                page = self.page(job, event.page)
                # A retry may have reopened it since the event.
                if page.status in FINAL:
                    seen.add(page.number)
                    yield page
        if not seen:
            raise JobFailed(self.job(job))

    def events(self, job: Job | str, *, after: int = 0) -> Iterator[Event]:
        """Every transition of the job and its pages, from the event `after` to the job's end."""
        path = f"{_path(job)}/events"
        return follow(self._transport, path, after, lambda: self.job(job).is_final)

    def figure(self, job: Job | str, name: str) -> bytes:
        """The JPEG that the markdown links to as `figures/NAME`."""
        name = segment(name.removeprefix("figures/"))
        return self._transport.content(f"{_path(job)}/figures/{name}")

    def cancel(self, job: Job | str) -> Job:
        return self._job("POST", f"{_path(job)}/cancel")

    def retry(self, job: Job | str, **options: Unpack[RetryOptions]) -> Job:
        """Reads `pages` again: by default, those that did not succeed."""
        return Job.model_validate(self._transport.reopen(_path(job), as_sent(options)))

    def delete(self, job: Job | str) -> None:
        """Removes the job with its document, its results and its cached pages."""
        self._transport.delete(_path(job))

    def models(self) -> list[Model]:
        return [Model.model_validate(model) for model in self._transport.listing("/v1/models")]

    def webhook_secret(self) -> str:
        """For `verify_webhook`."""
        return str(self._transport.json("GET", "/v1/webhook-secret")["secret"])

    def _job(self, method: str, path: str, **request: Any) -> Job:
        return Job.model_validate(self._transport.json(method, path, **request))


def _path(job: Job | str) -> str:
    return f"/v1/jobs/{segment(trimmed(job) if isinstance(job, str) else job.id)}"
