"""A restored copy of the database, started on the bucket of a service that still runs."""

import json

import pytest

from tests.support.numbered_pages import expected_markdown, numbered_document
from tests.support.postgres_copies import restored_dump
from tests.support.tenant import Tenant, problem
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


def failed_checks(site):
    findings = json.loads(site.run("doctor", "--json").stdout)
    return {each["check"]: each["remedy"] for each in findings if each["status"] == "failed"}


@pytest.mark.timeout(400)
def test_a_copy_harms_nothing_until_it_is_adopted(servers, deploy, model, peer):
    live = deploy().start(model)
    tenant = live.new_tenant()
    deleted, expired = (tenant.convert(numbered_document(2))["id"] for _ in range(2))
    cancelled = tenant.submit(numbered_document(2), model="olmocr-2", webhook_url=peer.url)
    url = restored_dump(live.env["PAGEMILL_DATABASE_URL"], servers)
    newer = tenant.convert(numbered_document(2))["id"]

    copy = deploy(database_url=url, orphan_grace_seconds=0.5)
    copy.directory /= "copy"
    copy.database.rows("UPDATE deployment SET orphan_sweep_due_at = now()")
    copy.database.rows("UPDATE jobs SET expires_at = now() WHERE public_id = :id", id=expired)
    copy.start()
    visitor = Tenant(copy.url, tenant.name, tenant.key)
    assert visitor.markdown(deleted) == expected_markdown([1, 2])
    assert visitor.delete(f"/v1/jobs/{deleted}").ok
    assert tenant.markdown(deleted) == expected_markdown([1, 2])
    assert visitor.post(f"/v1/jobs/{cancelled}/cancel").ok
    assert problem(visitor.upload(numbered_document(1))) == (503, "unavailable")
    wait_until(lambda: "coordinator started" in copy.coordinator.log)

    assert "pagemill adopt" in copy.coordinator.log
    assert "pagemill adopt" in failed_checks(copy)["ownership"]
    assert "ownership" not in failed_checks(live)
    for job in (deleted, expired, newer):
        assert tenant.markdown(job) == expected_markdown([1, 2])
    assert not peer.calls

    adoption = copy.run("adopt")

    assert adoption.returncode == 0, adoption.stderr
    wait_until(lambda: not copy.objects(deleted) and not copy.objects(newer))
    peer.wait_for_calls(1)
    assert tenant.delete(f"/v1/jobs/{expired}").ok
    assert visitor.markdown(expired) == expected_markdown([1, 2])
    wait_until(lambda: "read-only to this database" in live.api.log)
    assert problem(tenant.upload(numbered_document(1))) == (503, "unavailable")
