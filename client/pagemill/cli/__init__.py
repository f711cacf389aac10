"""The `pagemill` command. Commands import server code inside their bodies, to keep help quick."""

import os

import typer

from pagemill.cli import processes, sidecar, tenants, up

app = typer.Typer(
    help="Turn PDFs and images into markdown.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

for command in (
    up.up,
    processes.api,
    processes.coordinator,
    processes.worker,
    sidecar.sidecar,
    processes.migrate,
):
    app.command(rich_help_panel="Run the service")(command)

app.add_typer(tenants.keys, name="keys", rich_help_panel="Operate it")
app.add_typer(tenants.tenants, name="tenants", rich_help_panel="Operate it")
app.command(rich_help_panel="Operate it")(tenants.usage)


def main() -> None:
    try:
        app(prog_name="pagemill")
    except Exception as error:
        from pagemill_core.errors import PagemillError, SetupError

        if not isinstance(error, PagemillError):
            raise
        reason = getattr(error, "reason", None)
        typer.echo(f"pagemill: {error.detail}" + (f" ({reason})" if reason else ""), err=True)
        raise SystemExit(os.EX_CONFIG if isinstance(error, SetupError) else 1) from None
