"""A job's server-sent events, across broken connections."""

import json
from collections.abc import AsyncIterator

import httpx2

from pagemill.resources import Event, Job
from pagemill.transport import Transport, not_pagemill

RECONNECT_SECONDS = 0.5


async def follow(transport: Transport, job_path: str, after: int) -> AsyncIterator[Event]:
    async def connect() -> httpx2.Response:
        headers = {"Last-Event-ID": str(after)}
        return await transport.send("GET", f"{job_path}/events", headers=headers, stream=True)

    # A service that shuts down also ends its streams in good order. So the end is certain only
    # when a stream on a job that was final beforehand has nothing to add.
    while True:
        was_final, seen = (await transport.fetch(Job, "GET", job_path)).is_final, after
        reply = await transport.persist(connect)
        try:
            async for sent in transport.connections.events(reply):
                if sent.data and sent.id:
                    after = int(sent.id)
                    yield Event.model_validate(json.loads(sent.data) | {"id": after})
            if was_final and after == seen:
                return
        except (httpx2.SSEError, ValueError, TypeError):
            raise not_pagemill(reply, "not a stream of events") from None
        except httpx2.RequestError:
            pass
        finally:
            await transport.connections.release(reply)
        if after == seen:
            await transport.connections.sleep(RECONNECT_SECONDS)
