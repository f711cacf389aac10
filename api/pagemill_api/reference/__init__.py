"""/docs. Swagger UI is served from here, as a script from a CDN could read the console's key.

`static/` holds unmodified files of the npm package swagger-ui-dist 5.36.0, with its licence.
"""

from pathlib import Path

from fastapi import FastAPI
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles


def add_reference(app: FastAPI) -> None:
    @app.get("/docs", include_in_schema=False)
    async def reference() -> HTMLResponse:
        return get_swagger_ui_html(
            openapi_url="openapi.json",
            title="Pagemill API",
            swagger_js_url="docs/swagger-ui-bundle.js",
            swagger_css_url="docs/swagger-ui.css",
            swagger_favicon_url="data:,",
            swagger_ui_parameters={"validatorUrl": None},
        )

    app.mount("/docs", StaticFiles(directory=Path(__file__).parent / "static"))
