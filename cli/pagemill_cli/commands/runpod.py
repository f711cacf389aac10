"""`pagemill runpod`."""

import sys
from contextlib import closing
from typing import Annotated

import typer

from pagemill_cli.commands.extras import require_extra
from pagemill_cli.commands.processes import Backend, Model, Server, Slots


def runpod(
    extra: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[RUNPOD FLAGS]...", help="Such as --rp_serve_api.", show_default=False
        ),
    ] = None,
    model: Model = None,
    server: Server = None,
    slots: Slots = None,
    backend: Backend = None,
    jobs: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="Jobs taken at once. Lower it if most documents are long.",
            show_default="enough to fill the slots with single pages",
        ),
    ] = None,
) -> None:
    """Run as a RunPod serverless worker, with no database or bucket."""
    require_extra("runpod")
    from runpod import serverless

    from pagemill_core.errors import SetupError
    from pagemill_core.logs import configure_logs
    from pagemill_core.settings import ReadingSettings, load_settings
    from pagemill_worker.page_worker.sidecar_link import link_sidecar
    from pagemill_worker.profiles.catalogue import load_catalogue
    from pagemill_worker.serverless.handler import Handler

    if unknown := serverless.parser.parse_known_args(extra or [])[1]:
        raise typer.BadParameter(f"Neither Pagemill nor RunPod knows {unknown[0]!r}.")
    sys.argv[1:] = extra or []
    settings = load_settings(ReadingSettings)
    configure_logs(settings)
    profile = load_catalogue(settings.profiles_file).require(model or settings.default_model)
    if not profile.reads_pages:
        raise SetupError(f"The model {profile.name} reads no pages.")
    # At its default level, RunPod's library logs each reply, and so the document's text.
    serverless.log.set_level("INFO")
    with (
        link_sidecar(
            profile, server=server, backend=backend, slots=slots, cache_dir=settings.cache_dir
        ) as sidecar,
        closing(Handler(profile, sidecar, settings)) as handler,
    ):
        # It is constant, because RunPod drains a worker before it changes this number.
        at_once = jobs or handler.pages_at_once
        serverless.start({"handler": handler.handle, "concurrency_modifier": lambda _: at_once})
