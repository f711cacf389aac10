"""Installs Tesseract when a page first needs it, where the deployment names a folder for it."""

import threading
import time

import structlog

from pagemill_core.document.page import Page
from pagemill_core.exports.text import blocks_text
from pagemill_core.page_options import PageOptions
from pagemill_core.programs.installation import CHANNEL, DownloadFailed
from pagemill_core.programs.tesseract import own_installation
from pagemill_worker.checks.sample import is_foreign
from pagemill_worker.lines.illegible import NEEDS_TESSERACT
from pagemill_worker.lines.tesseract import installed_models

log = structlog.get_logger()

RETRY_SECONDS = 600


class TesseractSupply:
    def __init__(self) -> None:
        self._installation = own_installation()
        self._turn, self._next_try = threading.Lock(), 0.0

    def provide_for(self, page: Page, options: PageOptions, *, had_it: bool) -> bool:
        """Whether the page is worth reading again. `had_it` is as of its first reading."""
        if had_it or not (self._installation and _needs_it(page, options)):
            return False
        with self._turn:
            try:
                if time.monotonic() >= self._next_try:
                    self._installation.install(
                        lambda: log.info(f"installing Tesseract from {CHANNEL}")
                    )
            except (OSError, DownloadFailed) as error:
                log.warning("Tesseract could not be installed", reason=str(error))
                self._next_try = time.monotonic() + RETRY_SECONDS
        return self.has_it

    @property
    def has_it(self) -> bool:
        return bool(self._installation and self._installation.is_complete)


def _needs_it(page: Page, options: PageOptions) -> bool:
    if any(finding.detail == NEEDS_TESSERACT for finding in page.findings):
        return True
    is_own_text = any(line.source == "text_layer" for line in page.lines)
    is_unchecked = options.verify != "off" and not (page.checked_by or is_own_text)
    return is_unchecked and is_foreign(blocks_text(page.blocks)) and not installed_models()
