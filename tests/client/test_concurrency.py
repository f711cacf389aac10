"""AsyncClient among other tasks, and Client among event loops, threads, forks and signals."""

import asyncio
import inspect
import io
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import pagemill
from pagemill.batches import AsyncBatches, Batches
from tests.support.numbered_pages import expected_markdown, numbered_document
from tests.support.waiting import wait_until
from tests.support.web_peer import hang

UNSERVED = "olmocr-2"


@pytest.mark.parametrize(
    ("blocking", "original"), [(pagemill.Client, pagemill.AsyncClient), (Batches, AsyncBatches)]
)
def test_both_clients_have_the_same_methods(blocking, original):
    def methods(kind):
        public = (name for name in vars(kind) if not name.startswith("_"))
        return {name: inspect.signature(getattr(kind, name)).parameters for name in public}

    assert methods(blocking) == methods(original)


@pytest.mark.parametrize("name", ["convert", "iter_pages"])
def test_a_blocking_method_does_not_unwrap_to_an_async_one(name):
    """From Python 3.12 on, `Mock(spec=Client)` would give it a mock that must be awaited."""
    method = inspect.unwrap(getattr(pagemill.Client, name))

    assert not inspect.iscoroutinefunction(method)
    assert not inspect.isasyncgenfunction(method)
    assert method.__doc__ == getattr(pagemill.AsyncClient, name).__doc__


def test_an_iterator_refuses_wrong_arguments_when_it_is_called(connect, peer):
    client = connect(peer.url, "key")

    with pytest.raises(TypeError, match="state"):
        client.jobs(state="failed")
    with pytest.raises(pagemill.Error, match="not an id"):
        client.events("")


def test_event_loops_in_several_threads_keep_their_own_connections(peer):
    connections = pagemill.AsyncClient(peer.url, "key")._transport.connections

    async def pool():
        return connections.pool

    async def main():
        own = await pool()
        await asyncio.to_thread(asyncio.run, pool())
        assert await pool() is own

    asyncio.run(main())
    asyncio.run(pool())
    assert len(connections._pools) == 1


def test_waiting_calls_take_no_thread_each_and_can_be_cancelled(peer):
    peer.routes["/v1/jobs/job_1"] = hang
    peer.routes["/v1/webhook-secret"] = b'{"secret": "still answered"}'

    async def main():
        async with pagemill.AsyncClient(peer.url, "key") as client:
            waits = [asyncio.create_task(client.wait("job_1")) for _ in range(120)]
            await asyncio.to_thread(peer.wait_for_calls, 120)
            assert await client.webhook_secret() == "still answered"
            own = [t for t in threading.enumerate() if t not in before and "request" not in t.name]
            assert len(own) <= 2
            for wait in waits:
                wait.cancel()
            await asyncio.wait(waits)
            assert all(wait.cancelled() for wait in waits)
            assert await client.webhook_secret() == "still answered"

    before = threading.enumerate()
    asyncio.run(main())


@pytest.mark.parametrize("is_seekable", [True, False])
def test_a_stalled_file_holds_up_neither_the_loop_nor_a_cancellation(peer, is_seekable):
    reading, release = threading.Event(), threading.Event()

    class Stalled(io.BytesIO):
        def seekable(self):
            return is_seekable

        def read(self, size=-1):
            reading.set()
            release.wait()
            return super().read(size)

    async def main():
        async with pagemill.AsyncClient(peer.url, "key") as client:
            upload = asyncio.create_task(client.submit(Stalled(b"%PDF-")))
            await asyncio.to_thread(reading.wait)
            upload.cancel()
            await asyncio.wait([upload])
            release.set()
        assert upload.cancelled()

    asyncio.run(main())


def test_an_async_client_outlives_its_loop_and_awaits_an_async_callback(client):
    shared, seen = pagemill.AsyncClient(), []

    async def note(job):
        await asyncio.sleep(0)
        seen.append(job.status)

    job = asyncio.run(shared.submit(numbered_document(1)))
    asyncio.run(shared.wait(job, on_progress=note))

    assert seen[-1] == "succeeded"
    with pytest.raises(TypeError, match="AsyncClient"):
        client.wait(job, on_progress=note)


def test_the_blocking_client_works_inside_an_event_loop_and_after_it(client):
    async def notebook():
        document = client.convert(numbered_document(2))
        pages = client.iter_pages(document.job)
        return document, next(pages), pages

    document, first, rest = asyncio.run(notebook())

    assert document.markdown == expected_markdown([1, 2])
    assert {page.number for page in (first, *rest)} == {1, 2}


def test_threads_share_a_client_and_a_pickled_one_works(client):
    ids = [client.submit(numbered_document(1), model=UNSERVED).id for _ in range(2)] * 16

    with ThreadPoolExecutor(16) as threads:
        assert [job.id for job in threads.map(client.job, ids)] == ids
    assert pickle.loads(pickle.dumps(client.job))(ids[0]).id == ids[0]


def test_a_forked_process_gets_connections_of_its_own(client):
    program = """
import os, psutil, pagemill
def ports():
    client.models()
    return {each.laddr.port for each in psutil.Process().net_connections()}
client = pagemill.Client()
parents = ports()
if not os.fork():
    os._exit(0 if ports() - parents else 1)
assert os.wait()[1] == 0
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_ctrl_c_ends_a_wait_and_leaves_the_client_usable(peer):
    peer.routes["/v1/jobs/job_1"] = hang
    peer.routes["/v1/webhook-secret"] = b'{"secret": "still answered"}'
    program = """
import signal, sys, pagemill
signal.signal(signal.SIGINT, signal.default_int_handler)
client = pagemill.Client(sys.argv[1], "key")
try:
    client.wait("job_1")
except KeyboardInterrupt:
    print(client.webhook_secret())
"""
    with subprocess.Popen([sys.executable, "-c", program, peer.url], stdout=subprocess.PIPE) as ran:
        wait_until(lambda: peer.calls)
        os.kill(ran.pid, signal.SIGINT)

        assert ran.stdout.read() == b"still answered\n"


def test_leaving_a_stream_of_events_early_closes_it(client):
    job = client.submit(numbered_document(1), model=UNSERVED)
    connections = client._async._transport.connections.pool._transport._pool.connections

    assert next(client.events(job)).id

    assert connections
    assert all(each.is_idle() or each.is_closed() for each in connections)
