"""`pagemill sidecar`."""

from typing import Annotated

import typer


def sidecar(
    extra: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[-- EXTRA...]", help="Passed on to the server.", show_default=False
        ),
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="A profile.", show_default="PAGEMILL_DEFAULT_MODEL")
    ] = None,
    backend: Annotated[
        str | None,
        typer.Option(help="vllm, llamacpp, transformers or cpu.", show_default="the profile's"),
    ] = None,
    weights: Annotated[
        str | None,
        typer.Option(help="A Hub repository or a folder.", show_default="the profile's"),
    ] = None,
    slots: Annotated[
        int | None,
        typer.Option(
            min=1, help="Requests that run at once.", show_default="what the card's memory allows"
        ),
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 8000,
) -> None:
    """Run a model server, and restart it when it dies or hangs."""
    from pagemill_core.settings import NodeSettings, load_settings
    from pagemill_worker.profiles.catalogue import load_catalogue
    from pagemill_worker.sidecar.launch import plan_launch
    from pagemill_worker.sidecar.supervisor import supervise

    settings = load_settings(NodeSettings)
    profile = load_catalogue(settings.profiles_file).require(model or settings.default_model)
    launch = plan_launch(
        profile,
        host=host,
        port=port,
        slots=slots,
        backend=backend,
        weights=weights,
        extra=extra or (),
    )
    supervise(launch, settings)
