"""Folding the running sums that `schema.tallies` describes."""

from pagemill_core.postgres.database import Database

_FOLD_USAGE = """-- Leaves one row for each tenant, day, model and method.
    WITH taken AS (
        DELETE FROM usage_tallies WHERE (tenant_id, day, model) IN (
            SELECT tenant_id, day, model FROM usage_tallies WHERE NOT is_folded) RETURNING *
    )
    INSERT INTO usage_tallies (tenant_id, day, model, method, is_folded, jobs, pages_succeeded,
        pages_failed, prompt_tokens, completion_tokens, inference_seconds)
    SELECT tenant_id, day, model, method, true, sum(jobs), sum(pages_succeeded), sum(pages_failed),
        sum(prompt_tokens), sum(completion_tokens), sum(inference_seconds)
    FROM taken GROUP BY tenant_id, day, model, method"""

_FOLD_BATCHES = """-- Leaves one row for each batch and status that has jobs.
    WITH taken AS (
        DELETE FROM batch_tallies WHERE (batch_id, status) IN (
            SELECT batch_id, status FROM batch_tallies WHERE NOT is_folded) RETURNING *
    )
    INSERT INTO batch_tallies (batch_id, status, is_folded, jobs, pages_total, pages_succeeded,
        pages_failed, pages_warned, prompt_tokens, completion_tokens, inference_seconds)
    SELECT batch_id, status, true, sum(jobs), sum(pages_total), sum(pages_succeeded),
        sum(pages_failed), sum(pages_warned), sum(prompt_tokens), sum(completion_tokens),
        sum(inference_seconds)
    FROM taken GROUP BY batch_id, status HAVING sum(jobs) > 0"""


def fold_tallies(database: Database) -> None:
    database.rows(_FOLD_USAGE)
    database.rows(_FOLD_BATCHES)
