"""Which database owns the bucket after a dump, a snapshot, a restart, a failover or an upgrade.

The servers are real. The test takes each process's rounds itself, and so waits for no clock.
"""

import secrets
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import boto3
import pytest

from pagemill_cli.stack.seeding import take_bucket
from pagemill_core.disks import Disks
from pagemill_core.ledger import migration
from pagemill_core.ledger.fleet import deployment
from pagemill_core.ledger.fleet.ownership import read_facts, timeline
from pagemill_core.ledger.orphans import orphan_cutoff
from pagemill_core.ledger.tenants import files
from pagemill_core.ledger.tenants.accounts import ensure_tenant
from pagemill_core.ownership import succession
from pagemill_core.ownership.guard import StorageGuard
from pagemill_core.ownership.keeper import SILENT_ROUNDS, Ownership
from pagemill_core.ownership.owner_record import OWNER_KEY, read_record, write_record
from pagemill_core.postgres.database import Database
from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.connection import S3Connection
from pagemill_core.storage.errors import NotOwner
from pagemill_core.storage.object_keys import source_key
from pagemill_core.storage.sources import StoredSource
from pagemill_core.storage.upload import PART_BYTES, Upload
from tests.support.deployment import create_database
from tests.support.postgres_copies import base_backup, postgres_in, restored_dump, start_from
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

TOMORROW = datetime.now(UTC) + timedelta(days=1)


class Process:
    def __init__(self, url, database, bucket):
        self.url, self.database, self.bucket = url, database, bucket
        self.ownership = Ownership(database, bucket, url)
        self.storage = bucket.guarded_by(
            StorageGuard(database, self.ownership, Disks([], None), None)
        )

    def round(self):
        # As if a second had passed, and no other process had confirmed the ownership in it.
        facts = read_facts(self.database)
        self.ownership.take_round(replace(facts, now=TOMORROW))
        return self.ownership.standing

    def store_file(self, lifetime=timedelta(days=1)):
        file_id = f"file_{secrets.token_hex(12)}"
        source = StoredSource(files.file_key(file_id), "digest", 1, "application/pdf")
        self.storage.put(source.key, b"a", "text/plain")
        tenant = ensure_tenant(self.database, "acme")
        details = {"filename": "a", "purpose": "ocr", "lifetime": lifetime, "deadline": TOMORROW}
        files.record_file(self.database, tenant, file_id, source, **details)
        return file_id


def standings_in_the_end(*processes):
    for _ in range(SILENT_ROUNDS + 2):
        standings = [process.round() for process in processes]
    return standings


@pytest.fixture(scope="module")
def s3(servers):
    session = boto3.Session(servers.s3.access_key, servers.s3.secret_key, region_name="us-east-1")
    return S3Connection(servers.s3.url, session)


@pytest.fixture
def start(s3):
    with ExitStack() as stack:

        def start(url, bucket="pagemill"):
            database = stack.enter_context(closing(Database(url)))
            migration.migrate(database)
            root = f"pagemill/{deployment.deployment_id(database)}/"
            process = Process(url, database, Storage(s3, bucket, root))
            process.round()
            return process

        yield start


@pytest.fixture
def original(servers, start):
    return start(create_database(servers))


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    path = tmp_path_factory.mktemp("template")
    with postgres_in(path / "server") as postgres:
        postgres.start()
        with closing(Database(postgres.url)) as database:
            migration.migrate(database)
        return base_backup(postgres, path / "backup")


@pytest.fixture
def primary(template, tmp_path):
    with postgres_in(tmp_path / "primary") as postgres:
        start_from(template, postgres)
        with closing(Database(postgres.url)) as database:
            database.rows("UPDATE deployment SET id = :id", id=secrets.token_hex(6))
        yield postgres


@pytest.fixture
def second(tmp_path):
    with postgres_in(tmp_path / "second") as postgres:
        yield postgres


def test_a_dump_changes_nothing_in_the_bucket_until_it_is_adopted(servers, original, start):
    key = files.file_key(original.store_file())
    upload = Upload(original.storage, "jobs/a/source-0/document", "text/plain")
    upload.write(bytes(PART_BYTES))
    copy = start(restored_dump(original.url, servers))

    # Its original is silent, and it has missed nothing.
    assert standings_in_the_end(copy) == ["copy"]
    for change in (
        lambda: copy.storage.delete([key]),
        lambda: copy.storage.delete_folder("files/"),
        lambda: copy.storage.abort_uploads(begun_before=TOMORROW),
        lambda: copy.storage.put(key, b"other", "text/plain"),
        lambda: Upload(copy.storage, key, "text/plain").write(bytes(PART_BYTES)),
        lambda: copy.storage.in_bucket("pagemill").put("outputs/a.md", b"", "text/plain"),
        copy.storage.admit,
    ):
        with pytest.raises(NotOwner):
            change()
    assert copy.storage.get(key) == b"a"
    upload.finish()

    copy.ownership.adopt()

    with pytest.raises(NotOwner):
        original.storage.delete([key])
    assert standings_in_the_end(original) == ["copy"]
    copy.storage.delete([key])
    assert copy.storage.notes(key) is None


def test_a_late_write_of_the_old_owner_does_not_undo_an_adoption(servers, original, start):
    late = read_record(original.bucket)
    copy = start(restored_dump(original.url, servers))
    copy.ownership.adopt()

    write_record(original.bucket, late)

    assert standings_in_the_end(copy, original) == ["owner", "copy"]


def test_an_adoption_spares_what_has_expired_but_not_what_was_deleted(servers, original, start):
    expired = original.store_file(lifetime=timedelta(microseconds=1))
    files.expire_file(original.database, deleted := original.store_file())
    copy = start(restored_dump(original.url, servers))

    copy.ownership.adopt()

    assert files.expired_files(original.database) == [expired, deleted]
    assert files.expired_files(copy.database) == [deleted]
    assert orphan_cutoff(copy.database, grace_seconds=3600) is None
    assert orphan_cutoff(original.database, grace_seconds=3600)


def test_an_idle_owner_leaves_its_record_alone_and_replaces_one_that_is_lost(original):
    record = read_record(original.bucket)
    assert standings_in_the_end(original) == ["owner"]
    assert read_record(original.bucket) == record

    original.bucket.delete([OWNER_KEY])

    assert original.round() == "owner"
    assert read_record(original.bucket).instance == record.instance


def test_a_restart_needs_no_step(primary, start):
    running = start(primary.url)
    primary.kill()
    primary.start()
    assert running.round() == "owner"

    primary.stop()
    primary.start()
    restarted = start(primary.url)
    key = files.file_key(restarted.store_file())
    with pytest.raises(NotOwner):
        restarted.storage.delete([key])
    assert standings_in_the_end(restarted) == ["owner"]
    restarted.storage.delete([key])


def test_after_a_long_stop_what_has_expired_is_spared_only_once(primary, start, monkeypatch):
    monkeypatch.setattr("pagemill_core.ledger.fleet.ownership._LONG_STOP", timedelta(0))
    monkeypatch.setattr(
        "pagemill_core.ledger.fleet.ownership.RESTORE_GRACE", timedelta(microseconds=1)
    )
    process = start(primary.url)
    process.store_file(lifetime=timedelta(microseconds=1))
    expiries = []
    for _ in range(3):
        expiries.append(process.database.one("SELECT expires_at FROM files").expires_at)
        primary.stop()
        primary.start()
        assert process.round() == "owner"

    assert expiries[0] < expiries[1] == expiries[2]


def test_a_snapshot_elsewhere_is_a_copy_though_the_original_is_silent(
    primary, second, start, tmp_path
):
    original = start(primary.url)
    start_from(base_backup(primary, tmp_path / "snapshot"), second)

    assert standings_in_the_end(start(second.url)) == ["copy"]
    assert original.round() == "owner"


@pytest.mark.parametrize("promoted", [False, True])
def test_a_fresh_clone_under_the_same_name_loses_to_an_original_that_runs(
    primary, second, start, tmp_path, promoted
):
    original = start(primary.url)
    start_from(base_backup(primary, tmp_path / "snapshot"), second, promoted=promoted)
    with closing(Database(second.url)) as database:
        # As in another namespace, where the same host name leads to the clone.
        clone = Process(primary.url, database, original.bucket)
        assert clone.round() == ("promoted" if promoted else "restarted")

        assert standings_in_the_end(original, clone) == ["owner", "copy"]
        primary.kill()
        assert standings_in_the_end(Process(primary.url, database, original.bucket)) == ["copy"]


def test_a_snapshot_put_back_in_place_is_a_copy_if_it_lacks_a_file(primary, start, tmp_path):
    original = start(primary.url)
    snapshot = base_backup(primary, tmp_path / "snapshot")
    original.store_file()
    original.round()
    primary.kill()

    start_from(snapshot, primary)

    assert standings_in_the_end(start(primary.url)) == ["copy"]


@pytest.mark.parametrize(("allowed_lag", "standing"), [(600, "owner"), (0, "copy")])
def test_a_failover_needs_no_step_unless_the_standby_was_far_behind(
    primary, second, start, tmp_path, monkeypatch, allowed_lag, standing
):
    monkeypatch.setattr(succession, "LONGEST_REPLICATION_LAG", timedelta(seconds=allowed_lag))
    original = start(primary.url)
    replicated = base_backup(primary, tmp_path / "standby")
    original.store_file()
    original.round()
    primary.kill()

    start_from(replicated, second, promoted=True)

    assert standings_in_the_end(start(second.url)) == [standing]
    primary.start()
    assert standings_in_the_end(original) == [{"owner": "copy", "copy": "owner"}[standing]]


def test_a_process_that_lives_through_a_failover_keeps_the_bucket_at_once(
    primary, second, start, tmp_path
):
    standby = urlsplit(second.url)
    process = start(primary.url.removesuffix("/pagemill") + f",127.0.0.1:{standby.port}/pagemill")
    replicated = base_backup(primary, tmp_path / "standby")
    key = files.file_key(process.store_file())
    process.round()
    primary.kill()

    start_from(replicated, second, promoted=True)

    process.storage.delete([key])
    assert process.bucket.notes(key) is None


def test_the_local_stack_owns_its_bucket_at_once_and_notices_a_restored_directory(
    primary, start, tmp_path
):
    process = start(primary.url)
    take_bucket(primary.directory, process.database)
    expired = process.store_file(lifetime=timedelta(microseconds=1))
    backup = base_backup(primary, tmp_path / "backup")

    primary.stop()
    primary.start()
    take_bucket(primary.directory, process.database)
    assert start(primary.url).ownership.is_owner
    assert files.expired_files(process.database) == [expired]

    primary.kill()
    start_from(backup, primary)
    take_bucket(primary.directory, process.database)
    assert start(primary.url).ownership.is_owner
    assert files.expired_files(process.database) == []


def test_a_role_without_any_privileged_function_owns_its_bucket(servers, start):
    url, role = create_database(servers), f"role_{secrets.token_hex(4)}"
    with closing(Database(url)) as database:
        database.rows(f"CREATE ROLE {role} LOGIN PASSWORD 'secret'")
        database.rows(f"GRANT ALL ON SCHEMA public TO {role}")
        database.rows("REVOKE EXECUTE ON FUNCTION pg_current_wal_lsn FROM PUBLIC")

    process = start(f"postgresql://{role}:secret@{url.partition('@')[2]}")

    assert timeline(process.database) is None
    assert process.round() == "owner"


@pytest.fixture
def released(servers, s3):
    """A database at the last schema without ownership, in service on a bucket with one job."""
    url = create_database(servers)
    with closing(Database(url)) as database:
        migration.migrate(database, "0002")
        bucket = Storage(s3, "pagemill", f"pagemill/{deployment.deployment_id(database)}/")
        bucket.put(source_key("job_old", 0), b"a", "text/plain")
        last_sweep = database.one("UPDATE deployment SET swept_at = now() RETURNING *").swept_at
    return url, bucket, last_sweep


def write_after(moment, bucket, key):
    def is_later():
        bucket.put(key, b"a", "text/plain")
        return bucket.list(key)[0][1] > moment

    wait_until(is_later)


def test_an_upgrade_needs_no_step_and_a_trial_of_it_on_a_dump_owns_nothing(
    servers, released, start
):
    url, *_ = released
    trial = start(restored_dump(url, servers))
    assert standings_in_the_end(trial) == ["copy"]

    assert standings_in_the_end(start(url), trial) == ["owner", "copy"]


def test_an_old_snapshot_is_known_by_the_newer_jobs_in_the_bucket(released, start):
    url, bucket, last_sweep = released
    write_after(last_sweep, bucket, source_key("job_new", 0))

    assert standings_in_the_end(start(url)) == ["copy"]


def test_a_dump_owns_a_bucket_that_was_restored_with_it(servers, s3, released, start):
    url, bucket, last_sweep = released
    servers.create_bucket("restored")
    write_after(last_sweep, Storage(s3, "restored", bucket.root), source_key("job_old", 0))

    assert start(restored_dump(url, servers), "restored").ownership.is_owner
