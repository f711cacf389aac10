"""The two ways to run a stack: in the foreground, or for the length of one call."""

import json
import sys
import threading
import time
from asyncio import CancelledError
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from pagemill.discovery import NOTICE_FILE, Address, Notice, data_path, read_notice
from pagemill.errors import Error
from pagemill_cli.stack.directory import DataDirectory
from pagemill_cli.stack.programs import require_supported_platform
from pagemill_cli.stack.stack import Plan, Stack
from pagemill_core.errors import SetupError
from pagemill_core.programs.locks import lock, try_lock

# Calls that use another call's stack hold a shared lock on this file.
GUESTS_FILE = "guests.lock"
# The children of a command that was killed are gone well within this time.
RELEASE_SECONDS = 10
POLL_SECONDS = 0.1


def say_on_stderr(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def serve(path: Path, plan: Plan, on_ready: Callable[[Address], None]) -> None:
    """Runs until an exception ends it: KeyboardInterrupt, or a child's SetupError."""
    require_supported_platform()
    with _claim_alone(path) as directory, Stack(directory, plan, say_on_stderr) as stack:
        address = stack.start()
        with posted(path, Notice(address, temporary_for=None)):
            on_ready(address)
            if stack.is_loading_model():
                say_on_stderr(f"The model {plan.model} is loading; jobs wait for it.")
                stack.supervisor.run_until(lambda: not stack.is_loading_model())
                say_on_stderr("The model is ready.")
            stack.supervisor.run_until(lambda: False)


@contextmanager
def running_stack(
    data_dir: Path | None = None,
    model: str = "cpu",
    *,
    backend: str | None = None,
    server: str | None = None,
    extraction_model: str | None = None,
    say: Callable[[str], None] = say_on_stderr,
) -> Iterator[Address]:
    """Yields a stack on the directory, starting one if none runs there.

    Calls that want the same model share one stack, and the call that started it stays until the
    others have finished, unless it is interrupted. A call for another model waits for its turn.
    If a child turns out unable to run, the stack stops, and its SetupError takes the place of
    whatever the block raises on finding the service gone.
    """
    require_supported_platform()
    path = data_path(data_dir)
    plan = Plan(model, backend, server, extraction_model=extraction_model)
    purpose = repr((model, backend, server, *filter(None, [extraction_model])))
    has_said = False
    while (directory := DataDirectory.claim(path)) is None:
        with (path / GUESTS_FILE).open("a") as seat:
            # Seated before reading, so that a host who is still there cannot leave unnoticed.
            notice = read_notice(path) if try_lock(seat, shared=True) else None
            if notice and notice.temporary_for in (None, purpose):
                yield notice.address
                return
        if not has_said:
            say(f"Waiting for another Pagemill command that is using {path}")
            has_said = True
        time.sleep(POLL_SECONDS)

    with directory, Stack(directory, plan, say) as stack:
        address = stack.start()
        stack.supervisor.run_until(lambda: not stack.is_loading_model())
        with (
            _supervised(stack),
            _seeing_guests_out(path, say),
            posted(path, Notice(address, purpose)),
        ):
            yield address


@contextmanager
def raising_client_errors() -> Iterator[None]:
    """For `Client.local`, whose callers know only `pagemill.Error`."""
    try:
        yield
    except SetupError as error:
        raise Error(error.code, error.detail) from error


@contextmanager
def posted(directory: Path, notice: Notice) -> Iterator[None]:
    """Lets clients find the stack, with `read_notice`."""
    path = directory / NOTICE_FILE
    draft = path.with_suffix(".new")
    draft.touch(mode=0o600)
    with draft.open("w") as file:
        lock(file)
        address = notice.address
        fields = {"url": address.url, "key": address.key, "temporary_for": notice.temporary_for}
        print(json.dumps(fields), file=file, flush=True)
        draft.replace(path)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def _claim_alone(path: Path) -> DataDirectory:
    deadline = time.monotonic() + RELEASE_SECONDS
    while (directory := DataDirectory.claim(path)) is None:
        notice = read_notice(path)
        if notice and notice.temporary_for is None:
            raise SetupError(
                f"Pagemill is already running on {path}, at {notice.address.url}. "
                "Use that one, or give a second one its own --data and --port."
            )
        if notice or time.monotonic() > deadline:
            raise SetupError(
                f"Another Pagemill command is using {path}. "
                "Let it finish, or choose another directory with --data."
            )
        time.sleep(POLL_SECONDS)
    return directory


@contextmanager
def _supervised(stack: Stack) -> Iterator[None]:
    finished = threading.Event()

    def supervise() -> None:
        try:
            stack.supervisor.run_until(finished.is_set)
        except Exception:
            # The caller may be waiting for a job that would now never end.
            stack.stop()
            raise

    with ThreadPoolExecutor(1, thread_name_prefix="supervisor") as thread:
        supervision = thread.submit(supervise)
        try:
            yield
        finally:
            finished.set()
            supervision.result()


@contextmanager
def _seeing_guests_out(path: Path, say: Callable[[str], None]) -> Iterator[None]:
    is_interrupted = False
    try:
        yield
    except (KeyboardInterrupt, CancelledError):
        is_interrupted = True
        raise
    finally:
        with (path / GUESTS_FILE).open("a") as seats:
            if not is_interrupted and not try_lock(seats):
                say("Done. Keeping the servers up until another Pagemill command has finished.")
                lock(seats)
