"""A real primary and standby change places under a running service."""

import json
from contextlib import closing, suppress

import pytest

from bench.speed.relay import Relay
from pagemill_core.postgres.database import Database, DatabaseUnavailable
from tests.support.numbered_pages import expected_markdown, numbered_document
from tests.support.standby import (
    demote,
    frozen,
    port_of,
    primary_and_standby,
    promote,
    wait_for_standby,
)
from tests.support.tenant import problem
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def nodes(tmp_path):
    with primary_and_standby(tmp_path / "nodes") as nodes:
        yield nodes


def url_of_both(first, second):
    return first.url.replace(f":{port_of(first)}", f":{port_of(first)},127.0.0.1:{port_of(second)}")


def can_write(database):
    with suppress(DatabaseUnavailable):
        return database.one("SELECT lo_create(0)")


def test_the_service_follows_an_address_that_moves_and_is_not_ready_meanwhile(nodes, deploy, model):
    primary, standby = nodes
    with Relay(primary.url, {}) as address:
        site = deploy(database_url=address.url).start(model)
        tenant = site.new_tenant()
        before = tenant.convert(numbered_document(1))["id"]
        assert site.objects(before)

        demote(primary)
        assert problem(tenant.get("/readyz")) == (503, "unavailable")
        assert problem(tenant.upload(numbered_document(1))) == (503, "unavailable")
        findings = json.loads(site.run("doctor", "--json").stdout)
        assert any("at the primary" in str(finding["remedy"]) for finding in findings)
        wait_for_standby(primary, standby)
        promote(standby)
        address.target = ("127.0.0.1", port_of(standby))

        assert tenant.get("/readyz").ok
        after = tenant.convert(numbered_document(2))["id"]
        assert tenant.markdown(before) == expected_markdown([1])
        assert tenant.markdown(after) == expected_markdown([1, 2])
        assert tenant.delete(f"/v1/jobs/{before}").ok
        wait_until(lambda: not site.objects(before), what="the deleted job's objects to go")
        assert all(process.is_running for process in site.processes)


def test_a_list_of_hosts_leads_to_the_one_that_takes_writes(nodes):
    primary, standby = nodes
    with closing(Database(url_of_both(standby, primary))) as database:
        with database.session(), database.session(), database.session():
            pass
        assert can_write(database)

        demote(primary)
        promote(standby)

        # One refusal is enough to replace the whole pool.
        can_write(database)
        with database.session() as a, database.session() as b, database.session() as c:
            assert all(map(can_write, (a, b, c)))


def test_a_process_that_only_reads_moves_too_and_loses_no_request(nodes):
    primary, standby = nodes
    with closing(Database(url_of_both(primary, standby))) as database:
        assert can_write(database)

        promote(standby)
        demote(primary)

        wait_until(lambda: database.one("SELECT inet_server_port()") == (port_of(standby),))


def test_a_frozen_primary_is_left_for_the_promoted_standby(nodes):
    primary, standby = nodes
    with closing(Database(url_of_both(primary, standby))) as database:
        assert can_write(database)

        with frozen(primary.pid):
            promote(standby)

            wait_until(lambda: can_write(database))
            assert database.one("SELECT inet_server_port()") == (port_of(standby),)
