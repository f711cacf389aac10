"""`pagemill doctor`."""

from dataclasses import asdict
from typing import Annotated

import typer

from pagemill_cli.commands.operator_database import adopt_local_stack
from pagemill_cli.commands.output import AsJson, print_rows, printable

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red", "skipped": None}


def doctor(
    server: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="A model server to ask.", show_default="what the workers report"
        ),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(help="What --server should serve.", show_default="PAGEMILL_DEFAULT_MODEL"),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check everything that Pagemill needs, and say how to mend it. Exits 1 if a check fails."""
    from pagemill_cli.doctor.examination import examine

    adopt_local_stack()
    findings = []
    for finding in examine(server=server, model=model):
        findings.append(finding)
        if not as_json:
            status = typer.style(f"{finding.status:<8}", fg=_COLOURS[finding.status])
            typer.echo(f"{status} {finding.check:<12} {printable(finding.detail)}")
            if finding.remedy:
                typer.echo(f"{'':<21} {printable(finding.remedy)}")
    if as_json:
        print_rows([asdict(finding) for finding in findings], as_json=True, if_none="")
    if any(finding.status == "failed" for finding in findings):
        raise typer.Exit(1)
