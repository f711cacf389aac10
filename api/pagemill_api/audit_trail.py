"""One audit line for each request that bears a key. It holds ids, and nothing that a user wrote."""

import re
from collections.abc import MutableMapping
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pagemill_api.access import CONVERSIONS, SUBMISSIONS
from pagemill_core.ledger.tenants.keys import Caller
from pagemill_core.logs import audit

_ID = re.compile(r"(job|batch|file)_[0-9a-f]{24}")
_BY_METHOD = {"GET": "read", "DELETE": "delete"}


def write_line(scope: MutableMapping[str, Any], status: int, **made: str) -> None:
    """Once for a request. A route that makes something calls it before it goes on to wait."""
    state, route = scope["state"], scope.get("route")
    caller: Caller | None = state.get("caller")
    if route is None or state.get("is_audited") or not (caller or status == 401 or made):
        return
    state["is_audited"] = True
    is_submission = route.name in SUBMISSIONS or route.name in CONVERSIONS
    named = (_ID.fullmatch(value) for value in scope["path_params"].values())
    who = {"tenant": caller.tenant, "key": caller.key_id} if caller else {"key": None}
    audit(
        action="submit" if is_submission else _BY_METHOD.get(scope["method"], route.name),
        route=f"{scope['method']} {route.path}",
        status=status,
        **who,
        **({"token": caller.token.id} if caller and caller.token else {}),
        **{match[1]: match[0] for match in named if match} | made,
        address=scope["client"][0] if scope.get("client") else None,
    )


class AuditTrail:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        scope.setdefault("state", {})

        async def noting_status(message: Message) -> None:
            if "status" in message:
                write_line(scope, message["status"])
            await send(message)

        try:
            await self._app(scope, receive, noting_status)
        finally:
            write_line(scope, 500)
