"""Other services' protocols, as adapters over ordinary jobs. docs/protocols.md describes them."""

from fastapi import APIRouter

from pagemill_api.problems import problems
from pagemill_api.protocols import open_webui
from pagemill_api.protocols.files import routes as files
from pagemill_api.protocols.mistral import ocr
from pagemill_api.protocols.openai import chat

router = APIRouter(tags=["other protocols"], responses=problems(401, 403, 404, 422, 503))
for _protocol in (ocr, files, chat, open_webui):
    router.include_router(_protocol.router)
