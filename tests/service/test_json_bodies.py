"""Large JSON bodies take bounded memory, and hold up nobody else."""

import asyncio
import base64
import json
import os
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.bodies import CHAT, JOB, MIB, NO_DOCUMENT, OCR, measure, peak_bytes
from pagemill_api.uploads.json_bodies import BODIES_ON_DISK, JsonBodies, ValueCounter
from pagemill_core.errors import Unavailable
from pagemill_core.storage.object_keys import source_key
from tests.support.numbered_pages import numbered_document

PAGE = numbered_document(1)


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_bodies_that_come_at_once_are_not_all_held_at_once_on_any_route(deploy):
    service = deploy(max_json_bytes=34 * MIB)
    service.start_api()
    service.wait_for_api()
    idle = peak_bytes(service.api.pid)
    document = base64.b64encode(NO_DOCUMENT.ljust(25 * MIB, b"\0"))
    batch = ("/v1/batches", b'{"prefix": "%b"}')

    for (path, shape), status in ((JOB, 415), (OCR, 415), (CHAT, 415), (batch, 422)):
        assert measure(service, path, shape % document, count=8, tenants=4) == {status}
        assert peak_bytes(service.api.pid) - idle < 7 * 34 * MIB, path


def test_stalled_large_bodies_hold_up_neither_small_ones_nor_another_tenants(service, tenant):
    document = PAGE + os.urandom(MIB)
    headers = {**tenant.headers, "Content-Type": "application/json", "Content-Length": 64 * MIB}

    with ExitStack() as stalled, service.new_tenant() as other:
        for _ in range(BODIES_ON_DISK + 2):
            connection = stalled.enter_context(closing(HTTPConnection("127.0.0.1", service.port)))
            connection.request("POST", "/v1/jobs", b'{"base64": "' + b"A" * 300_000, headers)
        small = tenant.convert(base64=base64.b64encode(PAGE).decode())
        large = other.convert(base64=base64.b64encode(document).decode())

    assert (small["status"], large["status"]) == ("succeeded", "succeeded")
    assert service.storage.get(source_key(large["id"], 0)) == document
    # Those that were abandoned have given their room back.
    assert tenant.convert(base64=base64.b64encode(document).decode())["status"] == "succeeded"


def bodies_kept_in(folder):
    settings = SimpleNamespace(max_json_bytes=MIB, upload_timeout_seconds=600, cache_dir=folder)
    return JsonBodies(settings)


def request_of(size):
    async def stream():
        yield b'{"a": "%b"}' % (b"x" * (size - 9))

    return SimpleNamespace(headers={"content-length": size}, stream=stream)


def test_a_tenant_takes_half_of_the_room_and_a_small_body_needs_none(tmp_path):
    async def scenario():
        bodies, entered, leave = bodies_kept_in(tmp_path), asyncio.Queue(), asyncio.Semaphore(0)

        async def hold(tenant_id, size=MIB):
            async with bodies.read(request_of(size), tenant_id) as body:
                entered.put_nowait(tenant_id)
                await leave.acquire()
                assert len(body["a"]) == size - 9

        async with asyncio.TaskGroup() as tasks:
            for _ in range(3):
                tasks.create_task(hold("busy"))
            assert await entered.get() == "busy"
            tasks.create_task(hold("second"))
            assert await entered.get() == "second"
            tasks.create_task(hold("third"))
            tasks.create_task(hold("small", 1000))
            assert await entered.get() == "small"
            assert list(tmp_path.iterdir()) == []
            for _ in range(6):
                leave.release()
        assert sorted(entered.get_nowait() for _ in range(3)) == ["busy", "busy", "third"]

    asyncio.run(scenario())


def test_a_disk_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()

    async def read():
        async with bodies_kept_in(tmp_path / "file").read(request_of(MIB), 1):
            pass

    with pytest.raises(Unavailable, match="PAGEMILL_CACHE_DIR"):
        asyncio.run(read())


@given(st.lists(st.text('\\",[{ a'), min_size=1), st.integers(1, 9))
def test_values_are_counted_whatever_their_strings_hold_and_wherever_the_body_is_cut(texts, step):
    body, counter = json.dumps(texts).encode(), ValueCounter()

    for start in range(0, len(body), step):
        counter.feed(body[start : start + step])

    assert (counter.count, counter.quotes) == (len(texts), 2 * len(texts))
