"""`pagemill keys` and `pagemill tenants`."""

from datetime import datetime
from typing import Annotated

import typer

from pagemill.as_typed import trimmed
from pagemill_cli.commands.operator_database import operator_database
from pagemill_cli.commands.output import AsJson, print_rows, say

keys = typer.Typer(help="Create, list and revoke API keys.", no_args_is_help=True)
tenants = typer.Typer(help="List tenants, and grant them S3 prefixes.", no_args_is_help=True)

Prefix = Annotated[str, typer.Argument(metavar="s3://PREFIX", parser=trimmed)]
Day = Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="A day, in UTC.")]


@keys.command("create")
def create_key(tenant: str) -> None:
    """Print a new key, which cannot be shown again. The tenant is created if need be."""
    from pagemill_core.ledger.tenants.keys import adopt_key, generate_key

    key = generate_key()
    with operator_database() as database:
        adopt_key(database, tenant, key)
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


@tenants.command("list")
def list_tenants(as_json: AsJson = False) -> None:
    """List tenants with the prefixes that they may read and write."""
    from pagemill_core.ledger.tenants import accounts

    with operator_database() as database:
        rows = [row._asdict() for row in accounts.list_tenants(database)]
    print_rows(rows, as_json=as_json, if_none="There are no tenants.")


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


def usage(
    tenant: Annotated[str | None, typer.Argument()] = None,
    since: Day = None,
    until: Day = None,
    as_json: AsJson = False,
) -> None:
    """Show jobs, pages and tokens for each tenant and model."""
    from pagemill_core.ledger.tenants.accounts import find_tenant
    from pagemill_core.ledger.tenants.usage import usage_by_model

    with operator_database() as database:
        rows = usage_by_model(
            database,
            tenant_id=find_tenant(database, tenant) if tenant else None,
            since=since.date() if since else None,
            until=until.date() if until else None,
        )
    print_rows([row._asdict() for row in rows], as_json=as_json, if_none="Nothing has been used.")
