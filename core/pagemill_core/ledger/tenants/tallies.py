"""Reading and folding the running sums that `schema.tallies` describes."""

from collections.abc import Sequence

from pagemill_core.postgres.database import Database

_TOKENS = ("prompt_tokens", "completion_tokens", "inference_seconds")
USAGE_SUMS = ("jobs", "pages_succeeded", "pages_failed", *_TOKENS)
_BATCH_SUMS = (*USAGE_SUMS, "pages_total", "pages_warned")

# The jobs of the batch `j`. A row stands for `jobs` of them, and `jobs_left` is the work they lack.
JOBS_OF_BATCH = """
    SELECT status, jobs, pages_total, 0 AS pages_pending, 0 AS pages_running, pages_succeeded,
           pages_failed, pages_total - pages_succeeded - pages_failed AS pages_cancelled,
           pages_warned, prompt_tokens, completion_tokens, inference_seconds, 0 AS jobs_left
    FROM batch_tallies WHERE batch_id = j.id
    UNION ALL
    SELECT status, 1, pages_total, pages_pending, pages_running, pages_succeeded, pages_failed,
           pages_cancelled, pages_warned, prompt_tokens, completion_tokens, inference_seconds,
           coalesce((pages_pending + pages_running)::float / pages_total, 1)
    FROM jobs WHERE tenant_id = j.tenant_id AND batch_id = j.id AND finished_at IS NULL"""


def _fold(table: str, key: str, sums: Sequence[str], *, kept_if: str) -> str:
    return f"""
    WITH taken AS (
        DELETE FROM {table} WHERE ({key}) IN (SELECT {key} FROM {table} WHERE NOT is_folded)
        RETURNING *
    )
    INSERT INTO {table} ({key}, is_folded, {", ".join(sums)})
    SELECT {key}, true, {", ".join(f"sum({column})" for column in sums)}
    FROM taken GROUP BY {key} HAVING {kept_if}"""


_FOLDS = (
    _fold("usage_tallies", "tenant_id, day, model", USAGE_SUMS, kept_if="true"),
    _fold("batch_tallies", "batch_id, status", _BATCH_SUMS, kept_if="sum(jobs) > 0"),
)


def fold_tallies(database: Database) -> None:
    for statement in _FOLDS:
        database.rows(statement)
