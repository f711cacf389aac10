"""A node's copies of documents. Each SourceCache stands for one of the node's processes."""

import fcntl
import hashlib
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pagemill_core.storage.sources import StoredSource
from pagemill_worker.runtime.source_cache import SourceCache


class CountedStorage:
    def __init__(self, storage):
        self._storage, self.downloads = storage, []

    def add(self, size):
        data = os.urandom(size)
        digest = hashlib.sha256(data).hexdigest()
        self._storage.put(f"sources/{digest}", data, "application/pdf")
        return StoredSource(f"sources/{digest}", digest, size, "application/pdf")

    def get(self, key):
        self.downloads.append(key)
        return self._storage.get(key)

    def open(self, key):
        self.downloads.append(key)
        return self._storage.open(key)


@pytest.fixture
def storage(service):
    return CountedStorage(service.storage)


def is_whole(cache, source):
    with cache.holding(source) as path:
        return hashlib.sha256(path.read_bytes()).hexdigest() == source.digest


@pytest.mark.parametrize("size", [1000, 3_000_000])
def test_a_node_downloads_a_document_once(storage, tmp_path, monkeypatch, size):
    # A download that stalls for seconds is rightly made twice.
    monkeypatch.setattr("pagemill_worker.runtime.source_cache._SLOWEST_BYTES_PER_SECOND", 10)
    source = storage.add(size)
    caches = [SourceCache(storage, tmp_path, 10**9) for _ in range(4)]

    with ThreadPoolExecutor(16) as pool:
        assert all(pool.map(lambda cache: is_whole(cache, source), caches * 4))

    assert storage.downloads == [source.key]


def test_a_process_that_froze_in_its_download_is_not_waited_for_for_ever(storage, tmp_path):
    source = storage.add(1000)
    (tmp_path / "source-locks").mkdir()

    with (tmp_path / "source-locks" / source.digest[:2]).open("wb") as frozen:
        fcntl.flock(frozen, fcntl.LOCK_EX)
        assert is_whole(SourceCache(storage, tmp_path, 10**9), source)


def test_room_is_made_by_evicting_what_is_not_in_use(storage, tmp_path):
    in_use, idle, new = (storage.add(1000) for _ in range(3))
    one, other = (SourceCache(storage, tmp_path, 2500) for _ in range(2))

    with one.holding(in_use):
        assert is_whole(one, idle)
        assert is_whole(other, new)

    assert {path.name for path in (tmp_path / "sources").iterdir()} == {in_use.digest, new.digest}


def test_a_copy_that_was_cut_short_is_downloaded_again(storage, tmp_path):
    source, cache = storage.add(1000), SourceCache(storage, tmp_path, 10**9)
    assert is_whole(cache, source)

    os.truncate(tmp_path / "sources" / source.digest, 10)

    assert is_whole(cache, source)


def test_a_sweep_leaves_only_what_is_in_use_or_large_and_still_has_a_job(storage, tmp_path):
    cache, folder = SourceCache(storage, tmp_path, 10**9), tmp_path / "sources"
    in_use, small, wanted, deleted = (storage.add(size) for size in (10, 10, 2_000_001, 2_000_001))
    assert all(is_whole(cache, source) for source in (small, wanted, deleted))
    (folder / "of-a-killed-process.part").write_bytes(bytes(2_000_001))

    with cache.holding(in_use):
        for path in folder.iterdir():
            os.utime(path, (time.time() - 10,) * 2)
        SourceCache(storage, tmp_path, 10**9).sweep(lambda digests: {wanted.digest})

    assert {path.name for path in folder.iterdir()} == {in_use.digest, wanted.digest}


def test_a_copy_stays_while_its_job_has_pages_left(storage, tmp_path):
    cache, folder = SourceCache(storage, tmp_path, 10**9), tmp_path / "sources"
    sources = {job_row: storage.add(10) for job_row in (1, 2)}
    for job_row, source in sources.items():
        with cache.holding(source, job_row):
            pass
    for path in folder.iterdir():
        os.utime(path, (time.time() - 10,) * 2)

    cache.keep_awaited(lambda job_rows: {2})
    SourceCache(storage, tmp_path, 10**9).sweep(lambda digests: set())

    assert [path.name for path in folder.iterdir()] == [sources[2].digest]
