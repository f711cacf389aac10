"""The simulated model server, as a process that can be killed.

python -m bench.chaos.model PORT JOURNAL SPOILT CHART

It appends the serial number of each page that it is sent to JOURNAL, which outlives it.
While the file CHART names a sickness, it has that. SPOILT gets the number for each bad answer.
"""

import random
import signal
import sys
import threading
import time
from collections import Counter, deque
from pathlib import Path

from bench.chaos.bar_pages import read_serial, text_of
from tests.support.model_server import Hold, ScriptedServer
from tests.support.sicknesses import Health, taking

SECONDS_A_PAGE = (0.1, 0.3)
FIRST_UNANSWERED = 900_000
"""Pages from this serial number on keep their slots for ever."""


class Journal:
    """How often each page's serial number has been noted so far."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._counts: Counter[int] = Counter()
        self._bytes_read = 0
        path.touch()

    def counts(self) -> Counter[int]:
        with self.path.open("rb") as file:
            file.seek(self._bytes_read)
            lines, end, _ = file.read().rpartition(b"\n")
        self._bytes_read += len(lines + end)
        self._counts.update(map(int, lines.split()))
        return self._counts


def serve(port: int, journal_path: Path, spoilt_path: Path, chart: Path) -> None:
    with (
        journal_path.open("ab", buffering=0) as journal,
        spoilt_path.open("ab", buffering=0) as spoilt,
    ):

        def read(request):
            serial = read_serial(request.image)
            if serial >= FIRST_UNANSWERED:
                return Hold(threading.Event())
            journal.write(b"%d\n" % serial)
            time.sleep(random.uniform(*SECONDS_A_PAGE))
            return text_of(serial)

        def read_in_its_health(request):
            answer, serial = read_sickly(request), read_serial(request.image)
            # A late answer is a right one, and may cost no attempt.
            if not isinstance(answer, Hold) and answer != text_of(serial):
                spoilt.write(b"%d\n" % serial)
            return answer

        server = ScriptedServer(script=read)
        server.test_page_script = taking(SECONDS_A_PAGE[0], server.test_page_script)
        health = Health(server)
        read_sickly, server.script = server.script, read_in_its_health
        server.port, server.requests = port, deque(maxlen=0)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        with server:
            print("model started", flush=True)
            while True:
                health.sickness = chart.read_text() or None
                time.sleep(0.05)


if __name__ == "__main__":
    serve(int(sys.argv[1]), *map(Path, sys.argv[2:]))
