"""Reading a job's pages, and how they ended before."""

from dataclasses import dataclass
from typing import NamedTuple

from pagemill_core.document.parts import Place
from pagemill_core.errors import NotFound, SourceLost, StorageFailed
from pagemill_core.ledger.jobs.job_reads import error_of
from pagemill_core.postgres.database import Database, Row
from pagemill_core.resources import PageSummary, Reason, Usage

MOST_LOSSES = 3
"""So often is a page read again because its objects were lost."""

_LIST = """-- The next of a job's pages, of one status or of any.
    SELECT * FROM pages WHERE job_id = :job AND number > :after
      AND (CAST(:status AS text) IS NULL OR status = :status)
    ORDER BY number LIMIT :limit"""


@dataclass(frozen=True, slots=True)
class StoredPage:
    summary: PageSummary
    result_key: str | None
    figures: list[str]
    revision: int
    is_lost: bool
    """The object at `result_key` is known to be."""
    may_heal_extras: bool
    """Whether it is read again for lost lines or figures."""
    place: Place


class Ending(NamedTuple):
    status: str
    error_code: str | None


def list_pages(
    database: Database, job_row: int, *, after: int, limit: int, status: str | None = None
) -> list[StoredPage]:
    rows = database.rows(_LIST, job=job_row, after=after, status=status, limit=limit)
    return [_stored_page(row) for row in rows]


def find_page(database: Database, job_row: int, number: int) -> StoredPage:
    row = database.row(
        "SELECT * FROM pages WHERE job_id = :job AND number = :number", job=job_row, number=number
    )
    if row is None:
        raise NotFound(f"This job has no page {number}, or is not yet split into pages.")
    return _stored_page(row)


def had_pages_before_retry(database: Database, job_row: int) -> bool:
    row = database.row(
        """SELECT 1 FROM events WHERE job_id = :job AND page IS NOT NULL AND number < (
               SELECT max(number) FROM events WHERE job_id = :job AND type = 'job.queued')
           LIMIT 1""",
        job=job_row,
    )
    return row is not None


def last_endings(database: Database, job_row: int) -> dict[int, Ending]:
    rows = database.rows(
        """SELECT DISTINCT ON (page) page, type, reason FROM events
           WHERE job_id = :job AND type IN ('page.succeeded', 'page.failed', 'page.cancelled')
           ORDER BY page, number DESC""",
        job=job_row,
    )
    return {row.page: Ending(row.type.removeprefix("page."), row.reason) for row in rows}


def _stored_page(row: Row) -> StoredPage:
    code, detail = row.retry_error_code, row.retry_error_detail
    fields = row._asdict() | {
        "error": error_of(row),
        "retry_error": Reason(code=code, detail=detail) if code else None,
        "usage": Usage.model_validate(row),
    }
    if row.method is None:
        # They describe a reading that the page no longer has.
        fields |= {"checked_by": None, "confidence": None}
    is_lost = bool(row.lost_key) and row.lost_key == row.result_key
    return StoredPage(
        PageSummary.model_validate(fields),
        row.result_key,
        figures=[] if is_lost else row.figures,
        revision=row.revision,
        is_lost=is_lost,
        may_heal_extras=row.losses < MOST_LOSSES
        and code not in (SourceLost.code, StorageFailed.code),
        place=Place.of(row.member),
    )
