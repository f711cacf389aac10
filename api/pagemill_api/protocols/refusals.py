"""Errors in a form that OpenAI's clients show as well: a problem, with the member `error`."""

import json
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute

from pagemill_api.problems import invalid_option
from pagemill_core.errors import RequestError


def error_member(error: RequestError) -> dict[str, Any]:
    kind = "server_error" if error.status >= 500 else "invalid_request_error"
    return {"error": {"message": error.detail, "type": kind, "code": error.code, "param": None}}


class RouteWithErrorMember(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_or_refuse(request: Request) -> Response:
            try:
                return await handle(request)
            except RequestValidationError as invalid:
                return await _refuse(request, invalid_option(invalid.errors()))
            except RequestError as error:
                return await _refuse(request, error)

        return handle_or_refuse


async def _refuse(request: Request, error: RequestError) -> Response:
    reply: Response = await request.app.exception_handlers[RequestError](request, error)
    reply.body = json.dumps(json.loads(bytes(reply.body)) | error_member(error)).encode()
    reply.headers["Content-Length"] = str(len(reply.body))
    return reply
