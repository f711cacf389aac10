"""`pagemill usage`."""

import csv
import sys
from datetime import datetime
from typing import Annotated

import typer

from pagemill_cli.commands.operator_database import operator_database
from pagemill_cli.commands.output import AsJson, print_rows, say

Day = Annotated[
    datetime | None, typer.Option(formats=["%Y-%m-%d", "%Y/%m/%d"], help="A day, in UTC.")
]


def usage(
    tenant: Annotated[str | None, typer.Argument(show_default="all")] = None,
    since: Day = None,
    until: Day = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="day,method", help="Break it down further.")
    ] = None,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
) -> None:
    """Show jobs, pages, tokens and the share of GPU time for each tenant and model."""
    from pagemill_core.ledger.tenants.accounts import find_tenant
    from pagemill_core.ledger.tenants.usage import breakdowns, usage_by_model, with_shares

    if as_json and as_csv:
        raise typer.BadParameter("Give either --json or --csv.")
    with operator_database() as database:
        if tenant:
            find_tenant(database, tenant)
        of_all = usage_by_model(
            database,
            tenant_id=None,
            since=since.date() if since else None,
            until=until.date() if until else None,
            by=breakdowns(",".join(by or ())),
        )
    rows = [row for row in with_shares(of_all) if tenant in (None, row["tenant"])]
    if not as_csv:
        print_rows(rows, as_json=as_json, if_none="Nothing has been used.", decimals=3)
    elif rows:
        # The names of tenants and models begin with a letter or a digit, so none is a formula.
        table = csv.DictWriter(sys.stdout, rows[0], lineterminator="\n")
        table.writeheader()
        table.writerows(rows)
    else:
        say("Nothing has been used.")
