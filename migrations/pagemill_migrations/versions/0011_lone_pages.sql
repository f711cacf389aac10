-- Ends a locked job whose only page has just succeeded, and returns it. Any job that leaves a
-- coordinator something to write, extract or replace is returned as it is.
CREATE FUNCTION conclude_lone_page(job jobs) RETURNS jobs LANGUAGE plpgsql
SET enable_seqscan = off AS $$
DECLARE
    usual_days float;
BEGIN
    IF (job.stage, job.pages_total, job.revision) IS DISTINCT FROM ('assemble', 1, 1)
        OR job.output IS NOT NULL OR job.fields_schema IS NOT NULL OR job.options ? 'exports'
    THEN RETURN job; END IF;
    -- The coordinators' setting, as a GPU node may not have been given it. Null before a sweep.
    usual_days := retention_days FROM deployment WHERE only_row;
    IF usual_days IS NULL THEN RETURN job; END IF;

    UPDATE jobs SET status = 'succeeded', stage = NULL, finished_at = now(),
        last_event = last_event + 1,
        expires_at = CASE WHEN batch_id IS NULL THEN expiry(tenant_id, usual_days) END
    WHERE id = job.id RETURNING jobs.* INTO job;
    PERFORM record_job_move(job);
    RETURN job;
END $$;
