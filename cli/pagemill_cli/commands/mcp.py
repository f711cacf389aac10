"""`pagemill mcp`."""

from pathlib import Path
from typing import Annotated

import typer

from pagemill.options import JobOptions
from pagemill_cli.commands.extras import require_extra
from pagemill_cli.commands.job_flags import with_job_flags
from pagemill_cli.commands.service_flags import Backend, Server


@with_job_flags(["model", "verify", "text_layer", "language", "priority"])
def mcp(
    folders: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FOLDER]...",
            exists=True,
            file_okay=False,
            resolve_path=True,
            help="Where the agent may read files.",
            show_default="the current folder",
        ),
    ] = None,
    backend: Backend = None,
    server: Server = None,
    *,
    options: JobOptions,
) -> None:
    """Serve an agent over MCP, on standard input and output."""
    require_extra("mcp")
    from pagemill_cli.commands.session import session
    from pagemill_cli.mcp_server.tools import mcp_server

    if not folders and Path.cwd() == Path(Path.cwd().anchor):
        raise typer.BadParameter("It was started in /. Name the folders that the agent may read.")
    with session(options.get("model"), backend, server) as service:
        mcp_server(service.client, folders or [Path.cwd()], options).run()
