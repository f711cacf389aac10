"""Delivering webhooks as Standard Webhooks lays down."""

import random
import time
from collections.abc import Collection
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import partial

import structlog
from standardwebhooks.webhooks import Webhook

from pagemill_core.errors import UrlNotAllowed
from pagemill_core.ledger.tenants.accounts import webhook_secrets
from pagemill_core.ledger.webhooks import outbox
from pagemill_core.ledger.webhooks.outbox import Attempt, WebhookClaim
from pagemill_core.sealed_urls import host_of, open_url
from pagemill_core.services import Services
from pagemill_core.tracing import span
from pagemill_worker.cancellation import Cancellation, Cancelled
from pagemill_worker.coordinator.bulkhead import Bulkhead, at_limit
from pagemill_worker.coordinator.outbound import Unreachable, exchange
from pagemill_worker.runtime import metrics
from pagemill_worker.runtime.leases import Leases
from pagemill_worker.runtime.lifetime import despite_outages

log = structlog.get_logger()

THREADS = 128
# Of one tenant's deliveries. A receiver that hangs can occupy only its own share of the threads.
PER_HOST = 16
PER_PATH = 8

GONE = 410
LONGEST_RETRY_AFTER_SECONDS = 24 * 3600
_KEY_REPLACED = Attempt(None, "Its URL was lost when the service's secret key was replaced", 0)


def webhook_bulkhead(services: Services) -> Bulkhead[WebhookClaim]:
    def claim(held: Collection[WebhookClaim]) -> WebhookClaim | None:
        # 32 for a tenant alone. It shrinks as the threads fill, so that some stay free.
        per_tenant = (THREADS - len(held)) // 3
        return outbox.claim_webhook(
            services.database,
            lease_seconds=services.settings.lease_seconds,
            busy_lanes=at_limit((claim.lane_of_path for claim in held), PER_PATH)
            + at_limit((claim.lane_of_host for claim in held), PER_HOST),
            busy_tenants=at_limit((claim.tenant_id for claim in held), per_tenant),
        )

    return Bulkhead(THREADS, Leases(services, outbox.renew), claim, partial(_deliver, services))


def _deliver(services: Services, claim: WebhookClaim, cancellation: Cancellation) -> None:
    database = services.database
    secrets = despite_outages(webhook_secrets, database, services.vault, claim.tenant_id)
    url = open_url(services.vault, claim.sealed_url)
    try:
        with span("webhook", claim.trace_parent, webhook=claim.public_id):
            attempt, asked_delay = (
                _post(services, claim, url, secrets, cancellation) if url else (_KEY_REPLACED, 0)
            )
    except Cancelled:
        despite_outages(outbox.release, database, claim)
        return
    except Exception:
        log.exception("delivering a webhook failed unexpectedly", id=claim.public_id)
        attempt, asked_delay = Attempt(None, "Pagemill itself failed to send it", 0), 0
    schedule = services.settings.webhook_retry_seconds
    retry_in = None
    if url and attempt.status_code != GONE and claim.failures < len(schedule):
        retry_in = max(schedule[claim.failures] * random.uniform(0.9, 1.1), asked_delay)
    despite_outages(outbox.record_attempt, database, claim, attempt, retry_in=retry_in)
    outcome = "delivered" if not attempt.error else "given_up" if retry_in is None else "failed"
    metrics.WEBHOOK_ATTEMPTS.labels(outcome).inc()
    host = host_of(claim.sealed_url)
    log.info("webhook", id=claim.public_id, host=host, outcome=outcome, error=attempt.error)


def _post(
    services: Services,
    claim: WebhookClaim,
    url: str,
    secrets: list[str],
    cancellation: Cancellation,
) -> tuple[Attempt, float]:
    """The attempt, and how long the receiver asks us to wait."""
    now, began = datetime.now(UTC), time.monotonic()
    signatures = (Webhook(secret).sign(claim.public_id, now, claim.payload) for secret in secrets)
    headers = {
        "Content-Type": "application/json",
        "webhook-id": claim.public_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signatures),
    }
    try:
        with exchange(
            "POST",
            url,
            services.outbound,
            deadline=began + services.settings.webhook_timeout_seconds,
            cancellation=cancellation,
            headers=headers,
            body=claim.payload.encode(),
        ) as reply:
            status, retry_after = reply.status, reply.getheader("Retry-After", "")
    except (Unreachable, UrlNotAllowed) as failure:
        return Attempt(None, str(failure), time.monotonic() - began), 0
    error = None if 200 <= status < 300 else f"The receiver answered with HTTP {status}"
    return Attempt(status, error, time.monotonic() - began), retry_after_seconds(retry_after, now)


def retry_after_seconds(header: str, now: datetime) -> float:
    try:
        if header.isdigit():
            return min(int(header), LONGEST_RETRY_AFTER_SECONDS)
        seconds = (parsedate_to_datetime(header) - now).total_seconds()
    except (TypeError, ValueError, OverflowError):
        return 0
    return min(max(seconds, 0), LONGEST_RETRY_AFTER_SECONDS)
