-- When what a tenant finishes now is deleted. Null keeps it.
CREATE FUNCTION expiry(tenant bigint, usual_days float) RETURNS timestamptz
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN now() + interval '1 day' * nullif(
        coalesce((SELECT retention_days FROM tenants WHERE id = tenant), usual_days), 0);
END $$;

-- What a tenant has at model servers. An extraction counts as a page.
CREATE FUNCTION running_pages(tenant bigint) RETURNS bigint LANGUAGE plpgsql STABLE
SET enable_seqscan = off AS $$
BEGIN
    RETURN (SELECT count(*) FROM pages WHERE lease_expires_at IS NOT NULL AND sidecar IS NOT NULL
              AND tenant_id + 0 = tenant)
         + (SELECT count(*) FROM jobs WHERE lease_expires_at IS NOT NULL AND stage || '' = 'extract'
              AND tenant_id + 0 = tenant);
END $$;

-- Whether a claim may add to those. The lock lasts until the claim commits, and the second count
-- sees every claim before it. A tenant that is full, or has no limit, costs no lock.
CREATE FUNCTION may_run_another(tenant bigint) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    most integer := max_running_pages FROM tenants WHERE id = tenant;
BEGIN
    IF most IS NULL THEN RETURN true; END IF;
    IF running_pages(tenant) >= most THEN RETURN false; END IF;
    PERFORM pg_advisory_xact_lock(hashtext('pagemill running pages'), hashint8(tenant));
    RETURN running_pages(tenant) < most;
END $$;

-- A job's succeeded pages that were read otherwise than by a model. Null if there are none.
CREATE FUNCTION pages_by_method(job bigint) RETURNS jsonb LANGUAGE plpgsql STABLE
SET enable_seqscan = off AS $$
BEGIN
    RETURN (SELECT jsonb_agg(counted ORDER BY model, method) FROM (
        SELECT model, method, count(*) AS pages FROM pages
        WHERE job_id = job AND status = 'succeeded' AND method <> 'model'
        GROUP BY model, method) AS counted);
END $$;

-- The differences that move those pages from the method `model`, under which all work first counts.
CREATE FUNCTION method_moves(methods jsonb) RETURNS TABLE (model text, method text, pages bigint)
LANGUAGE sql IMMUTABLE AS $$
    SELECT counted.model, side.method, side.sign * counted.pages
    FROM jsonb_to_recordset(methods) AS counted (model text, method text, pages bigint),
        LATERAL (VALUES (counted.method, 1), ('model', -1)) AS side (method, sign)
$$;

-- A final job keeps that count, because its pages have changed by the time that it is reopened.
CREATE FUNCTION count_methods() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.methods := CASE WHEN NEW.finished_at IS NOT NULL THEN pages_by_method(NEW.id) END;
    RETURN NEW;
END $$;
CREATE TRIGGER jobs_count_methods BEFORE UPDATE ON jobs FOR EACH ROW
    WHEN (coalesce(OLD.finished_at, NEW.finished_at) IS NOT NULL
          AND (OLD.finished_at, OLD.pages_succeeded)
              IS DISTINCT FROM (NEW.finished_at, NEW.pages_succeeded))
    EXECUTE FUNCTION count_methods();

CREATE FUNCTION tally_methods() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO usage_tallies (tenant_id, day, model, method, pages_succeeded)
    SELECT NEW.tenant_id, (NEW.created_at AT TIME ZONE 'UTC')::date, model, method, sign * pages
    FROM (VALUES (OLD.methods, -1), (NEW.methods, 1)) AS change (methods, sign),
        method_moves(methods);
    RETURN NULL;
END $$;
CREATE TRIGGER jobs_tally_methods AFTER UPDATE ON jobs FOR EACH ROW
    WHEN (OLD.methods IS DISTINCT FROM NEW.methods) EXECUTE FUNCTION tally_methods();
