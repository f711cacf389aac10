"""The signing secret, and the delivery logs."""

from fastapi import APIRouter
from pydantic import Field

from pagemill_api.context import AppContext, AuthenticatedCaller, Context, OwnBatch, OwnJob
from pagemill_api.listing import DEFAULT_LIMIT, Cursor, Limit, Listing, listing
from pagemill_api.problems import problems
from pagemill_core.ledger.tenants import accounts
from pagemill_core.ledger.webhooks import outbox
from pagemill_core.postgres.database import Row
from pagemill_core.resources import Reason, Resource, Time
from pagemill_core.sealed_urls import host_of, open_url

router = APIRouter(prefix="/v1", tags=["webhooks"])


class WebhookSecret(Resource):
    secret: str


class Webhook(Resource):
    webhook_id: str = Field(description="The `webhook-id` header, the same on every attempt.")
    type: str
    revision: int


class Delivery(Webhook):
    url: str
    attempt: int
    succeeded: bool
    status_code: int | None
    error: Reason | None = Field(description="Its code is `http_status` or `unreachable`.")
    seconds: float
    attempted_at: Time
    next_attempt_at: Time | None


@router.get("/webhook-secret")
def get_webhook_secret(context: AppContext, caller: AuthenticatedCaller) -> WebhookSecret:
    services = context.services
    secrets = accounts.webhook_secrets(services.database, services.vault, caller.tenant_id)
    return WebhookSecret(secret=secrets[0])


@router.post("/webhook-secret/rotate")
def rotate_webhook_secret(context: AppContext, caller: AuthenticatedCaller) -> WebhookSecret:
    """For the next 24 hours, webhooks are signed with both the new secret and the previous one."""
    services = context.services
    secret = accounts.rotate_webhook_secret(services.database, services.vault, caller.tenant_id)
    return WebhookSecret(secret=secret)


@router.get("/jobs/{job_id}/deliveries", responses=problems(404))
def list_deliveries(
    context: AppContext, stored: OwnJob, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None
) -> Listing[Delivery]:
    """Every attempt to deliver the job's webhooks, oldest first."""
    return _deliveries(context, "job", stored.row, limit, cursor)


@router.post("/jobs/{job_id}/deliveries", status_code=202, responses=problems(404, 409))
def send_again(context: AppContext, stored: OwnJob) -> Webhook:
    """Send the job's latest webhook again, on a fresh schedule."""
    return Webhook.model_validate(outbox.send_again(context.services.database, "job", stored.row))


@router.get("/batches/{batch_id}/deliveries", responses=problems(404))
def list_batch_deliveries(
    context: AppContext, stored: OwnBatch, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None
) -> Listing[Delivery]:
    return _deliveries(context, "batch", stored.row, limit, cursor)


@router.post("/batches/{batch_id}/deliveries", status_code=202, responses=problems(404, 409))
def send_batch_webhook_again(context: AppContext, stored: OwnBatch) -> Webhook:
    webhook = outbox.send_again(context.services.database, "batch", stored.row)
    return Webhook.model_validate(webhook)


def _deliveries(
    context: Context, subject: outbox.Subject, row: int, limit: int, cursor: str | None
) -> Listing[Delivery]:
    attempts = outbox.list_attempts(
        context.services.database, subject, row, after=int(cursor or 0), limit=limit + 1
    )

    def delivery(attempt: Row) -> Delivery:
        url = open_url(context.services.vault, attempt.url) or host_of(attempt.url)
        return Delivery.model_validate(attempt._asdict() | {"url": url})

    return listing(attempts, limit, delivery, lambda attempt: attempt.id)
