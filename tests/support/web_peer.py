"""An HTTP server on loopback that stands for a tenant's: it gives documents and takes webhooks."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks.webhooks import Webhook

from tests.support.waiting import wait_until


@dataclass
class Call:
    path: str
    headers: dict
    body: bytes

    @property
    def event(self):
        return json.loads(self.body)

    def verify(self, secret):
        return Webhook(secret).verify(self.body, self.headers)


class WebPeer:
    """`routes` maps a path to bytes, a status, or a function of the handler. Others get 200."""

    def __init__(self, host="127.0.0.1"):
        self.routes, self.calls = {}, []
        self.closing = threading.Event()
        self._server = ThreadingHTTPServer((host, 0), _Handler)
        self._server.socket.listen(256)
        self._server.peer = self
        self.port = self._server.server_port
        self.url = f"http://{host}:{self.port}"

    def wait_for_calls(self, count, path=None):
        def calls():
            return [call for call in self.calls if path in (None, call.path)]

        wait_until(lambda: len(calls()) >= count, what=f"{count} calls")
        return calls()

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()


def hang(handler):
    handler.server.peer.closing.wait()


def trickle(beginning):
    """Sends `beginning`, then a byte now and then, for ever."""

    def route(handler):
        handler.wfile.write(beginning)
        while not handler.server.peer.closing.wait(0.05):
            handler.wfile.write(b"x")

    return route


def redirect(location):
    return lambda handler: handler.answer(302, Location=location)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.peer.calls.append(Call(self.path, dict(self.headers), body))
        route = self.server.peer.routes.get(self.path.partition("?")[0], 200)
        with suppress(OSError):
            if callable(route):
                route(self)
            elif isinstance(route, int):
                self.answer(route)
            else:
                self.answer(200, route)

    do_POST = do_HEAD = do_GET

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass
