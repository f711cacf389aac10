"""Stands between Pagemill and a server, and counts what passes."""

import socket
import threading
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from typing import Self
from urllib.parse import urlsplit


class Relay(ThreadingTCPServer):
    """Counts the bytes each way, and how often each of the named `markers` occurs in them."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, url: str, markers: Mapping[str, bytes]) -> None:
        super().__init__(("127.0.0.1", 0), _Pipe)
        parts = urlsplit(url)
        self.target = (parts.hostname, parts.port)
        self.url = url.replace(f":{parts.port}", f":{self.server_address[1]}")
        self._markers = markers
        self._counts = Counter(dict.fromkeys([*markers, "bytes in", "bytes out"], 0))
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()

    def counts(self) -> dict[str, int]:
        with self._lock:
            return dict(self._counts)

    def carry(self, source: socket.socket, sink: socket.socket, direction: str) -> None:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        previous = b""
        with suppress(OSError):
            while data := source.recv(1 << 18):
                with self._lock:
                    self._counts[direction] += len(data)
                    for name, marker in self._markers.items():
                        # A marker may be cut in two by a read.
                        self._counts[name] += (previous[1 - len(marker) :] + data).count(marker)
                sink.sendall(data)
                previous = data
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


class _Pipe(BaseRequestHandler):
    server: Relay

    def handle(self) -> None:
        with socket.create_connection(self.server.target) as target:
            back = (target, self.request, "bytes out")
            threading.Thread(target=self.server.carry, args=back, daemon=True).start()
            self.server.carry(self.request, target, "bytes in")
