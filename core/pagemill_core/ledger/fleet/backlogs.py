"""Signs that something other than the workers is falling behind."""

from pagemill_core.postgres.database import Database, Row


def read_backlogs(database: Database) -> Row:
    return database.one(
        """SELECT
            (SELECT count(*) FROM webhooks WHERE due_at IS NOT NULL) AS webhook_backlog,
            (SELECT greatest(extract(epoch FROM now() - min(due_at)), 0)::float FROM webhooks)
                AS webhook_overdue_seconds,
            (SELECT count(*) FROM jobs
             WHERE stage IN ('fetch', 'split', 'assemble', 'wind_down', 'purge')
               AND NOT EXISTS (SELECT FROM page_reservations WHERE job_id = id AND is_held))
                AS coordinator_backlog,
            (SELECT extract(epoch FROM now() - coalesce(swept_at, steady_since))::float
             FROM deployment) AS sweep_age_seconds,
            (SELECT bucket_standing = 'owner' FROM deployment) AS bucket_owned,
            (SELECT greatest(extract(epoch FROM now() - min(xact_start)), 0)::float
             FROM pg_stat_activity
             WHERE datname = current_database() AND backend_type = 'client backend'
               AND backend_xmin IS NOT NULL) AS oldest_snapshot_seconds"""
    )
