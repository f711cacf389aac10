"""`pagemill keys`."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import typer

from pagemill.as_typed import keyword, trimmed
from pagemill_cli.commands.operator_database import operator_database
from pagemill_cli.commands.output import AsJson, print_rows, say

keys = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)

_SCOPES = ("all", "submit", "read")


def _scope(typed: str) -> str:
    if keyword(typed) not in _SCOPES:
        raise typer.BadParameter(f"{typed!r} is not one of {', '.join(_SCOPES)}.")
    return keyword(typed)


def _expiry(typed: str) -> datetime:
    from pydantic import TypeAdapter

    from pagemill_core.setting_types import Days

    text, now = trimmed(typed), datetime.now(UTC)
    try:
        if text[4:5] in ("-", "/"):
            time = datetime.fromisoformat(text.replace("/", "-"))
            # A day alone lasts to its end.
            time += timedelta(days=len(text) == len("2027-01-31"))
        else:
            time = now + timedelta(days=TypeAdapter(Days).validate_python(text))
    except (ValueError, OverflowError):
        raise typer.BadParameter("Write it as 90d, 12h, 2027-06-30 or 2027-06-30T18:00Z.") from None
    if (time := time if time.tzinfo else time.replace(tzinfo=UTC)) <= now:
        raise typer.BadParameter("That time is past.")
    return time


@keys.command("create")
def create_key(
    tenant: str,
    name: Annotated[str | None, typer.Option(help="What the key is for.")] = None,
    scope: Annotated[
        Any,
        typer.Option(
            parser=_scope,
            metavar=f"[{'|'.join(_SCOPES)}]",
            help="submit cannot read results, and read changes nothing.",
        ),
    ] = "all",
    expires: Annotated[
        datetime | None,
        typer.Option(
            parser=_expiry, metavar="WHEN", help="Such as 90d or 2027-06-30.", show_default="never"
        ),
    ] = None,
) -> None:
    """Print a new key, which cannot be shown again. The tenant is created if need be."""
    from pagemill_core.ledger.tenants.keys import adopt_key, generate_key

    key = generate_key()
    with operator_database() as database:
        adopt_key(database, tenant, key, name=name, scope=scope, expires_at=expires)
    typer.echo(key)


@keys.command("list")
def list_keys(
    tenant: Annotated[str | None, typer.Argument()] = None, as_json: AsJson = False
) -> None:
    """List keys by their ids and first characters."""
    from pagemill_core.ledger.tenants import keys

    with operator_database() as database:
        rows = [row._asdict() for row in keys.list_keys(database, tenant)]
    print_rows(rows, as_json=as_json, if_none="There are no keys.")


@keys.command("revoke")
def revoke_key(key: Annotated[str, typer.Argument(help="A key's id, or the key itself.")]) -> None:
    """Refuse a key from the next request on."""
    from pagemill_core.ledger.tenants import keys

    with operator_database() as database:
        say(f"Revoked {keys.revoke_key(database, key)}.")
