"""The API process."""

import resource
import socket
from contextlib import suppress

import structlog
import uvicorn

from pagemill_api.app import create_app
from pagemill_api.connections import LimitedConnection, drop_clients_that_stop_reading
from pagemill_api.waiting import JobWatch
from pagemill_core.errors import SetupError
from pagemill_core.services import Services

log = structlog.get_logger()


class _Server(uvicorn.Server):
    watch: JobWatch

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.watch.close()
        await super().shutdown(sockets)


def serve(services: Services, host: str, port: int) -> None:
    # Each waiting client holds a socket, and the usual soft limit is 1,024.
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    app = create_app(services)
    config = uvicorn.Config(
        app,
        http=LimitedConnection,
        ws="none",
        log_config=None,
        log_level="warning",
        # Paths and queries hold users' references; /metrics counts the requests instead.
        access_log=False,
        server_header=False,
        headers=[("X-Content-Type-Options", "nosniff")],
        # Longer than load balancers keep an idle connection, so that they close it first.
        timeout_keep_alive=75,
        timeout_graceful_shutdown=20,
    )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=config.backlog)
    except OSError as error:
        raise SetupError(f"The API cannot listen on {host}:{port}: {error.strerror}.") from None
    drop_clients_that_stop_reading(listener)
    server = _Server(config)
    server.watch = app.state.watch
    log.info("api started", host=host, port=port)
    server.run([listener])
