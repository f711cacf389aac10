"""What tenants have used."""

import re
from collections.abc import Collection, Sequence
from datetime import date
from typing import Any, Literal, get_args

import sqlalchemy as sa

from pagemill_core.errors import InvalidOption
from pagemill_core.ledger.listings import Query
from pagemill_core.ledger.schema.jobs import jobs
from pagemill_core.ledger.schema.tallies import usage_tallies
from pagemill_core.ledger.schema.tenants import tenants
from pagemill_core.postgres.database import Database, Row

Breakdown = Literal["day", "method"]

_COUNTS = ("pages_succeeded", "pages_failed", "prompt_tokens", "completion_tokens")
_DAY = sa.func.timezone("UTC", jobs.c.created_at).cast(sa.Date)
_IS_UNFINISHED = jobs.c.finished_at.is_(None)
_OF_FINAL_JOBS = sa.select(
    *usage_tallies.c["tenant_id", "day", "model", "method", *_COUNTS, "inference_seconds", "jobs"]
)
_OF_UNFINISHED_JOBS = sa.select(
    *(jobs.c.tenant_id, _DAY, jobs.c.model, sa.literal("model")),
    *(*jobs.c[*_COUNTS, "inference_seconds"], sa.literal(1)),
).where(_IS_UNFINISHED)


def breakdowns(typed: str) -> list[Breakdown]:
    """Usage is always by tenant and model, so to name those adds nothing."""
    names = set(re.findall(r"[^,;\s]+", typed.lower()))
    if unknown := names - {*get_args(Breakdown), "model", "tenant"}:
        raise InvalidOption(f"by: there is no {min(unknown)[:40]!r}. Choose from day and method.")
    return [name for name in get_args(Breakdown) if name in names]


def usage_by_model(
    database: Database,
    *,
    tenant_id: int | None,
    since: date | None,
    until: date | None,
    by: Collection[Breakdown] = (),
) -> Sequence[Row]:
    """Deleted jobs included. All of a job counts for the day (UTC) of its submission.

    The job itself counts for the model of its submission, a page for the model whose reading it
    holds, and tokens for the model that spent them. A job has no one method, so a breakdown by
    method has no `jobs`.
    """
    moves = [_methods_of_unfinished_jobs()] if "method" in by else []
    every = sa.union_all(_OF_FINAL_JOBS, _OF_UNFINISHED_JOBS, *moves).subquery()
    used, counts = every.c, _COUNTS if "method" in by else ("jobs", *_COUNTS)
    sums = [sa.func.sum(used[name]).cast(sa.BigInteger).label(name) for name in counts]
    seconds = sa.func.round(sa.func.sum(used.inference_seconds).cast(sa.Numeric), 6)
    sums.append(seconds.cast(sa.Double).label("inference_seconds"))
    keys = {"day": used.day, "tenant": tenants.c.name, "model": used.model, "method": used.method}
    chosen = {name: key for name, key in keys.items() if name in ("tenant", "model", *by)}
    query = (
        sa.select(*(key.label(name) for name, key in chosen.items()), *sums)
        .join_from(every, tenants, tenants.c.id == used.tenant_id)
        .where(used.day.between(since or date.min, until or date.max))
        .group_by(*chosen.values())
        .having(sa.func.greatest(*sums) > 0)
        .order_by(*chosen.values())
    )
    return database.rows(query.where(used.tenant_id == tenant_id) if tenant_id else query)


def with_shares(rows: Sequence[Row]) -> list[dict[str, Any]]:
    """Given every tenant's rows, adds each one's share of its model's time, on its day if any.

    Models run on servers of their own, so only within one are seconds worth the same.
    """
    totals: dict[object, float] = {}
    pools = [(getattr(row, "day", None), row.model) for row in rows]
    for pool, row in zip(pools, rows, strict=True):
        totals[pool] = totals.get(pool, 0) + row.inference_seconds
    return [
        row._asdict() | {"gpu_share": round(row.inference_seconds / (totals[pool] or 1), 4)}
        for pool, row in zip(pools, rows, strict=True)
    ]


def _methods_of_unfinished_jobs() -> Query:
    counted = sa.func.method_moves(sa.func.pages_by_method(jobs.c.id))
    moves = counted.table_valued("model", "method", "pages").lateral()
    query = sa.select(jobs.c.tenant_id, _DAY, *moves.c, *[sa.literal(0)] * 5)
    return query.join_from(jobs, moves, sa.true()).where(_IS_UNFINISHED)
