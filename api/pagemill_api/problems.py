"""Every error as RFC 9457 problem+json, with a stable code."""

import json
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

import structlog
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from pagemill_core.errors import (
    InternalError,
    InvalidOption,
    NotFound,
    RequestError,
    Unauthorized,
    Unavailable,
)
from pagemill_core.settings import MIB
from pagemill_core.storage.errors import ObjectMissing

log = structlog.get_logger()

PROBLEM_TYPE = "application/problem+json"
# A refused body up to this size is read and dropped, since many clients look at no reply until
# they have sent it all. A larger or endless one has its connection closed.
_LARGEST_DRAINED_BYTES = 64 * MIB

Responses = dict[int | str, dict[str, Any]]


class Problem(BaseModel):
    type: str
    title: str
    status: int
    code: str = Field(description="Stable, for programs.")
    detail: str = Field(description="The cause and the remedy, for people.")


def problems(*statuses: int) -> Responses:
    """For a route's `responses`."""
    content = {PROBLEM_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {s: {"description": HTTPStatus(s).phrase, "content": content} for s in statuses}


def invalid_option(errors: Sequence[Mapping[str, Any]]) -> InvalidOption:
    """From pydantic's errors. It names each option and never repeats a value."""
    faults = []
    for error in errors[:10]:
        name = ".".join(str(p) for p in error["loc"] if p not in ("query", "path", "header"))
        if error["type"] == "extra_forbidden":
            faults.append(f"{name[:100]!r} is not an option")
        else:
            message = error["msg"].removeprefix("Value error, ")
            faults.append(f"{name}: {message}" if name else message)
    return InvalidOption("; ".join(faults).removesuffix(".") + ".")


def problem_text(status: int, code: str, detail: str, **extensions: object) -> str:
    problem = Problem(
        type="about:blank", title=HTTPStatus(status).phrase, status=status, code=code, detail=detail
    )
    return json.dumps(dict(problem) | extensions)


def error_member(status: int, code: str, detail: str) -> dict[str, Any]:
    """What OpenAI's clients show of an error."""
    kind = "server_error" if status >= 500 else "invalid_request_error"
    return {"error": {"message": detail, "type": kind, "code": code, "param": None}}


async def add_error_member(request: Request) -> None:
    """A dependency of the routes that those clients call. It goes before any that may refuse."""
    request.state.has_error_member = True


def _problem_response(
    request: Request, status: int, code: str, detail: str, headers: Mapping[str, str] | None = None
) -> Response:
    member = error_member(status, code, detail) if "has_error_member" in request.state else {}
    response = Response(problem_text(status, code, detail, **member), status, headers, PROBLEM_TYPE)
    length = int(request.headers.get("content-length", 0))
    if "transfer-encoding" in request.headers or length > _LARGEST_DRAINED_BYTES or status == 408:
        response.headers["Connection"] = "close"
    return response


def _refuse(request: Request, error: RequestError) -> Response:
    headers = {}
    if error.retry_after:
        headers["Retry-After"] = str(error.retry_after)
    if isinstance(error, Unauthorized):
        headers["WWW-Authenticate"] = "Bearer"
    if isinstance(error, Unavailable):
        log.warning("request refused", reason=str(error))
    return _problem_response(request, error.status, error.code, error.detail, headers)


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(RequestError)
    async def refused(request: Request, error: RequestError) -> Response:
        return _refuse(request, error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        return _refuse(request, invalid_option(error.errors()))

    @app.exception_handler(ObjectMissing)
    async def missing(request: Request, error: ObjectMissing) -> Response:
        detail = str(error) or "This result was deleted or replaced. Read the job again."
        return _refuse(request, NotFound(detail))

    @app.exception_handler(ClientDisconnect)
    async def gone(request: Request, _: ClientDisconnect) -> Response:
        return _refuse(request, InvalidOption("The request ended before its body did."))

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        code = HTTPStatus(error.status_code).name.lower()
        detail = f"{error.detail}. /docs lists the routes and their methods."
        return _problem_response(request, error.status_code, code, detail, error.headers)

    @app.exception_handler(Exception)
    async def failed(request: Request, _: Exception) -> Response:
        detail = "Pagemill itself failed on this request. The API's log has the cause."
        return _problem_response(request, 500, InternalError.code, detail)
