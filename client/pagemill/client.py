"""`pagemill.Client`: the methods of `AsyncClient`, over connections that block."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Self

from pagemill.as_typed import keyword, trimmed
from pagemill.async_client import AsyncClient
from pagemill.batches import Batches
from pagemill.blocking import Blocking, blocking, blocking_iterator
from pagemill.connections import BlockingConnections
from pagemill.discovery import find_running_stack
from pagemill.errors import Error


class _OverBlockingConnections(AsyncClient):
    _connections = BlockingConnections


class Client(Blocking[AsyncClient]):
    """A connection to Pagemill, which threads and forked processes may share.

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
        self._async = _OverBlockingConnections(
            url, api_key, timeout=timeout, retry_seconds=retry_seconds
        )
        self.url, self.api_key = self._async.url, self._async.api_key
        self.batches = Batches(self._async.batches)

    @classmethod
    @contextmanager
    def local(
        cls,
        model: str | None = None,
        *,
        backend: str | None = None,
        server: str | None = None,
        extraction_model: str | None = None,
    ) -> Iterator[Self]:
        """Runs the whole service on this machine for the length of a `with` block.

        `model` defaults to `cpu`. A running `pagemill up` is used instead, if it is what was asked.
        """
        if not find_spec("pagemill_cli"):
            raise Error(
                "setup",
                "local() runs the service, and only pagemill-client is installed. Install the "
                "repository's root in its place, or give Client() the address of a service.",
            )
        from pagemill_cli.stack.service import raising_client_errors, running_stack

        model, backend = model and keyword(model), backend and keyword(backend)
        server = server and trimmed(server)
        with (
            raising_client_errors(),
            running_stack(
                model=model or "cpu",
                backend=backend,
                server=server,
                extraction_model=extraction_model and keyword(extraction_model),
            ) as address,
            cls(address.url, address.key, retry_seconds=30) as client,
        ):
            if address == find_running_stack():
                served = next(profile.name for profile in client.models() if profile.default)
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

    close = blocking(AsyncClient.close)
    convert = blocking(AsyncClient.convert)
    submit = blocking(AsyncClient.submit)
    job = blocking(AsyncClient.job)
    wait = blocking(AsyncClient.wait)
    jobs = blocking_iterator(AsyncClient.jobs)
    markdown = blocking(AsyncClient.markdown)
    pages = blocking(AsyncClient.pages)
    text = blocking(AsyncClient.text)
    chunks = blocking(AsyncClient.chunks)
    fields = blocking(AsyncClient.fields)
    download = blocking(AsyncClient.download)
    page = blocking(AsyncClient.page)
    lines = blocking(AsyncClient.lines)
    page_image = blocking(AsyncClient.page_image)
    outline = blocking(AsyncClient.outline)
    page_summaries = blocking_iterator(AsyncClient.page_summaries)
    warned_pages = blocking_iterator(AsyncClient.warned_pages)
    iter_pages = blocking_iterator(AsyncClient.iter_pages)
    events = blocking_iterator(AsyncClient.events)
    figure = blocking(AsyncClient.figure)
    cancel = blocking(AsyncClient.cancel)
    retry = blocking(AsyncClient.retry)
    delete = blocking(AsyncClient.delete)
    models = blocking(AsyncClient.models)
    upload_token = blocking(AsyncClient.upload_token)
    webhook_secret = blocking(AsyncClient.webhook_secret)
