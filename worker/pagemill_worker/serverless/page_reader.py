"""Reads pages to their end, with the further tries that the ledger gives elsewhere."""

import time
from dataclasses import replace

import structlog

from pagemill_core.errors import Interrupted, Unavailable
from pagemill_core.settings import ReadingSettings
from pagemill_worker.cancellation import Cancellation
from pagemill_worker.model_client.client import ModelClient
from pagemill_worker.model_client.errors import ServerCrashed, ServerDown
from pagemill_worker.model_client.slots import Slots
from pagemill_worker.page_worker.second_opinions import can_vary
from pagemill_worker.page_worker.sidecar_link import SidecarLink
from pagemill_worker.page_worker.worker import requests_for_vllm
from pagemill_worker.pipeline import read_page
from pagemill_worker.profiles.profile import Profile
from pagemill_worker.reading.outcome import PageOutcome
from pagemill_worker.reading.page_run import PageRun

log = structlog.get_logger()

MOST_INTERRUPTIONS = 3
# Ample for a first start, which downloads the weights.
LOADING_SECONDS = 1800
PAUSE_SECONDS = 0.5


class PageReader:
    def __init__(self, profile: Profile, sidecar: SidecarLink, settings: ReadingSettings) -> None:
        """Returns when the model has loaded, so that no job is taken before."""
        self._profile, self._sidecar = profile, sidecar
        self.client = ModelClient(
            sidecar.url,
            api_key=settings.server_api_key,
            timeout_seconds=settings.request_timeout_seconds,
            slots=Slots(sidecar.slots),
        )
        self._wait_for_server(Cancellation())
        info = self.client.info
        slots = info.slots if info.slots and sidecar.is_assumed else sidecar.slots
        self.client.slots.resize(requests_for_vllm(slots) if info.is_vllm else slots)

    def read(self, run: PageRun) -> PageOutcome:
        first = self._settled(run)
        if first.error or not (first.page.is_contradicted and can_vary(self._profile)):
            return first
        warmer = run.options.model_copy(update={"temperature": self._profile.temperatures[-1]})
        second = self._settled(replace(run, options=warmer))
        best = max(first, second, key=_rank)
        return replace(best, attempts=first.attempts + second.attempts)

    def _settled(self, run: PageRun) -> PageOutcome:
        interruptions = 0
        while interruptions < MOST_INTERRUPTIONS:
            try:
                if not (outcome := read_page(run)).retry_later:
                    return outcome
                run = replace(run, attempts_spent=outcome.attempts)
                time.sleep(PAUSE_SECONDS * outcome.attempts)
            except (ServerCrashed, Unavailable) as trouble:
                log.warning("page interrupted", page=run.number, reason=str(trouble))
                interruptions += 1
                time.sleep(PAUSE_SECONDS * interruptions)
                self._wait_for_server(run.cancellation)
        error = Interrupted("The model server broke off each time that it read this page.")
        return PageOutcome(error=error, attempts=run.attempts_spent)

    def _wait_for_server(self, cancellation: Cancellation) -> None:
        deadline = time.monotonic() + LOADING_SECONDS
        while True:
            cancellation.raise_if_cancelled()
            try:
                self.client.check(self._profile)
                return
            except ServerDown:
                if time.monotonic() > deadline:
                    raise
                self._sidecar.revive()
                time.sleep(PAUSE_SECONDS)


def _rank(outcome: PageOutcome) -> tuple[bool, bool, float]:
    page = outcome.page
    return outcome.error is None, not page.is_contradicted, page.confidence or 0
