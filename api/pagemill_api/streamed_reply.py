"""A reply that is sent while it is still being read from storage."""

import structlog
from fastapi.responses import StreamingResponse
from starlette.types import Send

from pagemill_core.errors import RequestError
from pagemill_core.storage.errors import ObjectMissing

log = structlog.get_logger()


class StreamedReply(StreamingResponse):
    """If its source gives out, the connection is broken: a part must never pass for the whole."""

    async def stream_response(self, send: Send) -> None:
        try:
            await super().stream_response(send)
        except (RequestError, ObjectMissing) as error:
            log.warning("reply broken off", reason=repr(error))
