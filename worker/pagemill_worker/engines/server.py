"""The OpenAI-compatible server that the built-in engines share. It answers as vLLM does."""

import argparse
import asyncio
import hmac
import json
import os
import threading
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import structlog
import uvicorn
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from pagemill_worker.engines.chat_request import BadPrompt, Prompt
from pagemill_worker.engines.engine import Engine, Finish

MAX_BODY_BYTES = 128 * 2**20
ERROR_TYPES = {400: "BadRequestError", 404: "NotFoundError", 500: "InternalServerError"}
CLIENT_GONE = 499

_Endpoint = Callable[[Request], Awaitable[Response]]

log = structlog.get_logger()


def argument_parser(description: str) -> argparse.ArgumentParser:
    """The flags that every built-in engine takes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--slots", type=_positive, default=1, help="requests that run at once")
    parser.add_argument("--served-model-name", nargs="+", required=True, dest="names")
    return parser


def serve(engine: Engine, flags: argparse.Namespace) -> None:
    """Listens until SIGINT or SIGTERM. The port opens only now that the engine has loaded."""
    # structlog's default tracebacks show local variables, and so a page's text.
    structlog.configure(
        processors=[structlog.processors.format_exc_info, structlog.processors.KeyValueRenderer()]
    )
    key = os.environ.get("PAGEMILL_SERVER_API_KEY") or None
    uvicorn.run(
        create_app(engine, slots=flags.slots, names=flags.names, api_key=key),
        host=flags.host,
        port=flags.port,
        access_log=False,
        timeout_keep_alive=600,
        timeout_graceful_shutdown=5,
    )


def create_app(
    engine: Engine, *, slots: int, names: Sequence[str], api_key: str | None = None
) -> Starlette:
    threads = ThreadPoolExecutor(slots, thread_name_prefix="slot")
    card = {"object": "model", "created": int(time.time()), "owned_by": "pagemill"}
    cards = [{"id": name, **card, "max_model_len": engine.context_size} for name in names]

    async def health(_: Request) -> Response:
        return Response()

    async def models(_: Request) -> Response:
        return JSONResponse({"object": "list", "data": cards})

    async def chat(request: Request) -> Response:
        try:
            prompt = await _read_prompt(request)
            if prompt.model not in (None, *names):
                message = f"The model `{prompt.model}` does not exist. Use {names[0]}."
                return JSONResponse(_error(404, message, "model"), 404)
            if (prompt.token_limit or 0) > engine.context_size:
                raise BadPrompt(
                    f"max_tokens={prompt.token_limit} cannot be greater than max_model_len="
                    f"{engine.context_size}. Please request fewer output tokens.",
                    "max_tokens",
                )
            return await _Completion(request, prompt, names[0]).answer(engine, threads)
        except BadPrompt as error:
            return JSONResponse(_error(400, str(error), error.parameter), 400)
        except _EngineFailed as error:
            return JSONResponse(_error(500, str(error)), 500)
        except ClientDisconnect:
            return Response(status_code=CLIENT_GONE)

    def guarded(route: _Endpoint) -> _Endpoint:
        async def check_key(request: Request) -> Response:
            given = request.headers.get("Authorization", "").encode()
            if api_key and not hmac.compare_digest(given, f"Bearer {api_key}".encode()):
                return JSONResponse({"error": "Unauthorized"}, 401)
            return await route(request)

        return check_key

    return Starlette(
        routes=[
            Route("/health", health),
            Route("/v1/models", guarded(models)),
            Route("/v1/chat/completions", guarded(chat), methods=["POST"]),
        ]
    )


class _EngineFailed(Exception):
    pass


class _Completion:
    """Carries one request's pieces from its slot's thread to its client."""

    def __init__(self, request: Request, prompt: Prompt, model: str) -> None:
        self._prompt = prompt
        self._head = {
            "id": f"chatcmpl-{uuid.uuid4().hex[:16]}",
            "object": "chat.completion.chunk" if prompt.stream else "chat.completion",
            "created": int(time.time()),
            "model": model,
        }
        self._loop = asyncio.get_running_loop()
        self._pieces: asyncio.Queue[str | Finish | Exception] = asyncio.Queue()
        self._stop = threading.Event()
        self._watcher = asyncio.create_task(self._await_disconnect(request))
        self._watcher.add_done_callback(lambda _: self._stop.set())

    async def answer(self, engine: Engine, threads: ThreadPoolExecutor) -> Response:
        threads.submit(self._generate, engine)
        # The status line waits for the first piece, so that a bad prompt is a 400 in a stream too.
        piece = await self._next()
        if self._prompt.stream:
            return StreamingResponse(self._events(piece), media_type="text/event-stream")
        text = []
        while isinstance(piece, str):
            text.append(piece)
            piece = await self._next()
        message = {"role": "assistant", "content": "".join(text)}
        choice = {"index": 0, "message": message, "finish_reason": piece.reason}
        return JSONResponse({**self._head, "choices": [choice], "usage": _usage(piece)})

    async def _await_disconnect(self, request: Request) -> None:
        """Also ends once the response is complete, so it never outlives the request."""
        while (await request.receive())["type"] != "http.disconnect":
            pass
        self._pieces.put_nowait(ClientDisconnect())

    def _generate(self, engine: Engine) -> None:
        if self._stop.is_set():
            return
        try:
            for piece in engine.generate(self._prompt, self._stop):
                self._hand_over(piece)
                if isinstance(piece, Finish) or self._stop.is_set():
                    return
            self._hand_over(_EngineFailed("The engine ended its reply without a finish reason."))
        except BadPrompt as error:
            self._hand_over(error)
        except Exception as error:
            log.exception("engine_failed")
            self._hand_over(_EngineFailed(f"The engine failed with {type(error).__name__}."))

    def _hand_over(self, piece: str | Finish | Exception) -> None:
        if not self._stop.is_set():
            self._loop.call_soon_threadsafe(self._pieces.put_nowait, piece)

    async def _next(self) -> str | Finish:
        piece = await self._pieces.get()
        if isinstance(piece, Exception):
            raise piece
        return piece

    async def _events(self, piece: str | Finish) -> AsyncIterator[str]:
        try:
            yield self._chunk({"role": "assistant", "content": ""})
            while isinstance(piece, str):
                yield self._chunk({"content": piece})
                piece = await self._next()
            yield self._chunk({"content": ""}, piece.reason)
            if self._prompt.stream_options and self._prompt.stream_options.include_usage:
                yield _event({**self._head, "choices": [], "usage": _usage(piece)})
        except ClientDisconnect:
            return
        except (BadPrompt, _EngineFailed) as error:
            yield _event(_error(500, str(error)))
        finally:
            self._stop.set()
        yield "data: [DONE]\n\n"

    def _chunk(self, delta: dict[str, str], finish_reason: str | None = None) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return _event({**self._head, "choices": [choice]})


async def _read_prompt(request: Request) -> Prompt:
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > MAX_BODY_BYTES:
            raise BadPrompt(f"The request is larger than {MAX_BODY_BYTES // 2**20} MiB.")
    try:
        return Prompt.model_validate_json(data)
    except ValidationError as error:
        first = error.errors()[0]
        field = str(first["loc"][0]) if first["loc"] else None
        raise BadPrompt(f"{field or 'The body'}: {first['msg']}", field) from error


def _error(status: int, message: str, parameter: str | None = None) -> dict[str, Any]:
    error = {"message": message, "type": ERROR_TYPES[status], "param": parameter, "code": status}
    return {"error": error}


def _event(data: dict[str, Any]) -> str:
    return f"data: {json.dumps(data, separators=(',', ':'))}\n\n"


def _usage(finish: Finish) -> dict[str, int]:
    return {
        "prompt_tokens": finish.prompt_tokens,
        "completion_tokens": finish.completion_tokens,
        "total_tokens": finish.prompt_tokens + finish.completion_tokens,
    }


def _positive(value: str) -> int:
    if int(value) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(value)
