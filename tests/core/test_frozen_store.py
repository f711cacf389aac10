"""A store that takes connections and answers nothing."""

import threading
from concurrent.futures import ThreadPoolExecutor, as_completed

import boto3
import pytest

from pagemill_core.storage import connection
from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.errors import StorageUnavailable
from tests.support.s3_front import S3Front
from tests.support.waiting import wait_until

CALLS = {
    "get": lambda storage: storage.get("a"),
    "open": lambda storage: storage.open("a"),
    "notes": lambda storage: storage.notes("a"),
    "list": lambda storage: storage.list(""),
    "put": lambda storage: storage.put("a", b"a", "text/plain"),
    "delete": lambda storage: storage.delete(["a", "b"]),
}


@pytest.fixture
def front(servers):
    with S3Front(servers.s3.url) as front:
        front.thaw = threading.Event()
        front.answer = lambda _: front.thaw.wait() and None
        yield front
        front.thaw.set()


@pytest.fixture
def other_seconds():
    return 0.05


@pytest.fixture
def storage(servers, front, monkeypatch, other_seconds):
    monkeypatch.setattr(connection, "READ_SECONDS", 0.05)
    monkeypatch.setattr(connection, "OTHER_SECONDS", other_seconds)
    session = boto3.Session(servers.s3.access_key, servers.s3.secret_key, region_name="us-east-1")
    return Storage(connection.S3Connection(front.url, session), "pagemill", "pagemill/frozen/")


@pytest.mark.parametrize("call", CALLS)
def test_a_call_that_times_out_is_not_repeated(storage, front, call):
    with pytest.raises(StorageUnavailable):
        CALLS[call](storage)
    assert len(wait_until(lambda: front.calls)) == 1


@pytest.mark.parametrize("other_seconds", [120])
def test_after_a_time_out_one_call_waits_for_the_store_and_the_others_do_not(storage, front):
    with pytest.raises(StorageUnavailable):
        storage.get("a")

    with ThreadPoolExecutor(10) as threads:
        calls = as_completed([threads.submit(CALLS["put"], storage) for _ in range(10)])
        refused = [next(calls).exception() for _ in range(9)]
        front.thaw.set()
        assert next(calls).exception() is None
        assert all(isinstance(error, StorageUnavailable) for error in refused)
        assert len(list(threads.map(lambda _: storage.check(), range(10)))) == 10
