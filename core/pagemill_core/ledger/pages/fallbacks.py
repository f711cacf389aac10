"""Pages that wait for a fallback model which nobody serves. They say so, and in the end give up."""

from pagemill_core.ledger.jobs.waiting_for import NO_FALLBACK_WORKER, record_setback
from pagemill_core.ledger.pages.page_moves import move_all_pages
from pagemill_core.postgres.database import Database
from pagemill_core.resources import Reason

# Time in which nobody swept does not count: the workers were away too.
_UNSERVED = """-- The jobs with pages that wait for a fallback model without a ready worker.
    SELECT job_id, waiting.model, pages_running = 0 AND pages = pages_pending AS is_stalled,
           now() - wait AS cutoff, now() - wait >= greatest(since,
               (SELECT steady_since FROM deployment),
               (SELECT max(ready_at) FROM servers WHERE model = waiting.model)) AS is_overdue
    FROM (SELECT job_id, model, count(*) AS pages, min(fallback_since) AS since,
                 make_interval(secs => min(CAST(rereading->>'wait_seconds' AS float))) AS wait
          FROM pages WHERE fallback_since IS NOT NULL AND finished_at IS NULL
            AND status = 'pending' AND earlier IS NOT NULL
            AND model NOT IN (
                SELECT model FROM workers WHERE state = 'ready' AND is_live(last_seen_at))
          GROUP BY job_id, model) AS waiting,
        LATERAL (SELECT * FROM jobs WHERE id = job_id AND finished_at IS NULL LIMIT 1) AS job"""

_GIVE_UP = """-- Gives some of a job's overdue pages the reading that they had before.
    SELECT public_id, stage FROM end_readings(ARRAY(
        SELECT pages FROM pages
        WHERE model = :model AND job_id = :job AND fallback_since <= :cutoff
          AND finished_at IS NULL AND status = 'pending' AND earlier IS NOT NULL
          AND (SELECT finished_at IS NULL FROM jobs WHERE id = :job)
        LIMIT 2000 FOR NO KEY UPDATE SKIP LOCKED), 'failed', :code, :detail)"""


def end_unserved_fallbacks(database: Database) -> None:
    for job in database.rows(_UNSERVED):
        if job.is_overdue:
            detail = (
                f"No worker for the fallback model {job.model} came to read the page again. "
                "Retry the page once one runs."
            )
            which = {"job": job.job_id, "model": job.model, "cutoff": job.cutoff}
            move_all_pages(database, _GIVE_UP, code=NO_FALLBACK_WORKER, detail=detail, **which)
        elif job.is_stalled:
            detail = (
                f"No worker is ready for the fallback model {job.model}. Unless one comes, the "
                "pages that wait for it will keep the reading that they have."
            )
            record_setback(database, job.job_id, Reason(code=NO_FALLBACK_WORKER, detail=detail))
