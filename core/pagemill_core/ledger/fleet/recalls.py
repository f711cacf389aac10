"""Undoing what a quarantined server did since it was last known good.

First its attempts and tokens are given back, and its pages leave the cache. Then those pages are
read again, each as soon as its job allows. Anyone may repeat either step.
"""

import time
from collections.abc import Sequence

from pagemill_core.broker.messages import JobChanged
from pagemill_core.errors import NotFound, Unavailable
from pagemill_core.ledger.jobs import reopening
from pagemill_core.ledger.jobs.job_moves import move_job
from pagemill_core.ledger.pages.tickets import announce_pages
from pagemill_core.postgres.database import Database, DatabaseUnavailable, Row, Session

REASON = "quarantine"
_SECONDS_A_ROUND = 1

# A cancelled job's pages are left until it is retried.
_DUE = """-- Some jobs with distrusted readings for which something can be done, and those pages.
    SELECT r.job_id, (array_agg(DISTINCT r.number))[1:2000] AS numbers
    FROM servers s, LATERAL (
        SELECT * FROM recent_readings WHERE (model, sidecar) = (s.model, s.sidecar)
          AND read_at <= distrusted_until(s) ORDER BY read_at) AS r
    WHERE s.fault IS NOT NULL AND (NOT r.is_refunded OR coalesce((
        SELECT p.finished_at IS NOT NULL AND (j.status <> 'cancelled' OR j.stage = 'purge') IS TRUE
               AND (j.stage IS DISTINCT FROM 'recognise' OR p.model = j.page_model)
        FROM pages p JOIN jobs j ON j.id = p.job_id
        WHERE (p.job_id, p.number) = (r.job_id, r.number)), true))
    GROUP BY r.job_id ORDER BY random() LIMIT 200"""

# A reading stands if a check has borne it out. Of a server that invents, a sample is too little.
# One that stands keeps the cost of its last attempt, as an even share: no more is recorded.
# A page that ended badly is read again whoever read it last, as it lost an attempt here.
_REFUND = """-- Gives back what pages spent on distrusted servers, and marks those to read again.
    WITH hit AS (
        SELECT r.*, is_its_text AND s.fault = 'invents' AS invents,
            r.revision = p.revision AS is_current, p.result_key AS page_key,
            CASE WHEN is_its_text AND is_borne_out THEN 1 - 1.0 / greatest(r.attempts, 1) ELSE 1 END
                AS wasted_share,
            CASE WHEN is_its_text THEN NOT is_borne_out
                 ELSE r.revision = p.revision AND (p.status = 'failed' OR p.warnings <> '{}') END
                AS is_recalled
        FROM recent_readings r JOIN servers s USING (model, sidecar)
            JOIN pages p USING (job_id, number),
            LATERAL (SELECT (p.result_key = r.result_key) IS TRUE AS is_its_text,
                p.status = 'succeeded' AND p.warnings = '{}' AND p.checked_by IS NOT NULL
                    AND (p.checked_by <> 'sample' OR s.fault <> 'invents') AS is_borne_out) AS facts
        WHERE r.job_id = :job AND r.number = ANY(CAST(:numbers AS int[]))
          AND NOT r.is_refunded AND r.read_at <= distrusted_until(s)
    ), wasted AS (
        SELECT number, model, is_recalled,
            round(attempts * wasted_share) * is_current::int AS tried,
            interruptions * is_current::int AS interrupted,
            round(prompt_tokens * wasted_share) AS prompt,
            round(completion_tokens * wasted_share) AS completion,
            inference_seconds * wasted_share AS seconds
        FROM hit WHERE wasted_share > 0
    ), marked AS (
        UPDATE recent_readings r SET is_refunded = true, is_invented = invents,
            result_key = page_key
        FROM hit WHERE (r.job_id, r.number, r.fence) = (:job, hit.number, hit.fence) AND is_recalled
    ), settled AS (
        DELETE FROM recent_readings r USING hit
        WHERE (r.job_id, r.number, r.fence) = (:job, hit.number, hit.fence) AND NOT is_recalled
    ), of_pages AS (
        UPDATE pages p SET cache_key = CASE WHEN NOT is_recalled THEN cache_key END,
            attempts = greatest(attempts - tried, 0),
            interruptions = greatest(interruptions - interrupted, 0),
            strikes = CASE WHEN interrupted = 0 THEN strikes ELSE 0 END,
            prompt_tokens = prompt_tokens - prompt,
            completion_tokens = completion_tokens - completion,
            inference_seconds = greatest(inference_seconds - seconds, 0)
        FROM (SELECT number, bool_or(is_recalled) AS is_recalled, sum(tried) AS tried,
                     sum(interrupted) AS interrupted, sum(prompt) AS prompt,
                     sum(completion) AS completion, sum(seconds) AS seconds
              FROM wasted GROUP BY number) AS spent
        WHERE p.job_id = :job AND p.number = spent.number
    ), of_other_models AS (
        -- The job's own model gets back all that the job does, so the others' part moves to them.
        INSERT INTO usage_tallies
            (tenant_id, day, model, prompt_tokens, completion_tokens, inference_seconds)
        SELECT tenant_id, (created_at AT TIME ZONE 'UTC')::date, side.model,
            sign * prompt, sign * completion, sign * seconds
        FROM wasted w, jobs j, LATERAL (VALUES (w.model, -1), (j.model, 1)) AS side (model, sign)
        WHERE j.id = :job AND w.model <> j.model
    )
    UPDATE jobs SET prompt_tokens = prompt_tokens - prompt,
        completion_tokens = completion_tokens - completion,
        inference_seconds = greatest(inference_seconds - seconds, 0)
    FROM (SELECT sum(prompt) AS prompt, sum(completion) AS completion, sum(seconds) AS seconds
          FROM wasted) AS spent
    WHERE id = :job AND prompt IS NOT NULL"""

_MARKED = """-- The marked pages that have ended, and whether each still has the recalled reading.
    SELECT number, p.model, p.options,
        bool_or(p.result_key IS NOT DISTINCT FROM r.result_key) AS is_recalled,
        bool_or(p.result_key = r.result_key AND is_invented) IS TRUE AS is_invented
    FROM recent_readings r JOIN pages p USING (job_id, number)
    WHERE job_id = :job AND number = ANY(CAST(:numbers AS int[]))
      AND is_refunded AND p.finished_at IS NOT NULL
    GROUP BY number, p.model, p.options ORDER BY number"""

# What may be invented is dropped at once. Any other text stays unless the new reading succeeds.
_READ_AGAIN = """-- Makes these pages wait again.
    UPDATE pages p SET status = 'pending', attempts = 0, interruptions = 0, strikes = 0,
        warnings = '{}', error_code = NULL, error_detail = NULL, retry_error_code = NULL,
        retry_error_detail = NULL, finished_at = NULL, cache_key = NULL, revision = :revision,
        failed_on = NULL, rereading = NULL, fallback_since = NULL,
        earlier = CASE WHEN NOT is_invented THEN earlier_reading(p) END,
        method = CASE WHEN NOT is_invented THEN method END,
        result_key = CASE WHEN NOT is_invented THEN result_key END,
        figures = CASE WHEN is_invented THEN '{}' ELSE figures END
    FROM unnest(CAST(:numbers AS int[]), CAST(:invented AS boolean[])) AS recall (page, is_invented)
    WHERE job_id = :job AND number = page"""

_REOPEN_JOB = """-- Begins a final job's next revision, as a retry does, but leaves its expiry.
    UPDATE jobs SET status = 'queued', revision = revision + 1, fence = fence + 1,
        stage = 'recognise', stage_due_at = now(), finished_at = NULL, error_code = NULL,
        error_detail = NULL, page_model = :model, page_options = :options,
        pages_in_revision = :count, last_event = last_event + 1
    WHERE id = :id RETURNING *, record_job_move(jobs)"""

_RESUME = """-- Keeps an unfinished job at its pages, and ends any assembly that is under way.
    UPDATE jobs SET stage = 'recognise', lease_expires_at = NULL, page_model = :model,
        page_options = :options
    WHERE id = :id"""


def recall_readings(database: Database) -> None:
    """What there is no time for is left to the next sweep."""
    deadline = time.monotonic() + _SECONDS_A_ROUND
    for job_row, numbers in database.rows(_DUE):
        try:
            with database.transaction() as session:
                _recall(session, job_row, numbers)
        except NotFound:
            database.rows("DELETE FROM recent_readings WHERE job_id = :job", job=job_row)
        except Unavailable as busy:
            if isinstance(busy, DatabaseUnavailable):
                raise
        if time.monotonic() > deadline:
            return


def _recall(session: Session, job_row: int, numbers: list[int]) -> None:
    reopening.lock_batch(session, job_row)
    job = reopening.lock_job_and_pages(session, job_row, numbers)
    session.rows(_REFUND, job=job_row, numbers=numbers)
    if job.status == "cancelled":
        return
    marked = session.rows(_MARKED, job=job_row, numbers=numbers)
    reopened = _read_again(session, job, [page for page in marked if page.is_recalled])
    session.rows(
        """DELETE FROM recent_readings
           WHERE job_id = :job AND number = ANY(CAST(:numbers AS int[])) AND is_refunded""",
        job=job_row,
        numbers=reopened + [page.number for page in marked if not page.is_recalled],
    )


def _read_again(session: Session, job: Row, pages: Sequence[Row]) -> list[int]:
    """Returns the numbers of those that share a reader with the job's other waiting pages."""
    model, options = job.page_model, job.page_options
    if pages and job.stage != "recognise":
        model, options = reopening.reader_of(pages[0], job)
    pages = [page for page in pages if reopening.reader_of(page, job) == (model, options)]
    if not (numbers := [page.number for page in pages]):
        return []
    reader, revision = {"id": job.id, "model": model, "options": options}, job.revision
    if job.finished_at:
        statuses = ("running", "succeeded", "partial", "failed")
        reopening.reopen_batch(session, job.id, statuses=statuses, keeps_expiry=True)
        move_job(session, _REOPEN_JOB, count=len(numbers), **reader)
        revision += 1
    else:
        session.rows(_RESUME, **reader)
        session.announce(JobChanged(job.public_id, is_final=False))
    invented = [page.is_invented for page in pages]
    session.rows(_READ_AGAIN, job=job.id, revision=revision, numbers=numbers, invented=invented)
    reopening.record_page_changes(session, job.id, numbers, REASON)
    announce_pages(session, model, len(numbers))
    return numbers
