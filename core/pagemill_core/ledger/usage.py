"""What tenants have used, and how much of their work waits."""

from collections.abc import Sequence
from datetime import date

from pagemill_core.database import Database, Row

_TOTALS = "pages_succeeded, pages_failed, prompt_tokens, completion_tokens, inference_seconds"


def usage_by_model(
    database: Database, *, tenant_id: int | None, since: date | None, until: date | None
) -> Sequence[Row]:
    """Deleted jobs included. A job counts for the day (UTC) and the model of its submission."""
    return database.rows(
        f"""SELECT t.name AS tenant, model, sum(jobs)::bigint AS jobs,
                   sum(pages_succeeded)::bigint AS pages_succeeded,
                   sum(pages_failed)::bigint AS pages_failed,
                   sum(prompt_tokens)::bigint AS prompt_tokens,
                   sum(completion_tokens)::bigint AS completion_tokens,
                   sum(inference_seconds) AS inference_seconds
            FROM (
                SELECT tenant_id, day, model, jobs, {_TOTALS} FROM retired_usage
                UNION ALL
                SELECT tenant_id, (created_at AT TIME ZONE 'UTC')::date, model, 1, {_TOTALS}
                FROM jobs
            ) AS used JOIN tenants t ON t.id = tenant_id
            WHERE (CAST(:tenant AS bigint) IS NULL OR tenant_id = :tenant)
              AND day BETWEEN coalesce(:since, day) AND coalesce(:until, day)
            GROUP BY 1, 2 ORDER BY 1, 2""",
        tenant=tenant_id,
        since=since,
        until=until,
    )


def waiting_work(database: Database, tenant_id: int) -> tuple[int, int]:
    """Unfinished jobs, and their waiting pages. A document that is not yet split counts as one."""
    row = database.one(
        """SELECT count(*) AS jobs,
                  coalesce(sum(CASE WHEN pages_total IS NULL THEN 1 ELSE pages_pending END), 0)
                      AS pages
           FROM jobs WHERE tenant_id = :tenant AND finished_at IS NULL""",
        tenant=tenant_id,
    )
    return row.jobs, row.pages
