"""The work of a run, and the clients that submit it whatever befalls the service."""

import random
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import requests

from bench.chaos.bar_pages import IMAGE_SIZE, bar_pdf, bar_tiff
from bench.chaos.receiver import Receiver
from pagemill_core.ledger.tenants.accounts import grant
from pagemill_core.storage.s3_urls import S3Url
from tests.support.deployment import Deployment
from tests.support.tenant import Tenant

TENANTS = 3
BUCKET = "documents"
_ORDERS_A_BATCH = 16
# The largest number of pages in each class of document, and how common the class is.
_SIZES = {1: 30, 5: 35, 30: 28, 150: 6, 500: 1}
_RETRY_SECONDS = 0.2


@dataclass(frozen=True, slots=True)
class Document:
    serials: range
    format: str

    @property
    def name(self) -> str:
        return f"from-{self.serials.start}.{self.format}"

    def content(self) -> bytes:
        return {"pdf": bar_pdf, "tif": bar_tiff}[self.format](self.serials)


@dataclass(slots=True)
class Order:
    """One request, repeated under its idempotency key until the service accepts it."""

    kind: Literal["job", "batch"]
    tenant: int
    priority: str
    documents: list[Document]
    id: str | None = None

    @property
    def first_serial(self) -> int:
        return self.documents[0].serials.start

    def folder(self, role: Literal["in", "out"]) -> str:
        """Of a batch, in BUCKET."""
        return f"{self.tenant}/{role}/{self.first_serial}/"


def plan_orders(chance: random.Random, pages: int) -> list[Order]:
    orders: list[Order] = []
    documents = _documents(chance, pages)
    for first in documents:
        kind = "batch" if len(orders) % _ORDERS_A_BATCH == 2 else "job"
        others = islice(documents, chance.randint(2, 7) if kind == "batch" else 0)
        priority = chance.choice(("low", "normal", "normal", "high"))
        orders.append(Order(kind, chance.randrange(TENANTS), priority, [first, *others]))
    return orders


def _documents(chance: random.Random, pages: int) -> Iterator[Document]:
    planned = 0
    while planned < pages:
        (most,) = chance.choices(list(_SIZES), list(_SIZES.values()))
        size = min(chance.randint(most // 3 + 1, most), pages // 20 + 1, pages - planned)
        yield Document(range(planned, planned + size), chance.choice(("pdf", "tif")))
        planned += size


class Clients:
    def __init__(self, deployment: Deployment, receiver: Receiver, orders: list[Order]) -> None:
        self.tenants = [deployment.new_tenant() for _ in range(TENANTS)]
        self.bucket = deployment.storage.in_bucket(BUCKET)
        self.setbacks: Counter[str] = Counter()
        self.give_up = threading.Event()
        self._webhook_urls = [
            receiver.url_for(tenant.name, tenant.read("/v1/webhook-secret")["secret"])
            for tenant in self.tenants
        ]
        deployment.servers.create_bucket(BUCKET)
        for number, tenant in enumerate(self.tenants):
            grant(deployment.database, tenant.name, S3Url(BUCKET, str(number)), writable=True)
        for order in orders:
            for document in order.documents if order.kind == "batch" else ():
                key = order.folder("in") + document.name
                self.bucket.put(key, document.content(), "application/octet-stream")

    def place(self, order: Order) -> None:
        order.id = self.submit(order)

    def submit(self, order: Order) -> str:
        """Returns the id. Any refusal but a 503 with `Retry-After` is the service's fault."""
        request, owner = self._request(order), self.tenants[order.tenant]
        headers = {"Idempotency-Key": f"order-{order.first_serial}"}
        with Tenant(owner.url, owner.name, owner.key) as client:
            while not self.give_up.is_set():
                try:
                    # Shorter than a long freeze, so that a request races with its own repeat.
                    reply = client.post(**request, headers=headers, timeout=3)
                except requests.Timeout:
                    self.setbacks["timed out"] += 1
                except requests.RequestException:
                    self.setbacks["connection failed"] += 1
                else:
                    if reply.status_code == 202:
                        return reply.json()["id"]
                    if reply.status_code != 503 or "Retry-After" not in reply.headers:
                        raise RuntimeError(f"a submission got {reply.status_code}: {reply.text}")
                    self.setbacks["503"] += 1
                self.give_up.wait(_RETRY_SECONDS)
        raise TimeoutError("the run ended before the submission was accepted")

    def _request(self, order: Order) -> dict:
        options = {
            "cache": False,
            "image_size": IMAGE_SIZE,
            "priority": order.priority,
            "webhook_url": self._webhook_urls[order.tenant],
        }
        if order.kind == "batch":
            prefix, output = (f"s3://{BUCKET}/{order.folder(role)}" for role in ("in", "out"))
            return {"url": "/v1/batches", "json": {"prefix": prefix, "output": output, **options}}
        (document,) = order.documents
        files = {"file": (document.name, document.content())}
        return {"url": "/v1/jobs", "files": files, "data": options}
