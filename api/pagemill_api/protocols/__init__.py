"""Other services' protocols, as adapters over ordinary jobs. docs/protocols.md describes them."""

from fastapi import APIRouter

from pagemill_api.problems import problems
from pagemill_api.protocols import chat, files, ocr, open_webui

router = APIRouter(tags=["other protocols"], responses=problems(401, 404, 422, 503))
for _protocol in (ocr, files, chat, open_webui):
    router.include_router(_protocol.router)
