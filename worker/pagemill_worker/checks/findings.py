"""The checks of a page that has been read. Each finding's code becomes one of its warnings."""

from collections.abc import Iterator

from pagemill_core.document.page import Finding, Page
from pagemill_worker.checks.agreement import Agreement, compare
from pagemill_worker.decoding.interface import TextLayer


def check_page(
    page: Page, layer: TextLayer | None, *, is_shortened: bool
) -> tuple[tuple[Finding, ...], float | None]:
    """The findings, and how far the page agrees with its own text, if it has any."""
    agreement = compare(page.blocks, layer) if layer else None
    return tuple(_findings(agreement, is_shortened)), agreement.score if agreement else None


def _findings(agreement: Agreement | None, is_shortened: bool) -> Iterator[Finding]:
    if agreement and agreement.passage_missing:
        yield Finding("disagrees", "A passage of the page's own text was not read.")
    if agreement and agreement.passage_invented:
        yield Finding("disagrees", "A passage was read that the page's own text does not hold.")
    if agreement and agreement.numbers_differ:
        yield Finding("disagrees", "A number differs from the page's own text.")
    # Where the page has text of its own, that tells whether anything is missing.
    if is_shortened and not agreement:
        yield Finding("shortened", "An earlier reply was much longer when it was cut off.")
