"""Pagemill: documents in, markdown out."""

from importlib import import_module
from typing import TYPE_CHECKING

from pagemill.errors import (
    ApiError,
    Error,
    InvalidFields,
    InvalidWebhook,
    JobFailed,
    StillRunning,
    Unreachable,
)
from pagemill.options import JobOptions, RetryOptions

if TYPE_CHECKING:
    from pagemill.async_client import AsyncClient
    from pagemill.client import Client
    from pagemill.resources import (
        Batch,
        Block,
        Chunk,
        Document,
        Event,
        Fields,
        Finding,
        Job,
        Line,
        Model,
        Page,
        Section,
        Webhook,
    )
    from pagemill.webhooks import verify_webhook

__all__ = [
    "ApiError",
    "AsyncClient",
    "Batch",
    "Block",
    "Chunk",
    "Client",
    "Document",
    "Error",
    "Event",
    "Fields",
    "Finding",
    "InvalidFields",
    "InvalidWebhook",
    "Job",
    "JobFailed",
    "JobOptions",
    "Line",
    "Model",
    "Page",
    "RetryOptions",
    "Section",
    "StillRunning",
    "Unreachable",
    "Webhook",
    "verify_webhook",
]

if not TYPE_CHECKING:

    def __getattr__(name):
        # On first use, since every command imports this package and most need none of these.
        if name not in __all__:
            raise AttributeError(f"module 'pagemill' has no attribute {name!r}")
        homes = {"AsyncClient": "async_client", "Client": "client", "verify_webhook": "webhooks"}
        return getattr(import_module(f"pagemill.{homes.get(name, 'resources')}"), name)

    def __dir__():
        return __all__
