"""What every export is written from."""

from typing import NamedTuple

from pagemill_core.document.page import Page
from pagemill_core.resources import PageSummary


class JobPage(NamedTuple):
    summary: PageSummary
    """How the page fared, from the ledger."""
    page: Page | None
    """None if it has not been read."""
