-- A final job counts, for the model and the day of its submission. Once deleted, it still counts
-- as usage, but no longer for its batch.
CREATE FUNCTION tally_job() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    WITH change AS (
        SELECT -1 AS sign, OLD.* WHERE OLD.finished_at IS NOT NULL
        UNION ALL
        SELECT 1, NEW.* WHERE NEW.finished_at IS NOT NULL
    ), of_batch AS (
        INSERT INTO batch_tallies (batch_id, status, jobs, pages_total, pages_succeeded,
            pages_failed, pages_warned, prompt_tokens, completion_tokens, inference_seconds)
        SELECT batch_id, status, sign, sign * coalesce(pages_total, 0), sign * pages_succeeded,
            sign * pages_failed, sign * pages_warned, sign * prompt_tokens,
            sign * completion_tokens, sign * inference_seconds
        FROM change WHERE batch_id IS NOT NULL AND stage IS DISTINCT FROM 'purge'
    )
    INSERT INTO usage_tallies (tenant_id, day, model, jobs, pages_succeeded, pages_failed,
        prompt_tokens, completion_tokens, inference_seconds)
    SELECT tenant_id, (created_at AT TIME ZONE 'UTC')::date, model, sign, sign * pages_succeeded,
        sign * pages_failed, sign * prompt_tokens, sign * completion_tokens,
        sign * inference_seconds
    FROM change;
    RETURN NULL;
END $$;
CREATE TRIGGER jobs_tally_insert AFTER INSERT ON jobs FOR EACH ROW
    WHEN (NEW.finished_at IS NOT NULL) EXECUTE FUNCTION tally_job();
CREATE TRIGGER jobs_tally_update AFTER UPDATE ON jobs FOR EACH ROW
    WHEN (coalesce(OLD.finished_at, NEW.finished_at) IS NOT NULL
          AND (OLD.status, OLD.stage, OLD.pages_succeeded)
              IS DISTINCT FROM (NEW.status, NEW.stage, NEW.pages_succeeded))
    EXECUTE FUNCTION tally_job();

-- What another model does in a retry moves from the job's model to that one: the tokens that it
-- spends, and the page for as long as its reading stands.
CREATE FUNCTION tally_retried_page() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO usage_tallies (tenant_id, day, model, pages_succeeded, pages_failed,
        prompt_tokens, completion_tokens, inference_seconds)
    SELECT j.tenant_id, (j.created_at AT TIME ZONE 'UTC')::date, side.model, sign * succeeded,
        sign * failed, sign * prompt, sign * completion, sign * seconds
    FROM jobs j,
        (VALUES (OLD.model, -(OLD.status = 'succeeded')::int, -(OLD.status = 'failed')::int,
                 NEW.prompt_tokens - OLD.prompt_tokens,
                 NEW.completion_tokens - OLD.completion_tokens,
                 NEW.inference_seconds - OLD.inference_seconds),
                (NEW.model, (NEW.status = 'succeeded')::int, (NEW.status = 'failed')::int, 0, 0, 0)
        ) AS change (model, succeeded, failed, prompt, completion, seconds),
        LATERAL (VALUES (change.model, 1), (j.model, -1)) AS side (model, sign)
    WHERE j.id = NEW.job_id AND change.model <> j.model
        AND (succeeded, failed, prompt, completion, seconds) <> (0, 0, 0, 0, 0);
    RETURN NULL;
END $$;
CREATE TRIGGER pages_tally_update AFTER UPDATE ON pages FOR EACH ROW
    WHEN (NEW.revision > 1 AND OLD.status <> NEW.status) EXECUTE FUNCTION tally_retried_page();
