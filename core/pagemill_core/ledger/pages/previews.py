"""Page images that someone has asked to see. Rendering one twice is harmless."""

from collections.abc import Collection
from dataclasses import dataclass, field

from pagemill_core.broker.messages import PREVIEW_QUEUE, JobChanged, Ticket
from pagemill_core.document.parts import Place
from pagemill_core.ledger.pages.page_reads import find_page
from pagemill_core.postgres.database import Database, as_record
from pagemill_core.storage.sources import StoredSource


@dataclass(frozen=True, slots=True)
class Preview:
    image_key: str | None = None
    error_detail: str | None = None
    image_digest: str | None = None

    @property
    def is_final(self) -> bool:
        return bool(self.image_key or self.error_detail)


@dataclass(frozen=True, slots=True)
class PreviewClaim:
    job_row: int
    job_id: str
    number: int
    fence: int
    rotation: int | None
    source: StoredSource
    sealed_password: bytes | None = field(repr=False)
    place: Place


_CLAIM = """-- Leases the newest request: whoever made the others may have scrolled on.
    UPDATE previews p SET fence = p.fence + 1, due_at = now() + make_interval(secs => :lease)
    FROM jobs j WHERE j.id = p.job_id AND (p.job_id, p.number) = (
        SELECT job_id, number FROM previews WHERE due_at <= now()
        ORDER BY due_at DESC LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)
    RETURNING j.id AS job_row, j.public_id AS job_id, p.number, p.fence, p.rotation, j.source_key,
        j.source_digest, j.source_bytes, j.media_type, j.password AS sealed_password,
        (SELECT member FROM pages WHERE job_id = j.id AND number = p.number)"""


def watched_id(job_id: str, number: int) -> str:
    return f"{job_id}/{number}"


def request_preview(database: Database, job_row: int, number: int) -> Preview:
    """Asks anew when the page has since been read at another rotation."""
    page = find_page(database, job_row, number)
    rotation = page.summary.rotation if page.summary.original_size else None
    values = {"job": job_row, "number": number, "rotation": rotation}
    with database.session() as session:
        known = session.row(
            """SELECT image_key, error_detail, image_digest FROM previews
               WHERE job_id = :job AND number = :number
                 AND rotation IS NOT DISTINCT FROM coalesce(:rotation, rotation)""",
            **values,
        )
        if known:
            return Preview(*known)
        session.rows(
            """INSERT INTO previews AS p (job_id, number, rotation, due_at)
               SELECT id, :number, :rotation, now() FROM jobs WHERE id = :job FOR KEY SHARE
               ON CONFLICT (job_id, number) DO UPDATE SET rotation = :rotation, due_at = now(),
                   fence = p.fence + 1, image_key = NULL, error_detail = NULL""",
            **values,
        )
        session.announce(Ticket(PREVIEW_QUEUE))
    return Preview()


def render_again(database: Database, job_row: int, number: int, lost_key: str) -> None:
    with database.session() as session:
        session.rows(
            """UPDATE previews SET due_at = now(), image_key = NULL, image_digest = NULL
               WHERE job_id = :job AND number = :number AND image_key = :key""",
            job=job_row,
            number=number,
            key=lost_key,
        )
        session.announce(Ticket(PREVIEW_QUEUE))


def claim_preview(database: Database, *, lease_seconds: float) -> PreviewClaim | None:
    row = database.row(_CLAIM, lease=lease_seconds)
    if row is None:
        return None
    return as_record(
        PreviewClaim, row, source=StoredSource.from_row(row), place=Place.of(row.member)
    )


def renew(
    database: Database, claims: Collection[PreviewClaim], lease_seconds: float
) -> list[PreviewClaim]:
    """Returns the claims that still hold."""
    sql = """UPDATE previews SET due_at = now() + make_interval(secs => :lease)
             WHERE job_id = :job AND number = :number AND fence = :fence AND due_at IS NOT NULL
             RETURNING fence"""
    return [
        c
        for c in claims
        if database.row(sql, job=c.job_row, number=c.number, fence=c.fence, lease=lease_seconds)
    ]


def record_preview(
    database: Database, claim: PreviewClaim, preview: Preview, rotation: int | None
) -> bool:
    with database.session() as session:
        row = session.row(
            """UPDATE previews SET due_at = NULL, image_key = :key, error_detail = :detail,
                                   image_digest = :digest, rotation = :rotation
               WHERE job_id = :job AND number = :number AND fence = :fence RETURNING number""",
            job=claim.job_row,
            number=claim.number,
            fence=claim.fence,
            key=preview.image_key,
            digest=preview.image_digest,
            detail=preview.error_detail,
            rotation=rotation,
        )
        session.announce(JobChanged(watched_id(claim.job_id, claim.number), is_final=True))
    return row is not None
