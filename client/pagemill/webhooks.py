"""Checking that a webhook came from Pagemill."""

from collections.abc import Mapping

import standardwebhooks

from pagemill.errors import InvalidWebhook
from pagemill.resources import Webhook


def verify_webhook(body: bytes | str, headers: Mapping[str, str], secret: str) -> Webhook:
    """Takes the body as it arrived, unparsed. Refuses one signed over five minutes ago."""
    verifier = standardwebhooks.Webhook(secret)
    fields = {name.lower(): value for name, value in headers.items()}
    try:
        payload = verifier.verify(body, fields)
        return Webhook.model_validate({**payload, "id": fields["webhook-id"]})
    except standardwebhooks.WebhookVerificationError as refusal:
        raise InvalidWebhook(f"{refusal}.") from None
    except ValueError:
        raise InvalidWebhook("Its signature or its body is malformed.") from None
