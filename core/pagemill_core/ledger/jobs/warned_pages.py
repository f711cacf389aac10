"""Which of a job's pages call for a person."""

from pagemill_core.postgres.database import Database, Session

_NUMBERS = """-- The next of a job's warned pages.
    SELECT number FROM pages WHERE job_id = :job AND number > :after AND warnings <> '{}'
    ORDER BY number LIMIT :limit"""

_BY_CODE = """-- Each of a job's warnings, with its pages as the option `pages` spells them.
    SELECT code, string_agg(concat_ws('-', first, nullif(last, first)), ',' ORDER BY first) AS pages
    FROM (
        SELECT code, min(number) AS first, max(number) AS last FROM (
            SELECT code, number,
                   number - row_number() OVER (PARTITION BY code ORDER BY number) AS run
            FROM pages, unnest(warnings) AS code WHERE job_id = :job
        ) AS warned GROUP BY code, run
    ) AS runs GROUP BY code ORDER BY code"""


def warned_page_numbers(database: Database, job_row: int, *, after: int, limit: int) -> list[int]:
    return [row.number for row in database.rows(_NUMBERS, job=job_row, after=after, limit=limit)]


def pages_by_warning(session: Session, job_row: int) -> dict[str, str]:
    return {row.code: row.pages for row in session.rows(_BY_CODE, job=job_row)}
