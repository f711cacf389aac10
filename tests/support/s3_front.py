"""The real S3 behind a relay on loopback, which answers chosen calls as other stores do."""

import threading
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


@dataclass
class Call:
    method: str
    path: str
    query: dict
    headers: dict


def error(status, code):
    return status, f"<Error><Code>{code}</Code></Error>" if code else ""


class S3Front:
    """`answer` is given each call, and returns a status and a body, or None to pass it on."""

    def __init__(self, s3_url):
        self.mend()
        self.calls, self.extra_headers = [], {}
        self.store = urlsplit(s3_url).netloc
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.socket.listen(256)
        self._server.front = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    def fail(self, method, part, status=503, code="ServiceUnavailable"):
        """From here on, the calls of this method that have `part` in their path."""
        self.answer = lambda call: (
            error(status, code) if call.method == method and part in call.path else None
        )

    def mend(self):
        self.answer = lambda call: None


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        front, url = self.server.front, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        call = Call(self.command, url.path, parse_qs(url.query, keep_blank_values=True), headers)
        front.calls.append(call)
        with suppress(OSError):
            if answer := front.answer(call):
                self._reply(answer[0], {}, answer[1].encode())
                return
            # The Host header goes along, so the signature holds.
            with closing(HTTPConnection(front.store)) as store:
                store.request(self.command, self.path, body, headers)
                reply = store.getresponse()
                self._reply(reply.status, dict(reply.headers) | front.extra_headers, reply.read())

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

    def _reply(self, status, headers, body):
        self.send_response_only(status)
        for name, value in headers.items():
            if name.lower() not in ("content-length", "transfer-encoding"):
                self.send_header(name, value)
        is_head = self.command == "HEAD"
        self.send_header(
            "Content-Length", headers.get("content-length", 0) if is_head else len(body)
        )
        self.send_header("Connection", "close")
        self.end_headers()
        if not is_head:
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass
