"""Telling a job's user which outage it waits for."""

from contextlib import suppress

from pagemill_core.errors import Unavailable
from pagemill_core.ledger.jobs.waiting_for import record_setback
from pagemill_core.postgres.database import Database, DatabaseUnavailable
from pagemill_core.resources import Reason
from pagemill_core.storage.errors import StorageUnavailable
from pagemill_worker.model_client.errors import ServerDown


def show_outage(database: Database, job_row: int, outage: Unavailable | OSError) -> None:
    if not isinstance(outage, DatabaseUnavailable):
        with suppress(DatabaseUnavailable):
            record_setback(database, job_row, reason_for(outage))


def reason_for(outage: Unavailable | OSError) -> Reason:
    if isinstance(outage, StorageUnavailable):
        detail = outage.detail.removesuffix(" Try again shortly.")
        return Reason(code="storage_unavailable", detail=detail)
    if isinstance(outage, ServerDown):
        return Reason(code="worker_not_ready", detail="The model server does not take the page.")
    cause = outage.strerror if isinstance(outage, OSError) else "it cannot decode documents"
    return Reason(
        code="node_trouble",
        detail=f"A node cannot work on the document ({cause}). Its log has more.",
    )
