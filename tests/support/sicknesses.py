"""The ways in which a scripted model server is sick. Each keeps its health check green."""

import time

from tests.support.model_server import Hold, HttpError, Loop

NONSENSE = (
    "The committee met on a wet evening and resolved, after some debate, that the lighthouse "
    "should be painted blue and its keeper given a goat."
)
SLOWDOWN = 20


def _crawl(answer, seconds, is_over):
    # Waiting in steps lets the server notice a client that has left.
    return Hold(_Deadline(time.monotonic() + (SLOWDOWN - 1) * seconds, is_over), answer)


SICKNESSES = {
    "answers 500": lambda *_: HttpError(500),
    "answers nothing": lambda *_: "",
    "answers !!!": lambda *_: Loop("!"),
    "invents": lambda *_: NONSENSE,
    "crawls": _crawl,
    "hangs": lambda answer, _, is_over: Hold(is_over, answer),
}
"""Each takes the healthy answer, the seconds that it took, and an event that ends the sickness."""


class _Deadline:
    def __init__(self, moment, is_over):
        self._moment, self._is_over = moment, is_over

    def wait(self, seconds):
        return self._is_over.wait(seconds) or time.monotonic() > self._moment


class Health:
    """Wraps a server's scripts, for pages and for the test page alike."""

    def __init__(self, server):
        self.sickness = None
        server.script, server.test_page_script = map(
            self._wrap, (server.script, server.test_page_script)
        )

    def wait(self, seconds):
        """As an event that is set while the server is well."""
        time.sleep(seconds if self.sickness else 0)
        return not self.sickness

    def _wrap(self, script):
        def answer(request):
            began, healthy = time.monotonic(), script(request)
            if not (sickness := self.sickness):
                return healthy
            return SICKNESSES[sickness](healthy, time.monotonic() - began, self)

        return answer


def taking(seconds, script):
    def slowly(request):
        time.sleep(seconds)
        return script(request)

    return slowly
