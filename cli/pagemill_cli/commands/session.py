"""A bulk run at a terminal: finding or starting the service, progress, and Ctrl-C."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from pagemill.address import find_address
from pagemill.as_typed import keyword
from pagemill.client import Client
from pagemill.errors import Error
from pagemill_cli.bulk.run import Run
from pagemill_cli.commands.output import count, say
from pagemill_cli.commands.progress import Progress
from pagemill_core.errors import SetupError


@dataclass(frozen=True, slots=True)
class Session:
    client: Client
    is_for_this_call: bool

    def complete(self, run: Run[Any, Any], progress: Progress) -> None:
        try:
            with progress:
                run.complete(progress.refresh)
        except (KeyboardInterrupt, BrokenPipeError):
            self._leave(run)
            raise

    def _leave(self, run: Run[Any, Any]) -> None:
        unfinished = run.unfinished
        if self.is_for_this_call:
            # Or they would hold up the next call, whatever that is for. Finished pages are kept.
            with Client(self.client.url, self.client.api_key, retry_seconds=0) as hasty:
                for job in unfinished:
                    with suppress(Error):
                        hasty.cancel(job)
        elif unfinished:
            ids = " ".join(job.id for job in unfinished) if len(unfinished) <= 4 else "JOB..."
            jobs = count(len(unfinished), "job")
            say(f"The service goes on with {jobs}, unless you run: pagemill cancel {ids}")


@contextmanager
def session(
    model: str | None, backend: str | None, server: str | None, extraction_model: str | None = None
) -> Iterator[Session]:
    address = find_address()
    if address and (backend or server):
        raise Error(
            "setup",
            f"--backend and --server apply to a service started for the call, but {address.url} "
            "is in use. Leave them out, or stop that service or unset PAGEMILL_URL.",
        )
    model = model or keyword(os.environ.get("PAGEMILL_DEFAULT_MODEL", "")) or "cpu"
    stops = (signal.SIGINT, signal.SIGTERM)
    handlers = {number: signal.signal(number, signal.default_int_handler) for number in stops}
    try:
        with (
            Client(address.url, address.key)
            if address
            else Client.local(
                model, backend=backend, server=server, extraction_model=extraction_model
            )
        ) as client:
            yield Session(client, is_for_this_call=address is None)
    except Error as error:
        # The stack's own error is printed as it is, with the lines that it quotes from a log.
        raise error.__cause__ if isinstance(error.__cause__, SetupError) else error from None
    except KeyboardInterrupt:
        say("Interrupted. Run the same command again to go on; finished pages are kept.")
        sys.exit(128 + signal.SIGINT)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
