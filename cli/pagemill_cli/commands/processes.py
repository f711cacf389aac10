"""The production processes: `api`, `coordinator`, `worker`, `sidecar` and `migrate`."""

import gc
from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from pagemill_cli.commands.output import say

if TYPE_CHECKING:
    from pagemill_core.settings import Settings

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")]
Model = Annotated[
    str | None, typer.Option(help="A profile.", show_default="PAGEMILL_DEFAULT_MODEL")
]
Backend = Annotated[
    str | None,
    typer.Option(help="vllm, llamacpp, transformers or cpu.", show_default="the profile's"),
]
Server = Annotated[
    str | None,
    typer.Option(
        metavar="URL", help="A model server to wait for.", show_default="this node's sidecar"
    ),
]
Slots = Annotated[
    int | None,
    typer.Option(
        min=1,
        help="Requests that the server runs at once, which its workers divide between them.",
        show_default="what the server says",
    ),
]


def api(host: Host = "127.0.0.1", port: Port = 8080) -> None:
    """Serve the HTTP API."""
    settings = _start("api")
    from pagemill_api.job_specs import check_default_models
    from pagemill_api.server import serve
    from pagemill_core.services import connect, wait_for_database

    with closing(connect(settings)) as services:
        wait_for_database(lambda: check_default_models(services))
        _freeze_libraries()
        serve(services, host, port)


def coordinator() -> None:
    """Fetch, split and assemble jobs, deliver webhooks, and recover lost work."""
    settings = _start("coordinator")
    from pagemill_core.services import connect
    from pagemill_worker.coordinator.coordinator import Coordinator
    from pagemill_worker.runtime.lifetime import StopSignals
    from pagemill_worker.runtime.metrics import serve_metrics

    serve_metrics(settings)
    with closing(connect(settings)) as services:
        signals = StopSignals()
        _freeze_libraries()
        Coordinator(services).run(signals)


def worker(
    model: Model = None,
    server: Server = None,
    concurrency: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="Requests kept in flight.",
            show_default="its share of the server's slots, and on vLLM a few more",
        ),
    ] = None,
    slots: Slots = None,
    backend: Backend = None,
) -> None:
    """Read pages with one model. SIGTERM drains it; a second one hands its pages back at once."""
    settings = _start("worker")
    from pagemill_core.services import connect, wait_for_database
    from pagemill_worker.page_worker.sidecar_link import link_sidecar
    from pagemill_worker.page_worker.worker import Worker
    from pagemill_worker.profiles.catalogue import load_catalogue
    from pagemill_worker.runtime.lifetime import StopSignals
    from pagemill_worker.runtime.metrics import serve_metrics
    from pagemill_worker.runtime.model_registration import register_profiles

    profile = load_catalogue(settings.profiles_file).require(model or settings.default_model)
    serve_metrics(settings)
    with closing(connect(settings)) as services:
        wait_for_database(lambda: register_profiles(services.database, [profile]))
        signals = StopSignals()
        with link_sidecar(
            profile,
            server=server,
            backend=backend,
            slots=slots or concurrency,
            cache_dir=settings.cache_dir,
        ) as sidecar:
            _freeze_libraries()
            Worker(services, profile, sidecar, concurrency).run(signals)


def sidecar(
    extra: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[-- EXTRA...]", help="Passed on to the server.", show_default=False
        ),
    ] = None,
    model: Model = None,
    backend: Backend = None,
    weights: Annotated[
        str | None, typer.Option(help="A Hub repository or a folder.", show_default="the profile's")
    ] = None,
    slots: Annotated[
        int | None,
        typer.Option(
            min=1, help="Requests that run at once.", show_default="what the card's memory allows"
        ),
    ] = None,
    host: Host = "127.0.0.1",
    port: Port = 8000,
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


def migrate() -> None:
    """Bring the database's schema and its list of models up to date."""
    from pagemill_core.ledger import migration
    from pagemill_core.postgres.database import Database
    from pagemill_core.settings import DatabaseSettings, load_settings
    from pagemill_worker.profiles.catalogue import load_catalogue
    from pagemill_worker.runtime.model_registration import register_profiles

    settings = load_settings(DatabaseSettings)
    catalogue = load_catalogue(settings.profiles_file)
    with closing(Database(settings.database_url)) as database:
        migration.migrate(database)
        register_profiles(database, catalogue.values())
        say(f"The schema is at {migration.check_schema(database)}.")


def _start(process: str) -> "Settings":
    from pagemill_core.logs import configure_logs
    from pagemill_core.settings import Settings, load_settings
    from pagemill_core.tracing import configure_tracing

    settings = load_settings(Settings)
    configure_logs(settings)
    configure_tracing(settings.otlp_endpoint, process)
    return settings


def _freeze_libraries() -> None:
    """Or each full garbage collection would stop every thread for 0.2 s, to walk their objects."""
    gc.freeze()
    # A request makes thousands of short-lived objects, which need no collector.
    gc.set_threshold(20_000)
