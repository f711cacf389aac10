"""The web console: static files that use the public API and nothing else."""

from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.staticfiles import StaticFiles

STATIC_DIRECTORY = Path(__file__).parent / "static"

_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "font-src 'self'",
    "connect-src 'self'",
    # Page images need the key, so they are fetched as blobs. Temml draws one arrow as data.
    "img-src 'self' blob: data:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # No string becomes markup except through the sanitiser.
    "require-trusted-types-for 'script'",
    "trusted-types dompurify",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Referrer-Policy": "no-referrer",
    # Browsers otherwise look up the hosts that a document links to.
    "X-DNS-Prefetch-Control": "off",
    # The names carry no version, so an upgrade must not meet a cached module.
    "Cache-Control": "no-cache",
}


class _ConsoleFiles(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers.update(_HEADERS)
        return response


def add_console(app: FastAPI) -> None:
    """Serves the page at `/` and its files under `/console/`. Neither needs a key."""
    files = _ConsoleFiles(directory=STATIC_DIRECTORY)
    app.mount("/console", files)

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def console(request: Request) -> Response:
        return await files.get_response("index.html", request.scope)
