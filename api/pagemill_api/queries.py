"""No part of a query is ignored: a script that misspells its filter must not get every job."""

import difflib
from dataclasses import dataclass
from typing import Any

from fastapi import Request

from pagemill_core.as_typed import trimmed
from pagemill_core.errors import InvalidOption

# A loop over a list's pages begins with no cursor.
_MAY_BE_EMPTY = ("cursor",)


@dataclass(frozen=True, slots=True)
class Operation:
    parameters: list[str]
    takes_options_in_body: bool


def operations_in(openapi: dict[str, Any]) -> dict[str, Operation]:
    """By the routes' names. So the parameters that are taken are just those that are documented."""
    return {
        described["operationId"]: Operation(
            [one["name"] for one in described.get("parameters", []) if one["in"] == "query"],
            takes_options_in_body=method == "post" and "requestBody" in described,
        )
        for methods in openapi["paths"].values()
        for method, described in methods.items()
    }


async def check_query(request: Request) -> None:
    """A dependency of every route."""
    operation = request.app.state.operations[request.scope["route"].name]
    seen: dict[str, str] = {}
    for name, value in request.query_params.multi_items():
        if name not in operation.parameters:
            raise _unknown(name[:100], operation)
        if seen.setdefault(name, value) != value:
            raise InvalidOption(f"{name}: it is given twice. Send one request for each value.")
        if not trimmed(value) and name not in _MAY_BE_EMPTY:
            raise InvalidOption(f"{name}: it is empty. Give it a value, or leave it out.")
    has_body = int(request.headers.get("content-length", 0)) > len("null")
    if request.method == "GET" and operation.parameters and has_body:
        raise InvalidOption("A GET takes no body. Its parameters belong in the URL.")


def _unknown(name: str, operation: Operation) -> InvalidOption:
    if meant := difflib.get_close_matches(name.lower(), operation.parameters, n=1):
        advice = f"Did you mean `{meant[0]}`?"
    elif operation.takes_options_in_body:
        advice = "Options belong in the body, not in the URL."
    elif operation.parameters:
        advice = f"It takes {', '.join(f'`{known}`' for known in operation.parameters)}."
    else:
        advice = "It takes no parameters."
    return InvalidOption(f"{name!r} is not a query parameter of this route. {advice}")
