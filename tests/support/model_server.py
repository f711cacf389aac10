"""A scripted OpenAI-compatible server that stands in for the GPU.

    with ScriptedServer(script=lambda request: f"Page of {request.image_size}") as server:
        ...  # server.url

A script gets each `Request` on that request's own thread and returns the text of the reply, or
one of the answers in `model_server_script`, all of which can be imported from here.
"""

import json
import select
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.model_server_dialects import DIALECTS, PROMPT_TOKENS
from tests.support.model_server_script import (
    Crash,
    CutOff,
    Drop,
    Hold,
    HttpError,
    Loop,
    Reply,
    Request,
    StreamError,
    in_turn,
)
from tests.support.model_server_test_page import read_test_page, shows_test_page

__all__ = [
    "Crash",
    "CutOff",
    "Drop",
    "Hold",
    "HttpError",
    "Loop",
    "Reply",
    "Request",
    "ScriptedServer",
    "StreamError",
    "in_turn",
]


class ScriptedServer:
    """`script`, `healthy`, `model`, `label` and `api_key` may be changed while it runs.

    `requests` holds the requests that reached the script, `in_flight` and `peak_in_flight` count
    those being answered, `disconnects` the clients that left early, and `connections` all accepted.

    The worker's test page is in none of these but the last. `test_page_script` answers it, rightly
    unless it is changed, and `test_pages` counts it.
    """

    def __init__(
        self,
        model="lightonai/LightOnOCR-2-1B",
        script=lambda request: "Some text.",
        *,
        dialect="vllm",
        api_key=None,
        context_size=32768,
        streams=True,
        tls=None,
    ):
        self.model = model
        self.script = script
        self.test_page_script = read_test_page
        self.test_pages = 0
        self.dialect = DIALECTS[dialect]
        self.api_key = api_key
        self.context_size = context_size
        self.streams = streams
        self.healthy = True
        self.label = None
        self.answer_without_image = "."
        self.requests = []
        self.in_flight = self.peak_in_flight = self.disconnects = self.connections = 0
        self.port = 0
        self.is_listening = False
        self._tls = tls
        self._lock = threading.Lock()
        self._listener = None
        self._sockets = set()

    @property
    def url(self):
        return f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}"

    def start(self):
        """Listens on a free port, and on the same one after `stop`."""
        listener = _Listener(("127.0.0.1", self.port), _Handler)
        if self._tls:
            listener.socket = self._tls.wrap_socket(listener.socket, server_side=True)
        listener.owner, self.port, self._listener = self, listener.server_port, listener
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        self.is_listening = True
        return self

    def stop(self):
        """Goes away as a killed process does: connections break and new ones are refused."""
        with self._lock:
            listener, self._listener = self._listener, None
        if listener:
            listener.shutdown()
            listener.server_close()
            self.drop_connections()
            self.is_listening = False

    def drop_connections(self):
        for sock in self._sockets.copy():
            with suppress(OSError):
                socket.socket.shutdown(sock, socket.SHUT_RDWR)

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.stop()


class _Listener(ThreadingHTTPServer):
    request_queue_size = 512

    def process_request(self, request, address):
        self.owner.connections += 1
        self.owner._sockets.add(request)
        super().process_request(request, address)

    def shutdown_request(self, request):
        self.owner._sockets.discard(request)
        super().shutdown_request(request)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    counted = False

    def log_message(self, *arguments):
        pass

    def handle(self):
        self.owner = self.server.owner
        self.dialect = self.owner.dialect
        with suppress(OSError):
            super().handle()

    def do_GET(self):
        if self.path == "/health" and self.owner.healthy:
            self._send(200, self.dialect.health)
        elif self.path == "/health":
            self._fail(503, "Loading model")
        elif self._admits("/v1/models"):
            labels = [self.owner.label] if self.owner.label else []
            self._send(200, self.dialect.models(self.owner.model, self.owner.context_size, *labels))

    def do_POST(self):
        owner = self.owner
        length = int(self.headers["Content-Length"])
        if len(body := self.rfile.read(length)) < length:
            raise ConnectionResetError
        if not self._admits("/v1/chat/completions"):
            return
        request = Request(json.loads(body), self.headers)
        if refusal := self.dialect.refusal(request.body, owner.model, owner.context_size):
            self._fail(*refusal)
            return
        is_text = isinstance(request.body["messages"][-1]["content"], str)
        if is_text and "response_format" not in request.body:
            self._answer(request, owner.answer_without_image)
            return
        if not is_text and shows_test_page(request):
            owner.test_pages += 1
            self._answer(request, owner.test_page_script(request))
            return
        with owner._lock:
            owner.requests.append(request)
            owner.in_flight += 1
            owner.peak_in_flight = max(owner.peak_in_flight, owner.in_flight)
        self.counted = True
        try:
            self._answer(request, owner.script(request))
        except OSError:
            with owner._lock:
                owner.disconnects += owner._listener is self.server
            raise
        finally:
            self._leave()

    def _leave(self):
        """Called before the last bytes go out, as the client may then send its next request."""
        with self.owner._lock:
            self.owner.in_flight -= self.counted
        self.counted = False

    def _admits(self, path):
        key = self.owner.api_key
        if self.path != path:
            self._send(404, {"detail": "Not Found"})
        elif key and self.headers["Authorization"] != f"Bearer {key}":
            self._send(401, {"error": "Unauthorized"})
        elif not self.owner.healthy:
            self._fail(503, "Loading model")
        else:
            return True
        return False

    def _answer(self, request, answer):
        streaming = request.body.get("stream") and self.owner.streams
        match answer:
            case str():
                self._answer(request, Reply(answer))
            case Hold(until, then):
                while not until.wait(0.01):
                    self._raise_if_client_left()
                self._answer(request, then)
            case Crash():
                self.close_connection = True
                self.owner.stop()
            case Drop(after):
                if after and streaming:
                    self._stream(request, Reply(after).tokens())
                self.close_connection = True
            case StreamError(status, message, after) if streaming:
                self._stream(request, Reply(after).tokens())
                self._end_stream([self.dialect.error(status, message)])
            case HttpError(status, message) | StreamError(status, message):
                self._fail(status, message)
            case _:
                self._generate(request, answer, streaming)

    def _generate(self, request, answer, streaming):
        model = self.owner.model
        limit = request.body.get("max_tokens") or self.owner.context_size - PROMPT_TOKENS
        tokens, finish_reason = answer.generate(limit)
        if not streaming:
            self._send(200, self.dialect.completion(model, tokens, finish_reason))
            return
        self._stream(request, tokens)
        events = [self.dialect.chunk(model, {}, finish_reason)]
        if request.body.get("logprobs") and (logprob := getattr(answer, "logprob", None)):
            content = [{"token": token, "logprob": logprob(token)} for token in tokens]
            events[0]["choices"][0]["logprobs"] = {"content": content}
        if request.body.get("stream_options", {}).get("include_usage"):
            events.append(self.dialect.usage_chunk(model, tokens))
        self._end_stream(events)

    def _stream(self, request, tokens):
        self.send_response(200)
        self.send_header("Content-Type", self.dialect.stream_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        model = self.owner.model
        self.wfile.write(_event(json.dumps(self.dialect.chunk(model, self.dialect.first_delta))))
        template = json.dumps(self.dialect.chunk(model, {"content": "\0"}), separators=(",", ":"))
        before, after = template.split(json.dumps("\0"))
        step = request.body.get("stream_interval", 1) if self.dialect.joins_tokens else 1
        tokens = ["".join(tokens[start : start + step]) for start in range(0, len(tokens), step)]
        for start in range(0, len(tokens), 32):
            self._raise_if_client_left()
            burst = [json.dumps(token, ensure_ascii=False) for token in tokens[start : start + 32]]
            self.wfile.write(b"".join(_event(before + token + after) for token in burst))

    def _end_stream(self, events):
        self._leave()
        lines = [*map(json.dumps, events), "[DONE]"]
        self.wfile.write(b"".join(map(_event, lines)) + b"0\r\n\r\n")

    def _raise_if_client_left(self):
        poller = select.poll()
        poller.register(self.connection, select.POLLIN)
        if poller.poll(0):
            raise ConnectionResetError

    def _fail(self, status, message):
        self._send(status, self.dialect.error(status, message))

    def _send(self, status, document):
        body = b"" if document is None else json.dumps(document).encode()
        self._leave()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _event(line):
    data = f"data: {line}\n\n".encode(errors="backslashreplace")
    return b"%x\r\n%b\r\n" % (len(data), data)
