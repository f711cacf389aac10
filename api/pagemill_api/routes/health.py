"""Probes and metrics. They need no key, and show nothing of any tenant."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from pagemill_api.problems import problems
from pagemill_core.resources import Resource

router = APIRouter(tags=["operations"])


class Health(Resource):
    status: str = "ok"


@router.get("/healthz")
async def is_alive() -> Health:
    """The process runs."""
    return Health()


@router.get("/readyz", responses=problems(503))
async def is_ready(request: Request) -> Health:
    """Postgres takes writes and S3 answers. Without Redis, submissions are still accepted."""
    await request.app.state.readiness.check()
    return Health()


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def get_metrics(request: Request) -> Response:
    return Response(generate_latest(request.app.state.metrics), media_type=CONTENT_TYPE_LATEST)
