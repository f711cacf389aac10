"""What tenants have used."""

from collections.abc import Sequence
from datetime import date

import sqlalchemy as sa

from pagemill_core.ledger.schema.jobs import jobs
from pagemill_core.ledger.schema.tallies import usage_tallies
from pagemill_core.ledger.schema.tenants import tenants
from pagemill_core.postgres.database import Database, Row

_COUNTS = ("pages_succeeded", "pages_failed", "prompt_tokens", "completion_tokens")
_COLUMNS = ("tenant_id", "model", "inference_seconds", *_COUNTS)
_DAY = sa.func.timezone("UTC", jobs.c.created_at).cast(sa.Date)
_USED = sa.union_all(
    sa.select(*usage_tallies.c[*_COLUMNS, "day", "jobs"]),
    sa.select(*jobs.c[_COLUMNS], _DAY, sa.literal(1)).where(jobs.c.finished_at.is_(None)),
).subquery()


def usage_by_model(
    database: Database, *, tenant_id: int | None, since: date | None, until: date | None
) -> Sequence[Row]:
    """Deleted jobs included. All of a job counts for the day (UTC) of its submission.

    The job itself counts for the model of its submission, a page for the model whose reading it
    holds, and tokens for the model that spent them.
    """
    used = _USED.c
    sums = [sa.func.sum(used[n]).cast(sa.BigInteger).label(n) for n in ("jobs", *_COUNTS)]
    seconds = sa.func.round(sa.func.sum(used.inference_seconds).cast(sa.Numeric), 6)
    sums.append(seconds.cast(sa.Double).label("inference_seconds"))
    query = (
        sa.select(tenants.c.name.label("tenant"), used.model, *sums)
        .join_from(_USED, tenants, tenants.c.id == used.tenant_id)
        .where(used.day.between(since or date.min, until or date.max))
        .group_by(tenants.c.name, used.model)
        .having(sa.func.greatest(*sums) > 0)
        .order_by(tenants.c.name, used.model)
    )
    return database.rows(query.where(used.tenant_id == tenant_id) if tenant_id else query)
