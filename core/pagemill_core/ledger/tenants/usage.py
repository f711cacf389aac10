"""What tenants have used."""

from collections.abc import Sequence
from datetime import date

from pagemill_core.ledger.tenants.tallies import USAGE_SUMS
from pagemill_core.postgres.database import Database, Row


def usage_by_model(
    database: Database, *, tenant_id: int | None, since: date | None, until: date | None
) -> Sequence[Row]:
    """Deleted jobs included. All of a job counts for the day (UTC) of its submission.

    The job itself counts for the model of its submission, a page for the model whose reading it
    holds, and tokens for the model that spent them.
    """
    return database.rows(
        f"""SELECT * FROM (
                SELECT t.name AS tenant, model, sum(jobs)::bigint AS jobs,
                       sum(pages_succeeded)::bigint AS pages_succeeded,
                       sum(pages_failed)::bigint AS pages_failed,
                       sum(prompt_tokens)::bigint AS prompt_tokens,
                       sum(completion_tokens)::bigint AS completion_tokens,
                       round(sum(inference_seconds)::numeric, 6)::float AS inference_seconds
                FROM (
                    SELECT tenant_id, day, model, {", ".join(USAGE_SUMS)} FROM usage_tallies
                    UNION ALL
                    SELECT tenant_id, (created_at AT TIME ZONE 'UTC')::date, model, 1,
                           pages_succeeded, pages_failed, prompt_tokens, completion_tokens,
                           inference_seconds
                    FROM jobs WHERE finished_at IS NULL
                ) AS used JOIN tenants t ON t.id = tenant_id
                WHERE day BETWEEN :since AND :until {"AND tenant_id = :tenant" if tenant_id else ""}
                GROUP BY 1, 2
            ) AS sums WHERE greatest({", ".join(USAGE_SUMS)}) > 0 ORDER BY 1, 2""",
        tenant=tenant_id,
        since=since or date.min,
        until=until or date.max,
    )
