"""Whether this worker should take pages. While it should not, other nodes get them."""

import threading
import time
from collections.abc import Callable

import structlog

from pagemill_core.errors import SetupError, Unavailable
from pagemill_core.storage.bucket import Storage
from pagemill_worker.model_client.client import ModelClient
from pagemill_worker.model_client.errors import ServerDown
from pagemill_worker.profiles.profile import Profile
from pagemill_worker.runtime.metrics import SIDECAR_UP

log = structlog.get_logger()

CHECK_SECONDS = 5.0
FIRST_PAUSE_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 1.0
# Past this, requests that are still open on a server that answers no health check are given up.
HUNG_SECONDS = 60.0


class Readiness:
    def __init__(
        self,
        server: ModelClient,
        profile: Profile,
        storage: Storage,
        *,
        revive: Callable[[], None],
        on_change: Callable[[], None],
    ) -> None:
        """`revive` is called while the server is down."""
        self._server, self._profile, self._storage = server, profile, storage
        self._revive, self._on_change = revive, on_change
        self._doubt = threading.Event()
        self._server_down_since: float | None = None
        self._last_complaint: str | None = None
        self.is_ready = False
        self.fatal: SetupError | None = None

    def start(self) -> None:
        threading.Thread(target=self._watch, name="readiness", daemon=True).start()

    @property
    def is_server_hung(self) -> bool:
        since = self._server_down_since
        return since is not None and time.monotonic() - since > HUNG_SECONDS

    def doubt(self, complaint: str) -> None:
        """Stops the intake until the server and the storage have answered again."""
        self._doubt.set()
        self._become(is_ready=False, complaint=complaint)

    def _watch(self) -> None:
        pause = FIRST_PAUSE_SECONDS
        while True:
            self._doubt.clear()
            try:
                self._check()
            except SetupError as error:
                self.fatal = error
                self._become(is_ready=False, complaint=error.detail)
                return
            except (Unavailable, OSError) as outage:
                self._become(is_ready=False, complaint=str(outage))
            except Exception:
                log.exception("the readiness check failed")
                self._become(is_ready=False)
            else:
                self._become(is_ready=True)
                if not self._doubt.wait(CHECK_SECONDS):
                    pause = FIRST_PAUSE_SECONDS
                    continue
                self._become(is_ready=False)
            # Also after a passed check, or a server that refuses only real requests would spin us.
            time.sleep(pause)
            pause = min(pause * 1.5, LONGEST_PAUSE_SECONDS)

    def _check(self) -> None:
        try:
            self._server.check(self._profile)
        except ServerDown:
            SIDECAR_UP.labels(self._profile.name).set(0)
            self._server_down_since = self._server_down_since or time.monotonic()
            self._revive()
            raise
        SIDECAR_UP.labels(self._profile.name).set(1)
        self._server_down_since = None
        if not self.is_ready:
            self._storage.check()

    def _become(self, *, is_ready: bool, complaint: str | None = None) -> None:
        if complaint and complaint != self._last_complaint:
            log.warning("taking no pages", reason=complaint)
            self._last_complaint = complaint
        if is_ready != self.is_ready:
            self.is_ready = is_ready
            if is_ready:
                log.info("taking pages", model=self._profile.name)
                self._last_complaint = None
            self._on_change()
