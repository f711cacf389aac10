"""A webhook receiver that verifies as a user's would, and turns some first attempts away."""

import json
import threading
import zlib
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks.webhooks import Webhook, WebhookVerificationError

ONE_REFUSED_IN = 10


@dataclass(frozen=True, slots=True)
class Delivery:
    webhook_id: str
    type: str


class Receiver(ThreadingHTTPServer):
    """`deliveries` are those that it accepted, by the id of their job or batch."""

    request_queue_size = 256

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.deliveries: defaultdict[str, list[Delivery]] = defaultdict(list)
        self.forgeries: list[str] = []
        self._verifiers: dict[str, Webhook] = {}
        self._refused: set[str] = set()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *exception) -> None:
        self.shutdown()
        super().__exit__(*exception)

    def url_for(self, tenant_name: str, secret: str) -> str:
        self._verifiers[f"/{tenant_name}"] = Webhook(secret)
        return f"http://127.0.0.1:{self.server_port}/{tenant_name}"

    def receive(self, path: str, headers: dict[str, str], body: bytes) -> int:
        webhook_id = headers["webhook-id"]
        try:
            self._verifiers[path].verify(body, headers)
        except WebhookVerificationError as error:
            self.forgeries.append(f"the webhook {webhook_id} does not verify: {error}")
            return 400
        if zlib.crc32(webhook_id.encode()) % ONE_REFUSED_IN == 0 and (
            webhook_id not in self._refused
        ):
            self._refused.add(webhook_id)
            return 503
        event = json.loads(body)
        self.deliveries[event["data"]["id"]].append(Delivery(webhook_id, event["type"]))
        return 204


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments) -> None:
        pass

    def do_POST(self) -> None:
        length = int(self.headers.get("Content-Length", -1))
        # The sender may be killed in mid-request.
        with suppress(OSError):
            if length >= 0 and len(body := self.rfile.read(length)) == length:
                self.send_response(self.server.receive(self.path, dict(self.headers), body))
                self.end_headers()
