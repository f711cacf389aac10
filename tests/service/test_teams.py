"""Tenants' own limits, their usage, estimates, and finding and replaying their jobs."""

import csv
import threading
from datetime import UTC, datetime, timedelta

import pytest

from pagemill_core.ledger.tenants import accounts
from tests.support.documents import PROSE, text_pdf
from tests.support.model_server import Hold
from tests.support.numbered_pages import number_of, numbered_document, read_number
from tests.support.tenant import problem
from tests.support.waiting import wait_until


@pytest.fixture
def operator(service, command, monkeypatch):
    monkeypatch.setenv("PAGEMILL_DATABASE_URL", service.env["PAGEMILL_DATABASE_URL"])
    return command


def test_a_tenant_at_its_limits_holds_up_no_other(tenant, service, model, operator):
    limits = ["--max-running-pages", "2", "--max-waiting-pages", "30"]
    assert operator("tenants", "set", tenant.name, *limits).status == 0
    release = threading.Event()
    model.script = lambda r: Hold(release, read_number(r)) if number_of(r) < 100 else read_number(r)
    job_id = tenant.submit(numbered_document(40), verify="off")
    wait_until(lambda: model.in_flight == 2)

    with service.new_tenant() as other:
        assert other.convert(numbered_document(40, 101), verify="off")["status"] == "succeeded"

    assert problem(tenant.upload(numbered_document(1))) == (429, "rate_limited")
    counts = tenant.job(job_id)["page_counts"]
    assert (counts["running"], counts["pending"]) == (2, 38)
    release.set()
    assert tenant.wait(job_id)["status"] == "succeeded"


def test_a_tenant_has_its_own_retention(tenant, operator):
    def kept_for(days):
        assert operator("tenants", "set", tenant.name, "--retention-days", days).status == 0
        job = tenant.convert(numbered_document(1), verify="off")
        end, expiry = (
            job[name] and datetime.fromisoformat(job[name])
            for name in ("finished_at", "expires_at")
        )
        return expiry and expiry - end

    assert [*map(kept_for, ("0", "default", "12h"))] == [None, timedelta(30), timedelta(0.5)]
    file = tenant.post("/v1/files", files={"file": numbered_document(1)}).json()
    assert file["expires_at"] - file["created_at"] == 12 * 3600
    assert operator("tenants", "set", tenant.name, "--max-running-pages", "0").status == 2
    assert operator("tenants", "set", tenant.name).status == 2


def test_usage_is_broken_down_by_day_and_method_with_shares(tenant, operator):
    document = numbered_document(2)
    first, _ = (tenant.convert(document, verify="off") for _ in range(2))
    typed = tenant.convert(text_pdf([PROSE, ""]), text_layer="auto")
    tenant.delete(f"/v1/jobs/{first['id']}")

    def by_method():
        return {
            x["method"]: x["pages_succeeded"]
            for x in tenant.read("/v1/usage", by="method")["items"]
        }

    assert by_method() == {"blank": 1, "cache": 2, "model": 2, "text_layer": 1}
    tenant.post(f"/v1/jobs/{typed['id']}/retry?wait=100", json={"pages": "1"})
    assert by_method() == {"blank": 1, "cache": 2, "model": 2, "text_layer": 1}
    (daily,) = tenant.read("/v1/usage", by="Day")["items"]
    assert (daily["day"], daily["jobs"], "method" in daily) == (first["created_at"][:10], 3, False)
    assert problem(tenant.get("/v1/usage?by=week")) == (422, "invalid_option")

    rows = list(csv.DictReader(operator("usage", "--by", "day,method", "--csv").out.splitlines()))
    pool = [x for x in rows if (x["day"], x["model"]) == (daily["day"], "lightonocr-2")]
    assert sum(float(x["gpu_share"]) for x in pool) == pytest.approx(1, abs=0.02)
    assert [x["method"] for x in pool if x["tenant"] == tenant.name] == sorted(by_method())


def test_a_queued_job_and_the_backlog_get_an_estimate(tenant, service, model):
    accounts.set_limits(service.database, tenant.name, max_running_pages=1)
    model.script = lambda request: Hold(threading.Event())
    tenant.submit(numbered_document(3), verify="off")
    wait_until(lambda: model.in_flight)
    job_id = tenant.submit(numbered_document(2, 11), verify="off")

    job = wait_until(lambda: (job := tenant.job(job_id))["eta_seconds"] and job)

    assert job["status"] == "queued"
    wait_until(lambda: any(x["backlog_seconds"] for x in tenant.read("/v1/models")["items"]))


def test_jobs_are_found_by_any_part_of_their_name_their_model_and_their_day(tenant):
    for name in ("ÜBERSICHT 100%.tif", "Cafe\u0301 (2).tif"):
        tenant.submit(numbered_document(1), filename=name, model="cpu" if "%" in name else "")
    now = datetime.now(UTC)

    def found(**filters):
        return "".join(job["filename"][0] for job in tenant.read("/v1/jobs", **filters)["items"])

    parts = ("übers", "0%", "CAFÉ (", ".TIF", "_", "1.0", "\\")
    assert [found(filename=part) for part in parts] == ["Ü", "Ü", "C", "CÜ", "", "", ""]
    assert found(model="CPU") == "Ü"
    assert found(since=(now - timedelta(hours=1)).date(), until=now.date()) == "CÜ"
    assert found(since=(now + timedelta(hours=1)).isoformat()) == found(until="2020-01-01") == ""
    assert problem(tenant.get("/v1/jobs?since=03/04/2026")) == (422, "invalid_option")


def test_a_stored_file_and_an_earlier_job_are_sources_for_their_tenant_alone(
    tenant, service, model
):
    model.script = lambda request: "Secret terms"
    file_id = tenant.post("/v1/files", files={"file": ("a.csv", b"x,y\n1,2\n")}).json()["id"]
    earlier = tenant.convert(text_pdf(["Secret terms"], password="s3"), name="b.pdf", password="s3")

    from_file, again = tenant.convert(file_id=file_id), tenant.convert(job_id=earlier["id"])

    assert [(x["status"], x["filename"]) for x in (from_file, again)] == [
        ("succeeded", "a.csv"),
        ("succeeded", "b.pdf"),
    ]
    assert tenant.job(earlier["id"]) == earlier
    with service.new_tenant() as other:
        for source in ({"file_id": file_id}, {"job_id": earlier["id"]}):
            assert problem(other.post("/v1/jobs", json=source)) == (404, "not_found")
    tenant.delete(f"/v1/jobs/{earlier['id']}")
    assert tenant.get(f"/v1/jobs/{again['id']}/source").ok
