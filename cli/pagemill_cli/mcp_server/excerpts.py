"""A document's outline and pages, in pieces that never flood an agent."""

from collections.abc import Iterator, Sequence

from pagemill.client import Client
from pagemill.resources import Page, Section

MOST_CHARACTERS = 12_000
MOST_HEADINGS = 100
LONGEST_TITLE = 120


def outline_text(sections: Sequence[Section], first_page: int, last_page: int | None) -> str:
    """As many levels as fit."""
    found = [x for x in _flattened(sections) if first_page <= x.page <= (last_page or x.page)]
    if not found:
        return "There are no headings here. Use search or read_pages."
    levels = sorted({section.level for section in found})
    fitting = (n for n in reversed(levels) if sum(x.level <= n for x in found) <= MOST_HEADINGS)
    deepest = next(fitting, levels[0])
    shown = [section for section in found if section.level <= deepest][:MOST_HEADINGS]
    lines = [f"{'#' * x.level} {x.title[:LONGEST_TITLE]} (page {x.page})" for x in shown]
    if left := len(found) - len(shown):
        lines.append(f"[{left} more headings. Call outline with first_page and last_page.]")
    return "\n".join(lines)


def pages_text(client: Client, job_id: str, first: int, last: int, offset: int) -> str:
    pieces: list[str] = []
    room = MOST_CHARACTERS
    for summary in client.page_summaries(job_id):
        if summary.number > last:
            break
        if summary.number < first:
            continue
        page = client.page(job_id, summary.number)
        text, heading = (page.markdown or "")[offset:], _heading(page)
        if len(heading) + len(text) > room:
            taken = 0 if pieces else room
            pieces += [f"{heading}\n\n{text[:taken]}"] * bool(taken)
            resume = f"first_page={page.number}, last_page={last}, offset={offset + taken}"
            pieces.append(f"[There is more. Call read_pages with {resume}.]")
            break
        pieces.append(f"{heading}\n\n{text}")
        room, offset = room - len(pieces[-1]), 0
    return "\n\n".join(pieces) or "The document has no such pages."


def _heading(page: Page) -> str:
    if page.status != "succeeded":
        return f"[Page {page.number}: {page.error.detail if page.error else page.status}]"
    doubts = dict.fromkeys(x.detail for x in page.findings if x.code in page.warnings)
    return f"[Page {page.number}{'. Warning: ' * bool(doubts)}{' '.join(doubts)}]"


def _flattened(sections: Sequence[Section]) -> Iterator[Section]:
    for section in sections:
        yield section
        yield from _flattened(section.sections)
