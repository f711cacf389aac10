"""The `pagemill` command. Commands import server code inside their bodies, to keep help quick."""

import os
from typing import Annotated

import typer

from pagemill.errors import Error
from pagemill_cli.commands import (
    adopt,
    compare,
    convert,
    dataset,
    doctor,
    fleet,
    jobs,
    keys,
    mcp,
    processes,
    runpod,
    tenants,
    up,
    usage,
)
from pagemill_cli.commands.output import say

app = typer.Typer(
    help="Turn documents into markdown, searchable PDF and more.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

        typer.echo(f"pagemill {version('pagemill')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    pass


for everyday in (
    convert.convert,
    dataset.dataset,
    jobs.submit,
    jobs.jobs,
    jobs.status,
    jobs.result,
    jobs.cancel,
    jobs.retry,
    jobs.delete,
    mcp.mcp,
):
    app.command(rich_help_panel="Convert documents")(everyday)

for command in (
    up.up,
    processes.api,
    processes.coordinator,
    processes.worker,
    processes.sidecar,
    processes.migrate,
):
    app.command(rich_help_panel="Run the service")(command)
app.command(rich_help_panel="Run the service", context_settings={"ignore_unknown_options": True})(
    runpod.runpod
)

app.add_typer(keys.keys, name="keys", rich_help_panel="Operate it")
app.add_typer(tenants.tenants, name="tenants", rich_help_panel="Operate it")
for operation in (
    doctor.doctor,
    adopt.adopt,
    fleet.workers,
    fleet.backlog,
    fleet.drain,
    usage.usage,
    compare.compare,
):
    app.command(rich_help_panel="Operate it")(operation)


def main() -> None:
    try:
        app(prog_name="pagemill")
    except Error as error:
        say(f"pagemill: {error}")
        raise SystemExit(os.EX_CONFIG if error.code == "setup" else 1) from None
    except Exception as error:
        from pagemill_core.errors import PagemillError, SetupError

        if not isinstance(error, PagemillError):
            raise
        typer.echo(f"pagemill: {error}", err=True)
        raise SystemExit(os.EX_CONFIG if isinstance(error, SetupError) else 1) from None
