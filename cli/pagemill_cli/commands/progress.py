"""Progress on standard error: one live line at a terminal, and now and then a line elsewhere."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from pagemill_cli.bulk.tally import Tally
from pagemill_cli.commands.output import duration, printable, say

REDRAW_SECONDS = 0.2
LOG_SECONDS = 10
# A service that has just started has no worker for a moment, which is no news.
BRIEF_WAIT_SECONDS = 3


def describe(tally: Tally, noun: str) -> str:
    parts = [f"{tally.documents_done:,}/{tally.documents:,} {noun}s"] if tally.documents > 1 else []
    if tally.pages is not None:
        parts.append(f"{tally.pages_done:,}/{'~' * bool(tally.unopened)}{tally.pages:,} pages")
    if (pace := tally.pages_per_second) and not tally.waiting_for:
        parts.append(f"{pace:,.1f} pages/s" if pace >= 1 else f"{1 / pace:.1f} s/page")
        parts.append(f"{duration(tally.seconds_left or 0)} left")
    return ", ".join(parts) or "Opening the document"


class Progress:
    def __init__(self, tally: Tally, noun: str, *, quiet: bool) -> None:
        self._tally, self._noun, self._is_quiet = tally, noun, quiet
        self._shown_at = self._moving_at = time.monotonic()
        self._reason: str | None = None
        console = Console(stderr=True)
        self._live = None
        if sys.stderr.isatty() and console.is_interactive and not quiet:
            self._live = Live(
                console=console,
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )

    def __enter__(self) -> None:
        if self._live:
            self._live.start()

    def __exit__(self, *exception: object) -> None:
        if self._live:
            self._live.stop()

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Clears the line while something else is printed."""
        self.__exit__()
        yield
        self.__enter__()

    def refresh(self) -> None:
        since = time.monotonic() - self._shown_at
        if since < REDRAW_SECONDS:
            return
        tally, reason = self._tally, self._tally.waiting_for
        if not reason:
            self._moving_at = time.monotonic()
        elif time.monotonic() - self._moving_at < BRIEF_WAIT_SECONDS:
            reason = None
        if self._live:
            line = Table.grid(padding=(0, 1))
            bar = ProgressBar(tally.pages, tally.pages_done, width=20)
            line.add_row(bar, Text(describe(tally, self._noun)))
            why = [Text(f"Waiting: {printable(reason)}", "yellow")] if reason else []
            self._live.update(Group(line, *why), refresh=True)
        elif reason and reason != self._reason:
            # Even when quiet: otherwise the command would seem to hang.
            say(f"Waiting: {reason}")
        elif since >= LOG_SECONDS and not (self._is_quiet or reason):
            say(describe(tally, self._noun))
        else:
            return
        self._shown_at, self._reason = time.monotonic(), reason
