"""A proxy on loopback before the real S3 store, which answers the calls that a test picks."""

import threading
from contextlib import closing, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class FaultyStore(ThreadingHTTPServer):
    """`fault(method, path)` gives a status and an S3 error code, or None to let the call pass."""

    request_queue_size = 256

    def __init__(self, store_url):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.store, self.url = urlsplit(store_url).netloc, f"http://127.0.0.1:{self.server_port}"
        self.mend()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        super().__exit__(*exception)

    def fail(self, method, part, status=503, code="ServiceUnavailable"):
        self.fault = lambda asked, path: (
            (status, code) if asked == method and part in path else None
        )

    def mend(self):
        self.fault = lambda method, path: None


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if fault := self.server.fault(self.command, self.path):
            content = f"<Error><Code>{fault[1]}</Code></Error>".encode()
            status, headers = fault[0], {"content-length": len(content)}
        else:
            status, headers, content = self._forward(body)
        with suppress(OSError):
            self.send_response_only(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else content)

    do_PUT = do_POST = do_DELETE = do_HEAD = do_GET

    def _forward(self, body):
        with closing(HTTPConnection(self.server.store)) as store:
            store.request(self.command, self.path, body, dict(self.headers))
            reply = store.getresponse()
            content = reply.read()
        headers = {name.lower(): value for name, value in reply.getheaders()}
        headers.pop("transfer-encoding", None)
        return reply.status, {"content-length": len(content)} | headers, content

    def log_message(self, *arguments):
        pass
