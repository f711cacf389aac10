"""Wake-ups. The ledger is the truth, so any of these may be lost or sent twice."""

from dataclasses import dataclass

JOB_CHANNEL = "pagemill.jobs"
TICKET_TASK = "pagemill.ticket"


@dataclass(frozen=True, slots=True)
class Ticket:
    """Some work waits on a queue. Which work is decided when the ticket is served."""

    queue: str


@dataclass(frozen=True, slots=True)
class TopUp:
    """Brings a queue up to `level` tickets."""

    queue: str
    level: int


@dataclass(frozen=True, slots=True)
class JobChanged:
    """Wakes the clients that wait for a job, a batch or a preview."""

    job_id: str
    is_final: bool


Message = Ticket | TopUp | JobChanged

WEBHOOK_QUEUE = "pagemill.webhooks"
BATCH_QUEUE = "pagemill.batches"
PREVIEW_QUEUE = "pagemill.previews"
NATIVE_QUEUE = "pagemill.native"


def page_queue(model: str) -> str:
    return f"pagemill.pages.{model}"


def extraction_queue(model: str) -> str:
    return f"pagemill.extractions.{model}"


def stage_queue(stage: str) -> str:
    return f"pagemill.jobs.{stage}"
