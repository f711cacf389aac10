"""Finished jobs in any number, written straight into the ledger. They have no pages or objects."""

_SETTINGS = "priority, model, options, page_model, page_options, use_cache"
_VALUES = "1, 'cpu', '{}', 'cpu', '{}', true"


def add_batch(database, tenant_id, batch_id, status="succeeded"):
    """Returns its row."""
    return database.one(
        f"""INSERT INTO batches (public_id, tenant_id, status, error_code, error_detail, due_at,
                                 finished_at, {_SETTINGS})
            VALUES (:id, :tenant, :status, :code, :code, NULL, now(), {_VALUES}) RETURNING id""",
        id=batch_id,
        tenant=tenant_id,
        status=status,
        code="all_jobs_failed" if status == "failed" else None,
    ).id


def add_finished_jobs(database, tenant_id, count, status="succeeded", reference=None, batch=None):
    """Each of one page and ten prompt tokens, spread over the last 30 days."""
    database.rows(
        f"""INSERT INTO jobs (public_id, tenant_id, batch_id, reference, status, error_code,
                error_detail, source_key, pages_total, pages_succeeded, pages_failed, prompt_tokens,
                created_at, finished_at, {_SETTINGS})
            SELECT 'job_' || md5(random()::text), :tenant, :batch, :reference, :status, :code,
                :code, 'source', 1, :read, 1 - :read, 10, now() - n % 30 * interval '1 day', now(),
                {_VALUES}
            FROM generate_series(1, CAST(:count AS int)) AS n""",
        tenant=tenant_id,
        batch=batch,
        reference=reference,
        status=status,
        code="all_pages_failed" if status == "failed" else None,
        read=int(status == "succeeded"),
        count=count,
    )
