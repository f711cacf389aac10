"""Flags of the commands that start a service for the call when none is running."""

from typing import Annotated

import typer

_PANEL = "When no service is running, one is started for the call"

Backend = Annotated[
    str | None,
    typer.Option(
        help="vllm, llamacpp, transformers or cpu.",
        show_default="the model's",
        rich_help_panel=_PANEL,
    ),
]
Server = Annotated[
    str | None,
    typer.Option(metavar="URL", help="A model server that already runs.", rich_help_panel=_PANEL),
]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Report only what went wrong.")]
