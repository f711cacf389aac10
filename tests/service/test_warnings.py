"""A warned page is told of on every way out of the API."""

import json
import re

import pytest

import pagemill
from tests.support.documents import PROSE
from tests.support.warned_pages import document_warned_on, read_prose

WARNING = r"(?:<!-- warning: disagrees: [^\n]+ -->\n)+\n"


@pytest.fixture(autouse=True)
def _one_reply(model):
    model.script = read_prose


def test_the_result_the_events_and_the_webhook_name_the_warned_pages(tenant, peer):
    job = tenant.convert(document_warned_on(1, 3, 4), webhook_url=peer.url)
    path, text = f"/v1/jobs/{job['id']}", re.escape(PROSE.strip())

    assert (job["status"], job["page_counts"]["warned"]) == ("succeeded", 3)
    expected = (f"<!-- page {n} -->\n\n{WARNING * (n != 2)}{text}\n\n" for n in range(1, 5))
    assert re.fullmatch("".join(expected), tenant.markdown(job["id"]))

    pages = tenant.read(f"{path}/json")["pages"]
    assert [page["markdown"] for page in pages] == [PROSE.strip()] * 4
    assert [{one["code"] for one in page["findings"]} for page in pages[:2]] == [
        {"disagrees"},
        set(),
    ]
    assert set(pages[0]["findings"][0]) == {"code", "detail", "bbox", "read", "expected"}

    first = tenant.read(f"{path}/warnings", limit=2)
    rest = tenant.read(f"{path}/warnings", cursor=first["next_cursor"])
    assert [page["number"] for page in first["items"] + rest["items"]] == [1, 3, 4]
    assert (first["items"][0]["findings"], rest["next_cursor"]) == (pages[0]["findings"], None)

    told = {e["page"]: e["warnings"] for e in tenant.events(job["id"]) if "warnings" in e}
    assert told == {number: ["disagrees"] for number in (1, 3, 4)}

    (call,) = peer.wait_for_calls(1)
    secret = tenant.read("/v1/webhook-secret")["secret"]
    webhook = pagemill.verify_webhook(call.body, call.headers, secret)
    assert webhook.warnings == {"disagrees": "1,3-4"}


def test_an_event_does_not_take_the_warnings_of_a_later_reading(tenant, model):
    job_id = tenant.convert(document_warned_on(pages=1))["id"]
    model.script = lambda request: " ".join(reversed(PROSE.replace("e", "ou").split()))

    tenant.post(f"/v1/jobs/{job_id}/retry?wait=60", json={"pages": "1"}).raise_for_status()

    ended = [e.get("warnings") for e in tenant.events(job_id) if e["type"] == "page.succeeded"]
    assert (ended[0], ended[-1]) == (None, ["disagrees"])


def test_a_batchs_warned_jobs_are_listed_and_their_outputs_say_so(tenant, folder):
    folder.grant(tenant, write=True)
    folder.put("in/doubtful.pdf", document_warned_on(1))
    folder.put("in/sound.pdf", document_warned_on(pages=1))
    body = {"prefix": f"{folder.url}in", "output": f"{folder.url}out"}

    batch = tenant.post("/v1/batches?wait=60", json=body).json()

    def names(**filters):
        return [job["filename"] for job in tenant.read("/v1/jobs", **filters)["items"]]

    assert batch["page_counts"]["warned"] == 1
    assert names(warned="true") == names(warned=" True", batch=batch["id"]) == ["doubtful.pdf"]
    assert names(warned="false", status="succeeded") == ["sound.pdf"]
    assert names(warned="true", status="failed") == []
    assert re.match(f"<!-- page 1 -->\n\n{WARNING}", folder.get("out/doubtful.pdf.md").decode())
    assert json.loads(folder.get("out/doubtful.pdf.json"))["pages"][0]["findings"]


def test_the_client_gives_a_documents_warnings(tenant):
    with pagemill.Client(tenant.url, tenant.key) as client:
        document = client.convert(document_warned_on(2))

        assert document.warnings == {2: ["disagrees"]}
        (page,) = client.warned_pages(document.job)
        assert (page.number, page.findings[0].code) == (2, "disagrees")
        assert [job.id for job in client.jobs(warned=True)] == [document.job.id]
        assert [*client.jobs(warned=False)] == []
