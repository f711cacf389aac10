"""The outbox. A webhook is written with the transition that causes it, and delivered on a lease."""

import json
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field
from typing import Literal

from pagemill_core.broker.messages import WEBHOOK_QUEUE, Ticket
from pagemill_core.errors import InvalidState
from pagemill_core.ids import new_id
from pagemill_core.ledger.jobs.warned_pages import pages_by_warning
from pagemill_core.postgres.database import Database, Row, Session, as_record
from pagemill_core.resources import Job, Resource
from pagemill_core.sealed_urls import host_of

Subject = Literal["job", "batch"]

# Deliveries wait only for those of the same tenant, though many tenants may share a host.
_CLAIM = """-- Leases the webhook that has been due longest, of those whose lanes are not busy.
    UPDATE webhooks SET fence = fence + 1, lease_expires_at = now() + make_interval(secs => :lease)
    WHERE id = (
        SELECT id FROM webhooks WHERE due_at <= now() AND lease_expires_at IS NULL
          AND tenant_id || ' ' || split_part(url, '#', 1) <> ALL(CAST(:lanes AS text[]))
          AND tenant_id || ' ' || host <> ALL(CAST(:lanes AS text[]))
          AND tenant_id <> ALL(CAST(:tenants AS bigint[]))
        ORDER BY due_at LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)
    RETURNING id, public_id, fence, tenant_id, url AS sealed_url, payload, failures, trace_parent,
              tenant_id || ' ' || split_part(url, '#', 1) AS lane_of_path,
              tenant_id || ' ' || host AS lane_of_host"""

_ATTEMPTS = """-- The delivery log of a job or of a batch.
    SELECT * FROM (
        SELECT a.id, w.public_id AS webhook_id, w.type, w.revision, w.url, a.status_code,
               CASE WHEN a.error IS NOT NULL THEN json_build_object('detail', a.error, 'code',
                   CASE WHEN a.status_code IS NULL THEN 'unreachable' ELSE 'http_status' END)
               END AS error,
               a.error IS NULL AS succeeded, a.seconds, a.at AS attempted_at,
               row_number() OVER tries AS attempt,
               CASE WHEN lead(a.id) OVER tries IS NULL THEN w.due_at END AS next_attempt_at
        FROM webhooks w JOIN webhook_attempts a ON a.webhook_id = w.id
        WHERE w.job_id = :job OR w.batch_id = :batch
        WINDOW tries AS (PARTITION BY w.id ORDER BY a.id)
    ) AS log WHERE id > :after ORDER BY id LIMIT :limit"""

_RENEW = """-- Renews the claims that hold, and returns them.
    UPDATE webhooks w SET lease_expires_at = now() + make_interval(secs => :lease)
    FROM unnest(CAST(:ids AS bigint[]), CAST(:fences AS int[])) AS claim (id, fence)
    WHERE w.id = claim.id AND w.fence = claim.fence AND w.lease_expires_at IS NOT NULL
    RETURNING w.id, w.fence"""


@dataclass(frozen=True, slots=True)
class WebhookClaim:
    id: int
    public_id: str
    fence: int
    tenant_id: int
    sealed_url: str = field(repr=False)
    lane_of_path: str = field(repr=False)
    lane_of_host: str
    payload: str = field(repr=False)
    failures: int
    trace_parent: str | None


@dataclass(frozen=True, slots=True)
class Attempt:
    status_code: int | None
    error: str | None
    seconds: float


def enqueue_webhook(session: Session, subject: Subject, row: Row, resource: Resource) -> None:
    data = resource.model_dump(mode="json")
    event = {"type": f"{subject}.{row.status}", "timestamp": data["finished_at"], "data": data}
    if isinstance(resource, Job) and resource.page_counts.warned:
        event["warnings"] = pages_by_warning(session, row.id)
    session.rows(
        """INSERT INTO webhooks (public_id, tenant_id, job_id, batch_id, revision, type, url, host,
                                 payload, trace_parent)
           VALUES (:id, :tenant, :job, :batch, :revision, :type, :url, :host, :payload, :trace)""",
        id=new_id("msg"),
        tenant=row.tenant_id,
        revision=row.revision,
        type=event["type"],
        url=row.webhook_url,
        host=host_of(row.webhook_url),
        payload=json.dumps(event, separators=(",", ":")),
        trace=row.trace_parent,
        **_of(subject, row.id),
    )
    session.announce(Ticket(WEBHOOK_QUEUE))


def claim_webhook(
    database: Database,
    *,
    lease_seconds: float,
    busy_lanes: Collection[str] = (),
    busy_tenants: Collection[int] = (),
) -> WebhookClaim | None:
    lanes, tenants = list(busy_lanes), list(busy_tenants)
    row = database.row(_CLAIM, lease=lease_seconds, lanes=lanes, tenants=tenants)
    return as_record(WebhookClaim, row) if row else None


def record_attempt(
    database: Database, claim: WebhookClaim, attempt: Attempt, *, retry_in: float | None
) -> None:
    """The attempt is logged even when the lease was lost: the receiver did see it."""
    is_delivered = attempt.error is None
    with database.transaction() as session:
        session.rows(
            """INSERT INTO webhook_attempts (webhook_id, status_code, error, seconds)
               SELECT id, :status_code, :error, :seconds FROM webhooks
               WHERE id = :id FOR KEY SHARE""",
            id=claim.id,
            **asdict(attempt),
        )
        session.rows(
            """UPDATE webhooks SET status = :status, failures = failures + :failures,
                   lease_expires_at = NULL, due_at = now() + make_interval(secs => :retry_in)
               WHERE id = :id AND fence = :fence AND status = 'pending'""",
            id=claim.id,
            fence=claim.fence,
            status="delivered" if is_delivered else "failed" if retry_in is None else "pending",
            failures=int(not is_delivered),
            retry_in=None if is_delivered else retry_in,
        )


def release(database: Database, claim: WebhookClaim) -> None:
    end_lease = "UPDATE webhooks SET lease_expires_at = NULL WHERE id = :id AND fence = :fence"
    database.rows(end_lease, id=claim.id, fence=claim.fence)


def renew(
    database: Database, claims: Collection[WebhookClaim], lease_seconds: float
) -> list[WebhookClaim]:
    """Returns the claims that still hold."""
    ids, fences = [claim.id for claim in claims], [claim.fence for claim in claims]
    held = set(map(tuple, database.rows(_RENEW, ids=ids, fences=fences, lease=lease_seconds)))
    return [claim for claim in claims if (claim.id, claim.fence) in held]


def expire_leases(database: Database) -> int:
    expired = database.rows(
        """UPDATE webhooks SET lease_expires_at = NULL WHERE id IN (
               SELECT id FROM webhooks WHERE lease_expires_at < now() FOR NO KEY UPDATE SKIP LOCKED)
           RETURNING id"""
    )
    return len(expired)


def send_again(database: Database, subject: Subject, subject_row: int) -> Row:
    """Restarts the schedule of the latest webhook, under the same `webhook-id`."""
    with database.session() as session:
        row = session.row(
            """UPDATE webhooks SET status = 'pending', due_at = now(), failures = 0,
                                   fence = fence + 1, lease_expires_at = NULL
               WHERE id = (SELECT max(id) FROM webhooks WHERE job_id = :job OR batch_id = :batch)
               RETURNING public_id AS webhook_id, type, revision""",
            **_of(subject, subject_row),
        )
        if row is None:
            raise InvalidState(
                f"This {subject} has no webhook yet: it has no webhook_url or is not final."
            )
        session.announce(Ticket(WEBHOOK_QUEUE))
    return row


def list_attempts(
    database: Database, subject: Subject, subject_row: int, *, after: int, limit: int
) -> Sequence[Row]:
    return database.rows(_ATTEMPTS, after=after, limit=limit, **_of(subject, subject_row))


def _of(subject: Subject, subject_row: int) -> dict[str, int | None]:
    return {"job": None, "batch": None, subject: subject_row}
