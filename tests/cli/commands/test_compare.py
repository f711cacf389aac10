import json

import pytest

from tests.support.model_server import HttpError, ScriptedServer
from tests.support.numbered_pages import except_pages, numbered_document
from tests.support.waiting import wait_until

MODELS = ("--model", "lightonocr-2", "--model", "instruct", "--verify", "off")


@pytest.fixture(scope="module")
def candidate(service):
    changes = {2: "Text of page 7.", 3: "Text `<script>alert(1)</script>`", 4: HttpError(400)}
    with ScriptedServer("Qwen/Qwen3-VL-4B-Instruct", except_pages(changes)) as server:
        worker = service.start_worker(server, model="instruct")
        wait_until(lambda: any(each.model == "instruct" for each in service.workers()))
        yield server
        worker.terminate()
        worker.wait()


def test_it_replays_a_past_job_and_shows_the_pages_that_differ_most(
    command, client, workplace, tenant, model, candidate, tmp_path
):
    past = tenant.convert(numbered_document(4), verify="off")
    report = tmp_path / "report.html"

    done = command("compare", "--job-id", past["id"], *MODELS, "-o", report, "--json")

    found = json.loads(done.out)
    assert [(x["model"], x["pages"], x["failed"]) for x in found["models"]] == [
        ("lightonocr-2", 4, 0),
        ("instruct", 4, 1),
    ]
    assert all(x["pages_per_second"] and x["completion_tokens"] for x in found["models"])
    assert [(x["page"], x["numbers_differing"]) for x in found["differences"]] == [
        (4, 1),
        (3, 1),
        (2, 1),
    ]
    page = report.read_text()
    assert (page.count("data:image/jpeg"), "<mark>7.</mark>" in page) == (3, True)
    assert "<script" not in page
    assert (done.status, len(model.requests)) == (0, 8)
    assert tenant.read("/v1/jobs")["items"] == [past]


def test_it_prints_a_table_and_refuses_a_wrong_model_before_any_work(
    command, client, workplace, model, candidate, tmp_path
):
    (document := tmp_path / "<b>.tif").write_bytes(numbered_document(2))

    wrong = command("compare", document, "--model", "lightonocr-2", "--model", "nonsense")
    assert (wrong.status, "nonsense" in wrong.err, model.requests) == (1, True, [])
    assert command("compare", document, "--model", "cpu").status == 2

    done = command("compare", document, *MODELS, "-o", tmp_path / "report.html")
    assert "pages per second" in done.out
    assert "The words differ on 1 of 2 pages." in done.out
    assert "&lt;b&gt;.tif" in (tmp_path / "report.html").read_text()
