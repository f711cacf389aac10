"""`pagemill up`."""

import contextlib
import shlex
import signal
from pathlib import Path
from typing import Annotated

import typer

from pagemill.as_typed import keyword, trimmed
from pagemill.discovery import Address, data_path

EXAMPLE = Path("examples/report.pdf")


def up(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The API's port; 0 takes a free one.")
    ] = 8080,
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Where jobs, results and logs are kept.",
            show_default="PAGEMILL_DATA_DIR, else your data directory",
        ),
    ] = None,
    model: Annotated[str, typer.Option(help="The model profile to serve.")] = "cpu",
    backend: Annotated[
        str | None,
        typer.Option(help="vllm, llamacpp, transformers or cpu.", show_default="the model's"),
    ] = None,
    server: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Use this model server instead of starting one."),
    ] = None,
    workers: Annotated[int, typer.Option(min=0, help="0 starts no model server either.")] = 1,
    concurrency: Annotated[
        int | None,
        typer.Option(min=1, help="Requests in flight per worker.", show_default="the model's"),
    ] = None,
    extraction_model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Also serve this profile, to fill schemas.")
    ] = None,
    extraction_server: Annotated[
        str | None, typer.Option(metavar="URL", help="Use this model server for that profile.")
    ] = None,
) -> None:
    """Run the whole service on this machine, until Ctrl-C."""
    from pagemill_cli.stack.service import serve
    from pagemill_cli.stack.stack import Plan

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    path = data_path(data)
    backend, server = backend and keyword(backend), server and trimmed(server)
    extraction = (
        extraction_model and keyword(extraction_model),
        extraction_server and trimmed(extraction_server),
    )
    if extraction[1] and extraction[0] in (None, keyword(model)):
        raise typer.BadParameter("--extraction-server needs an --extraction-model of its own.")
    plan = Plan(keyword(model), backend, server, workers, concurrency, port, *extraction)
    with contextlib.suppress(KeyboardInterrupt):
        serve(path, plan, on_ready=lambda address: print(_welcome(address, path), flush=True))


def _welcome(address: Address, path: Path) -> str:
    authorization = shlex.quote(f"Authorization: Bearer {address.key}")
    document = EXAMPLE if EXAMPLE.exists() else "YOUR_FILE.pdf"
    return f"""\
Pagemill is running. Ctrl-C stops it.

  Address   {address.url}
  Key       {address.key}
  Settings  {path / "env"}
  Logs      {path / "logs"}

Send a document:

  curl -sS -H {authorization} -F file=@{document} '{address.url}/v1/jobs?wait=300'
"""
