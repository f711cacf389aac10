"""The application: its routes, its errors and its OpenAPI document."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from anyio import to_thread
from fastapi import Depends, FastAPI
from starlette.middleware.cors import CORSMiddleware

from pagemill_api import protocols
from pagemill_api.audit_trail import AuditTrail
from pagemill_api.console import add_console
from pagemill_api.estimates import Estimates
from pagemill_api.metrics import CountRequests, new_registry
from pagemill_api.openapi_document import completed
from pagemill_api.problems import add_error_member, handle_errors, problems
from pagemill_api.protocols.conversion import OWN_HEADERS
from pagemill_api.queries import check_query, operations_in
from pagemill_api.readiness import Readiness
from pagemill_api.reference import add_reference
from pagemill_api.routes import (
    account,
    batches,
    events,
    exports,
    fields,
    health,
    jobs,
    results,
    submit,
    upload_tokens,
    warnings,
    webhooks,
)
from pagemill_api.uploads.admission import Admission
from pagemill_api.uploads.json_bodies import JsonBodies
from pagemill_api.waiting import JobWatch
from pagemill_core.services import Services

THREADS = 200


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        return completed(super().openapi())


def create_app(services: Services) -> FastAPI:
    watch = JobWatch(services)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        # Calls to a store that hangs must leave threads for the routes that need only Postgres.
        to_thread.current_default_thread_limiter().total_tokens = THREADS
        async with watch.running():
            yield

    app = _Application(
        title="Pagemill",
        summary="Documents in; markdown, searchable PDF and chunks out.",
        version=version("pagemill"),
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.services, app.state.watch = services, watch
    app.state.admission = Admission(services.database)
    app.state.estimates = Estimates(services.database)
    app.state.json_bodies = JsonBodies(services.settings)
    app.state.readiness = Readiness(services)
    app.state.metrics = new_registry(services, watch, app.state.estimates)
    app.add_middleware(CountRequests, app.state.metrics)
    app.add_middleware(AuditTrail)
    if origins := services.settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["GET", "POST", "PUT", "DELETE"],
            allow_headers=["*"],
            expose_headers=["Content-Disposition", "Location", "Retry-After", *OWN_HEADERS],
        )
    handle_errors(app)
    strict = [Depends(check_query)]
    of_jobs = submit, upload_tokens, jobs, results, exports, fields, warnings, events
    for topic in (*of_jobs, batches, webhooks, account):
        app.include_router(
            topic.router, dependencies=strict, responses=problems(401, 403, 422, 503)
        )
    app.include_router(protocols.router, dependencies=[Depends(add_error_member), *strict])
    # Monitors add parameters to get past caches, and a refusal would be taken for an outage.
    app.include_router(health.router)
    add_reference(app)
    add_console(app)
    app.state.operations = operations_in(app.openapi())
    return app
