"""What workers and coordinators count. The ledger's levels are on the API's /metrics."""

from prometheus_client import Counter, Gauge, Histogram, start_http_server

from pagemill_core.errors import SetupError
from pagemill_core.settings import Settings

_SECONDS = (0.005, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 15, 30, 60, 120, 300, 600)

PAGES = Counter("pagemill_pages", "Claimed pages, by how the claim ended.", ["model", "outcome"])
PAGE_ERRORS = Counter("pagemill_page_errors", "Failed pages, by error code.", ["model", "code"])
PAGE_WARNINGS = Counter("pagemill_page_warnings", "Warnings on pages.", ["model", "warning"])
PAGE_STAGE_SECONDS = Histogram(
    "pagemill_page_stage_seconds",
    "Time of a page in each stage.",
    ["model", "stage"],
    buckets=_SECONDS,
)
TOKENS = Counter("pagemill_tokens", "Tokens, of failed attempts too.", ["model", "kind"])
SLOTS = Gauge("pagemill_worker_slots", "This worker's share of its sidecar's slots.", ["model"])
SLOTS_IN_USE = Gauge("pagemill_worker_slots_in_use", "Requests in flight.", ["model"])
SIDECAR_UP = Gauge("pagemill_sidecar_up", "1 while the model server answers.", ["model"])

JOBS = Counter("pagemill_jobs", "Jobs that this process concluded, by status.", ["status"])
PAGES_LOST = Counter("pagemill_pages_lost", "Pages whose objects an assembly found lost.")
JOB_STAGE_SECONDS = Histogram(
    "pagemill_job_stage_seconds", "Time of a job in each stage.", ["stage"], buckets=_SECONDS
)
WEBHOOK_ATTEMPTS = Counter("pagemill_webhook_attempts", "Deliveries tried.", ["outcome"])
LEASES_EXPIRED = Counter("pagemill_leases_expired", "Work taken from a lost process.", ["kind"])


def serve_metrics(settings: Settings) -> None:
    if settings.metrics_port is None:
        return
    try:
        start_http_server(settings.metrics_port, settings.metrics_host)
    except OSError as error:
        raise SetupError(
            f"PAGEMILL_METRICS_PORT {settings.metrics_port} cannot be opened: {error.strerror}."
        ) from None
