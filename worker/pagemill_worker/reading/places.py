"""Gives every word of a page its place, where the job's exports or fields need that."""

from contextlib import suppress
from dataclasses import replace

from pagemill_core.errors import RenderFailed
from pagemill_worker.checks.word_places import placed_lines
from pagemill_worker.reading.outcome import PageOutcome
from pagemill_worker.reading.page_run import PageRun, SecondReading


def with_words_placed(run: PageRun, outcome: PageOutcome) -> PageOutcome:
    page = outcome.page
    if outcome.error or not (page.blocks and page.size):
        return outcome
    lines = page.lines
    # A check keeps no lines that it could not read, such as handwriting. Their places will do.
    is_unseen = page.checked_by in (None, "sample") and not any(x.confidence for x in lines)
    if outcome.method == "model" and is_unseen:
        with suppress(RenderFailed):
            lines += SecondReading(run, page.rotation).read_lines([line.bbox for line in lines])
    return replace(outcome, page=replace(page, placed=placed_lines(page.blocks, lines, page.size)))
