"""`pagemill tenants`."""

import re
from typing import Annotated, Any

import typer

from pagemill.as_typed import keyword, trimmed
from pagemill_cli.commands.operator_database import operator_database
from pagemill_cli.commands.output import AsJson, print_rows, say

tenants = typer.Typer(
    help="List tenants, set their limits, and grant them S3 prefixes.", no_args_is_help=True
)

Prefix = Annotated[str, typer.Argument(metavar="s3://PREFIX", parser=trimmed)]


@tenants.command("list")
def list_tenants(as_json: AsJson = False) -> None:
    """List tenants with their own limits, and the prefixes that they may read and write."""
    from pagemill_core.ledger.tenants import accounts

    with operator_database() as database:
        rows = [row._asdict() for row in accounts.list_tenants(database)]
    print_rows(rows, as_json=as_json, if_none="There are no tenants.")


@tenants.command("set")
def set_limits(
    tenant: str,
    max_waiting_pages: Annotated[
        str | None, typer.Option(metavar="N", help="More are refused or held back.")
    ] = None,
    max_running_pages: Annotated[
        str | None, typer.Option(metavar="N", help="At the model servers at once.")
    ] = None,
    retention_days: Annotated[
        str | None,
        typer.Option(metavar="DAYS", help="For jobs that end from now on. 0 keeps them."),
    ] = None,
) -> None:
    """Give a tenant limits of its own. The value `default` takes one away again."""
    from pydantic import Field, TypeAdapter, ValidationError

    from pagemill_core.ledger.tenants import accounts
    from pagemill_core.setting_types import Days

    pages = Annotated[int, Field(ge=1, lt=2**31)]
    given: dict[str, tuple[str | None, Any]] = {
        "max_waiting_pages": (max_waiting_pages, pages),
        "max_running_pages": (max_running_pages, pages),
        "retention_days": (retention_days, Annotated[Days, Field(ge=0, le=36_500)]),
    }
    limits: dict[str, float | None] = {}
    for name, (typed, kind) in given.items():
        if typed is not None:
            plain = re.sub(r"(?<=\d)[, ](?=\d{3}\b)", "", keyword(typed))
            try:
                limits[name] = (
                    None if plain == "default" else TypeAdapter(kind).validate_python(plain)
                )
            except ValidationError as invalid:
                flag, why = f"--{name.replace('_', '-')}", invalid.errors()[0]["msg"]
                raise typer.BadParameter(f"{why}, or `default`.", param_hint=flag) from None
    if not limits:
        raise typer.BadParameter("Give at least one limit to set.")
    with operator_database() as database:
        accounts.set_limits(database, tenant, **limits)
        rows = [row._asdict() for row in accounts.list_tenants(database) if row.name == tenant]
    print_rows(rows, as_json=False, if_none="")


@tenants.command()
def grant(
    tenant: str,
    prefix: Prefix,
    write: Annotated[bool, typer.Option("--write", help="Also allow it as `output`.")] = False,
) -> None:
    """Let a tenant read documents under an S3 prefix."""
    from pagemill_core.ledger.tenants import accounts
    from pagemill_core.storage.s3_urls import S3Url

    folder = S3Url.parse(prefix).as_folder()
    with operator_database() as database:
        accounts.grant(database, tenant, folder, writable=write)
    say(f"{tenant} may {'read and write' if write else 'read'} {folder}")


@tenants.command()
def ungrant(
    tenant: str,
    prefix: Prefix,
    write: Annotated[bool, typer.Option("--write", help="Withdraw only the writing.")] = False,
) -> None:
    """Withdraw a grant, also from jobs that still wait."""
    from pagemill_core.ledger.tenants import accounts
    from pagemill_core.storage.s3_urls import S3Url

    with operator_database() as database:
        accounts.ungrant(database, tenant, S3Url.parse(prefix), only_write=write)
