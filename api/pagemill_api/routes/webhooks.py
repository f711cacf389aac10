"""The signing secret, and the delivery logs."""

from fastapi import APIRouter
from pydantic import Field

from pagemill_api.context import Context, OwnBatch, OwnJob, RequestContext
from pagemill_api.listing import Listing, Paging, Window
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
def get_webhook_secret(context: RequestContext) -> WebhookSecret:
    secrets = accounts.webhook_secrets(context.database, context.vault, context.tenant_id)
    return WebhookSecret(secret=secrets[0])


@router.post("/webhook-secret/rotate")
def rotate_webhook_secret(context: RequestContext) -> WebhookSecret:
    """For the next 24 hours, webhooks are signed with both the new secret and the previous one."""
    secret = accounts.rotate_webhook_secret(context.database, context.vault, context.tenant_id)
    return WebhookSecret(secret=secret)


@router.get("/jobs/{job_id}/deliveries", responses=problems(404))
def list_deliveries(context: RequestContext, stored: OwnJob, window: Paging) -> Listing[Delivery]:
    """Every attempt to deliver the job's webhooks, oldest first."""
    return _deliveries(context, "job", stored.row, window)


@router.post("/jobs/{job_id}/deliveries", status_code=202, responses=problems(404, 409))
def send_again(context: RequestContext, stored: OwnJob) -> Webhook:
    """Send the job's latest webhook again, on a fresh schedule."""
    return Webhook.model_validate(outbox.send_again(context.database, "job", stored.row))


@router.get("/batches/{batch_id}/deliveries", responses=problems(404))
def list_batch_deliveries(
    context: RequestContext, stored: OwnBatch, window: Paging
) -> Listing[Delivery]:
    return _deliveries(context, "batch", stored.row, window)


@router.post("/batches/{batch_id}/deliveries", status_code=202, responses=problems(404, 409))
def send_batch_webhook_again(context: RequestContext, stored: OwnBatch) -> Webhook:
    webhook = outbox.send_again(context.database, "batch", stored.row)
    return Webhook.model_validate(webhook)


def _deliveries(
    context: Context, subject: outbox.Subject, row: int, window: Window
) -> Listing[Delivery]:
    attempts = outbox.list_attempts(
        context.database, subject, row, after=window.cursor or 0, limit=window.limit + 1
    )

    def delivery(attempt: Row) -> Delivery:
        url = open_url(context.vault, attempt.url) or host_of(attempt.url)
        return Delivery.model_validate(attempt._asdict() | {"url": url})

    return window.listing(attempts, delivery, lambda attempt: attempt.id)
