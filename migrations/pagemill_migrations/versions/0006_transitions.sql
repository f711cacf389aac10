-- Ends every transition of pages: updates their job's counters, writes the events and returns the
-- job. The pages are of one job, and had the status `was`. The job's row is locked last and for no
-- round trip, because every worker needs it. The settings keep one plan, good at any size.
CREATE FUNCTION record_page_moves(moved pages[], was text, cause text DEFAULT NULL,
    prompt bigint DEFAULT 0, completion bigint DEFAULT 0, seconds float DEFAULT 0)
RETURNS SETOF jobs LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
DECLARE
    job jobs;
    starts boolean;
BEGIN
    SELECT status = 'queued' AND was = 'pending' INTO starts
    FROM jobs WHERE id = (moved[1]).job_id FOR NO KEY UPDATE;
    IF NOT FOUND THEN RETURN; END IF;

    UPDATE jobs SET pages_pending = pages_pending + pending,
        pages_running = pages_running + running, pages_succeeded = pages_succeeded + succeeded,
        pages_failed = pages_failed + failed, pages_cancelled = pages_cancelled + cancelled,
        pages_warned = pages_warned + warned, prompt_tokens = prompt_tokens + prompt,
        completion_tokens = completion_tokens + completion,
        inference_seconds = inference_seconds + seconds,
        last_event = last_event + starts::int + cardinality(moved),
        status = CASE WHEN starts THEN 'running' ELSE status END,
        started_at = coalesce(started_at, CASE WHEN starts THEN now() END),
        revision_started_at = CASE WHEN starts THEN now() ELSE revision_started_at END,
        setback = CASE WHEN succeeded + failed = 0 THEN setback END,
        stage = CASE WHEN pages_pending + pending + pages_running + running = 0
                          AND stage = 'recognise' THEN 'assemble' ELSE stage END,
        stage_due_at = CASE WHEN pages_pending + pending + pages_running + running = 0
                                 AND stage = 'recognise' THEN now() ELSE stage_due_at END
    FROM (SELECT sum((status = 'pending')::int - (was = 'pending')::int) AS pending,
                 sum((status = 'running')::int - (was = 'running')::int) AS running,
                 count(*) FILTER (WHERE status = 'succeeded') AS succeeded,
                 count(*) FILTER (WHERE status = 'failed') AS failed,
                 count(*) FILTER (WHERE status = 'cancelled') AS cancelled,
                 count(*) FILTER (WHERE warnings <> '{}') AS warned
          FROM unnest(moved)) AS gained
    WHERE id = (moved[1]).job_id RETURNING jobs.* INTO job;

    INSERT INTO events (job_id, number, type, page, reason)
    SELECT job.id, job.last_event - cardinality(moved), 'job.running', NULL, NULL WHERE starts
    UNION ALL
    SELECT job.id, job.last_event - cardinality(moved) + row_number() OVER (ORDER BY number),
           'page.' || status, number, coalesce(error_code, retry_error_code, cause)
    FROM unnest(moved);
    RETURN NEXT job;
END $$;

-- What a succeeded page keeps in `earlier` while it is read again.
CREATE FUNCTION earlier_reading(p pages) RETURNS jsonb LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN p.status = 'succeeded' THEN jsonb_build_object(
        'status', p.status, 'error_code', p.error_code, 'error_detail', p.error_detail,
        'finished_at', p.finished_at, 'model', p.model, 'options', p.options, 'worker', p.worker,
        'attempts', p.attempts, 'warnings', p.warnings, 'cache_key', p.cache_key) END
$$;

-- Ends the readings of locked pages, all of one job, as `failed` or `cancelled`. A page that had
-- succeeded before is put back as it was, and notes the reason. The last row is the job as it ends.
CREATE FUNCTION end_readings(chosen pages[], ending text, code text, detail text,
    prompt bigint DEFAULT 0, completion bigint DEFAULT 0, seconds float DEFAULT 0)
RETURNS SETOF jobs LANGUAGE sql SET enable_seqscan = off AS $$
    WITH moved AS (
        UPDATE pages p SET
            (status, error_code, error_detail, finished_at, model, options, worker, attempts,
             warnings, cache_key) = (
                SELECT status, error_code, error_detail, finished_at, model, options, worker,
                       attempts, warnings, cache_key
                FROM jsonb_populate_record(p, coalesce(p.earlier, jsonb_build_object(
                    'status', ending, 'finished_at', now(),
                    'error_code', CASE WHEN ending = 'failed' THEN code END,
                    'error_detail', CASE WHEN ending = 'failed' THEN detail END)))),
            retry_error_code = CASE WHEN p.earlier IS NOT NULL THEN code END,
            retry_error_detail = CASE WHEN p.earlier IS NOT NULL THEN detail END,
            earlier = NULL, retry_at = NULL, lease_expires_at = NULL,
            prompt_tokens = p.prompt_tokens + prompt,
            completion_tokens = p.completion_tokens + completion,
            inference_seconds = p.inference_seconds + seconds
        FROM unnest(chosen) AS c WHERE p.job_id = c.job_id AND p.number = c.number
        RETURNING p, c.status AS was
    )
    SELECT job.*
    FROM (SELECT was, array_agg(p) AS pages FROM moved GROUP BY was ORDER BY was) AS alike,
        record_page_moves(pages, was, NULL, prompt, completion, seconds) AS job
$$;

-- Writes the event of a job whose status has changed, and whose `last_event` has been raised.
CREATE FUNCTION record_job_move(job jobs) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO events (job_id, number, type, reason)
    VALUES (job.id, job.last_event, 'job.' || job.status, job.error_code);
END $$;

-- Whether withdrawing an unfinished job's retry or healing would leave nothing to cancel.
CREATE FUNCTION is_withdrawable(job jobs) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT job.healing_from IS NOT NULL OR job.revision > 1
        AND coalesce(job.pages_pending + job.pages_running > 0
                     OR job.pages_succeeded = job.pages_total, false)
        AND NOT EXISTS (SELECT FROM pages WHERE job_id = job.id AND earlier IS NULL
                          AND status IN ('pending', 'running'))
$$;

-- Whether a worker still reports, as each does every second.
CREATE FUNCTION is_live(last_seen_at timestamptz) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT last_seen_at > now() - interval '5 s'
$$;

-- One run of one database. A dump gets other OIDs, and a snapshot starts at another time.
CREATE FUNCTION database_instance() RETURNS text LANGUAGE sql STABLE AS $$
    SELECT concat((SELECT oid FROM pg_database WHERE datname = current_database()), '/',
        'deployment'::regclass::oid, '@', extract(epoch FROM pg_postmaster_start_time()))
$$;
