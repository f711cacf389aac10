-- A final job's tokens can change too, when those of a quarantined server are given back.
DROP TRIGGER jobs_tally_update ON jobs;
CREATE TRIGGER jobs_tally_update AFTER UPDATE ON jobs FOR EACH ROW
    WHEN (coalesce(OLD.finished_at, NEW.finished_at) IS NOT NULL
          AND (OLD.status, OLD.stage, OLD.pages_succeeded, OLD.prompt_tokens,
               OLD.completion_tokens, OLD.inference_seconds)
              IS DISTINCT FROM (NEW.status, NEW.stage, NEW.pages_succeeded, NEW.prompt_tokens,
                                NEW.completion_tokens, NEW.inference_seconds))
    EXECUTE FUNCTION tally_job();

-- A fallback model reads in a job's first revision too. Its pages have options of their own.
DROP TRIGGER pages_tally_update ON pages;
CREATE TRIGGER pages_tally_update AFTER UPDATE ON pages FOR EACH ROW
    WHEN ((NEW.revision > 1 OR OLD.options IS NOT NULL) AND OLD.status <> NEW.status)
    EXECUTE FUNCTION tally_retried_page();

-- What a server read up to this time, and has not been vouched for since, is not to be trusted.
CREATE FUNCTION distrusted_until(server servers) RETURNS timestamptz LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN server.quarantined_at IS NOT NULL THEN CAST('infinity' AS timestamptz)
                ELSE coalesce(server.returned_at, '-infinity') END
$$;

-- Notes what a claim got from a model server, so that a quarantine can undo it. Returns the page.
-- A copy from the cache is noted under the server and the time of its original.
CREATE FUNCTION note_reading(p pages, by_model text, by_sidecar text, copied_from timestamptz,
    wrote text, tried int, interrupted int, prompt bigint, completion bigint, seconds float)
RETURNS pages LANGUAGE plpgsql AS $$
BEGIN
    IF tried > 0 OR interrupted > 0 OR copied_from IS NOT NULL THEN
        INSERT INTO recent_readings (job_id, number, fence, revision, model, sidecar, read_at,
            result_key, attempts, interruptions, prompt_tokens, completion_tokens,
            inference_seconds)
        VALUES (p.job_id, p.number, p.fence, p.revision, by_model, by_sidecar,
            coalesce(copied_from, now()), wrote, greatest(tried, 0), interrupted, prompt,
            completion, seconds)
        ON CONFLICT DO NOTHING;
    END IF;
    RETURN p;
END $$;
