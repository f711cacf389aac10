"""A proxy on loopback, between the client and the service, that fails as a test tells it to."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests


class Relay:
    """`faults` maps a request line's beginning to functions, each used once, in turn.

    A fault gets the handler and `forward`, which asks the service and returns its reply.
    """

    def __init__(self, service_url):
        self.service_url, self.faults, self.seen = service_url, {}, []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.relay = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()


def lose_the_reply(handler, forward):
    forward()


def answer(status, body=b"", **headers):
    return lambda handler, forward: handler.answer(status, body, headers)


def rewrite(change):
    def fault(handler, forward):
        reply = forward()
        kind = {"Content_Type": reply.headers.get("Content-Type", "")}
        handler.answer(reply.status_code, change(reply.content), kind)

    return fault


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        relay, line = self.server.relay, f"{self.command} {self.path}"
        relay.seen.append(line)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))

        def forward():
            with requests.Session() as session:
                session.trust_env = False
                url = relay.service_url + self.path
                return session.request(self.command, url, data=body, headers=dict(self.headers))

        waiting = [faults for start, faults in relay.faults.items() if line.startswith(start)]
        fault = waiting[0].pop(0) if waiting and waiting[0] else rewrite(bytes)
        with suppress(OSError):
            fault(self, forward)

    do_POST = do_DELETE = do_GET

    def answer(self, status, body, headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass
