"""No part of a query is ignored: a script that misspells its filter must not get every job."""

import difflib
from typing import Any

from fastapi import Request

from pagemill_core.as_typed import trimmed
from pagemill_core.errors import InvalidOption

# A loop over a list's pages begins with no cursor.
_MAY_BE_EMPTY = ("cursor",)


def operations_in(openapi: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """By the routes' names. So the parameters that are taken are just those that are documented."""
    return {one["operationId"]: one for path in openapi["paths"].values() for one in path.values()}


async def check_query(request: Request) -> None:
    """A dependency of every route."""
    operation = request.app.state.operations[request.scope["route"].name]
    known = [one["name"] for one in operation.get("parameters", []) if one["in"] == "query"]
    seen: dict[str, str] = {}
    for name, value in request.query_params.multi_items():
        if name not in known:
            takes_body = request.method == "POST" and "requestBody" in operation
            raise _unknown(name[:100], known, takes_body)
        if seen.setdefault(name, value) != value:
            raise InvalidOption(f"{name}: it is given twice. Send one request for each value.")
        if not trimmed(value) and name not in _MAY_BE_EMPTY:
            raise InvalidOption(f"{name}: it is empty. Give it a value, or leave it out.")
    has_body = int(request.headers.get("content-length", 0)) > len("null")
    if request.method == "GET" and known and has_body:
        raise InvalidOption("A GET takes no body. Its parameters belong in the URL.")


def _unknown(name: str, known: list[str], takes_options_in_body: bool) -> InvalidOption:
    if meant := difflib.get_close_matches(name.lower(), known, n=1):
        advice = f"Did you mean `{meant[0]}`?"
    elif takes_options_in_body:
        advice = "Options belong in the body, not in the URL."
    elif known:
        advice = f"It takes {', '.join(f'`{one}`' for one in known)}."
    else:
        advice = "It takes no parameters."
    return InvalidOption(f"{name!r} is not a query parameter of this route. {advice}")
