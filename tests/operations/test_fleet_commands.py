import json
import threading
from dataclasses import replace

import pytest

from pagemill.discovery import Address, Notice
from pagemill_cli.stack.environment import as_env_file
from pagemill_cli.stack.service import posted
from pagemill_core.errors import NotFound, SetupError
from pagemill_core.ledger.fleet import registry
from tests.support.deployment import Deployment
from tests.support.waiting import wait_until

FIRST = registry.WorkerReport("wkr_1", "gpu-a", "lightonocr-2", "gpu-a:8000", "ready", 16, 9, 2.5)
REPORTS = (
    FIRST,
    replace(FIRST, id="wkr_2", model="olmocr-2"),
    replace(FIRST, id="wkr_3", name="gpu-b"),
)


@pytest.fixture(scope="module")
def ledger(servers, tmp_path_factory):
    with Deployment(servers, tmp_path_factory.mktemp("fleet")) as deployment:
        yield deployment


@pytest.fixture
def site(ledger):
    """Three workers that stay live without a heartbeat."""
    ledger.database.rows("DELETE FROM workers")
    for report in REPORTS:
        registry.report_worker(ledger.database, report)
    ledger.database.rows("UPDATE workers SET last_seen_at = now() + interval '1 hour'")
    return ledger


def told_to_drain(site):
    return {row.id for row in site.database.rows("SELECT id FROM workers WHERE drain_requested")}


def test_workers_shows_who_serves_what(site, pagemill):
    header, first, *others = pagemill(site.env, "workers").stdout.splitlines()
    assert "IN FLIGHT  PAGES PER SECOND" in header
    assert first.split()[:7] == ["wkr_1", "gpu-a", "lightonocr-2", "ready", "16", "9", "2.5"]
    assert len(others) == 2

    (only,) = json.loads(pagemill(site.env, "workers", "--model", "olmocr-2", "--json").stdout)
    assert (only["id"], only["last_seen_at"][-1]) == ("wkr_2", "Z")


@pytest.mark.parametrize(
    ("arguments", "drained"),
    [
        (["wkr_1", "wkr_3"], {"wkr_1", "wkr_3"}),
        (["gpu-a"], {"wkr_1", "wkr_2"}),
        (["--model", "lightonocr-2"], {"wkr_1", "wkr_3"}),
        (["gpu-a", "--model", "olmocr-2"], {"wkr_2"}),
        (["--all"], {"wkr_1", "wkr_2", "wkr_3"}),
    ],
)
def test_drain_chooses_by_id_name_or_model(site, pagemill, arguments, drained):
    assert pagemill(site.env, "drain", *arguments).exit_code == 0
    assert told_to_drain(site) == drained


def test_a_mistaken_drain_drains_nobody(site, pagemill):
    assert pagemill(site.env, "drain").exit_code == 2
    assert pagemill(site.env, "drain", "wkr_1", "--all").exit_code == 2
    with pytest.raises(NotFound, match="no worker gpu-c"):
        pagemill(site.env, "drain", "gpu-a", "gpu-c")
    with pytest.raises(NotFound, match="no worker of the model cpu"):
        pagemill(site.env, "drain", "--model", "cpu")
    assert not told_to_drain(site)


def test_drain_waits_until_the_live_workers_have_gone(site, pagemill):
    site.database.rows("UPDATE workers SET last_seen_at = '2000-01-01' WHERE id = 'wkr_2'")

    def leave():
        wait_until(lambda: told_to_drain(site))
        registry.remove_worker(site.database, "wkr_1")

    threading.Thread(target=leave).start()
    assert pagemill(site.env, "drain", "gpu-a", "--wait").exit_code == 0
    assert {worker.id for worker in registry.list_workers(site.database)} == {"wkr_2", "wkr_3"}


def test_a_wait_that_runs_out_names_who_is_left(site, pagemill):
    result = pagemill(site.env, "drain", "gpu-b", "--wait", "--timeout", "0")
    assert result.exit_code == 1
    assert "Still there after 0 s: wkr_3" in result.stderr


def test_commands_find_a_running_local_stack_but_not_a_stopped_one(site, pagemill, tmp_path):
    (tmp_path / "run").mkdir()
    settings = {"PAGEMILL_DATABASE_URL": site.env["PAGEMILL_DATABASE_URL"], "X": "it's\nodd=yes"}
    (tmp_path / "env").write_text(as_env_file(settings))
    # The user's PGSSLMODE is meant for other servers.
    user = {"PAGEMILL_DATA_DIR": str(tmp_path), "PGSSLMODE": "require"}

    with posted(tmp_path, Notice(Address(site.url, "key"), temporary_for=None)):
        assert "wkr_1" in pagemill(user, "workers").stdout
        with pytest.raises(SetupError, match="PAGEMILL_DATABASE_URL: must be a URL"):
            pagemill(user | {"PAGEMILL_DATABASE_URL": "another"}, "workers")
    with pytest.raises(SetupError, match="no `pagemill up` runs"):
        pagemill(user, "workers")
