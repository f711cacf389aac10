"""Finding objects that no row points at, and that no row ever will."""

from collections.abc import Collection
from datetime import datetime

from pagemill_core.postgres.database import Database
from pagemill_core.storage import object_keys

_KEYS = """-- The keys that jobs and their pages record, and the fences that are held.
    SELECT j.public_id, j.source_key, j.result_key, j.fields_key, j.stage,
           CASE WHEN j.lease_expires_at IS NOT NULL THEN j.fence END AS job_fence,
           p.number, p.result_key AS page_key,
           CASE WHEN p.status = 'running' THEN p.fence END AS page_fence
    FROM unnest(CAST(:jobs AS text[]), CAST(:pages AS int[])) AS owner (job, page)
    JOIN jobs j ON j.public_id = owner.job
    LEFT JOIN pages p ON p.job_id = j.id AND p.number = owner.page"""


def orphans_among(database: Database, keys: Collection[str]) -> list[str]:
    """One snapshot decides. Whatever a current fence may yet record is not an orphan."""
    owners = {key: owner for key in keys if (owner := object_keys.owner_of(key))}
    wanted = set(owners.values())
    jobs, pages = [job for job, _ in wanted], [page for _, page in wanted]
    live = []
    for row in database.rows(_KEYS, jobs=jobs, pages=pages):
        live += [row.source_key, row.result_key, row.fields_key, row.page_key]
        if row.stage != "purge":
            live.append(object_keys.preview_key(row.public_id, 0, 0))
        if row.job_fence is not None:
            live.append(object_keys.source_key(row.public_id, row.job_fence))
            live.append(object_keys.result_key(row.public_id, row.job_fence))
            live.append(object_keys.fields_key(row.public_id, row.job_fence))
        if row.page_fence is not None:
            live.append(object_keys.page_key(row.public_id, row.number, row.page_fence))
    folders = {object_keys.folder_of(key) for key in live if key}
    return [key for key in owners if object_keys.folder_of(key) not in folders]


def orphan_cutoff(database: Database, *, grace_seconds: float) -> datetime | None:
    """Older objects may be swept. None for one grace period after a restore, which makes orphans
    of everything since its backup.
    """
    row = database.row(
        """SELECT cutoff FROM deployment, (SELECT now() - make_interval(secs => :grace) AS cutoff) c
           WHERE restored_at IS NULL OR restored_at < cutoff""",
        grace=grace_seconds,
    )
    return row.cutoff if row else None


def take_orphan_sweep(database: Database, *, lease_seconds: float) -> str | None:
    """The key after which to go on listing, if a slice of the sweep is due."""
    row = database.row(
        """UPDATE deployment SET orphan_sweep_due_at = now() + make_interval(secs => :lease)
           WHERE orphan_sweep_due_at <= now() RETURNING orphan_sweep_cursor""",
        lease=lease_seconds,
    )
    return str(row.orphan_sweep_cursor) if row else None


def record_orphan_sweep(database: Database, *, cursor: str, next_in: float) -> None:
    database.rows(
        """UPDATE deployment SET orphan_sweep_cursor = :cursor,
                                 orphan_sweep_due_at = now() + make_interval(secs => :next_in)""",
        cursor=cursor,
        next_in=next_in,
    )
