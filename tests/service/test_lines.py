"""Where a page's words lie, from the `cpu` model and from a PDF's own text."""

import threading

import pytest

from tests.support.documents import image_file, text_pdf, text_picture
from tests.support.model_server import Hold, in_turn
from tests.support.tenant import problem

TEXT = "The mill sold 24,750 sheets\nof rag paper that year."


def lines_of(tenant, job_id, number=1):
    reply = tenant.read(f"/v1/jobs/{job_id}/pages/{number}/lines")
    assert reply.keys() == {"number", "lines"}
    assert reply["number"] == number
    return reply["lines"]


def holds(outer, inner, slack=0.005):
    return all(outer[n] - slack <= inner[n] < inner[n + 2] <= outer[n + 2] + slack for n in (0, 1))


def check(lines, blocks, source):
    assert [line["text"] for line in lines] == TEXT.split("\n")
    for line in lines:
        assert line.keys() == {
            "text",
            "bbox",
            "words",
            "source",
            "confidence",
            "bold",
            "latex",
            "rotation",
        }
        assert line["source"] == source
        assert [word["text"] for word in line["words"]] == line["text"].split()
        assert any(holds(block["bbox"], line["bbox"]) for block in blocks)
        for word in line["words"]:
            assert word.keys() == {"text", "bbox", "confidence"}
            assert holds(line["bbox"], word["bbox"])
        for each in (line, *line["words"]):
            is_read = source == "line_reader"
            assert 0.5 < each["confidence"] <= 1 if is_read else each["confidence"] is None


def test_a_pdfs_own_text_gives_its_lines_and_a_blank_page_none(tenant, model):
    job_id = tenant.convert(text_pdf([TEXT, ""]), text_layer="auto")["id"]

    check(lines_of(tenant, job_id), tenant.page(job_id, 1)["blocks"], "text_layer")
    assert lines_of(tenant, job_id, 2) == []
    assert not model.requests


def test_a_scan_that_another_model_reads_has_no_lines_once_it_is_read(tenant, model):
    model.script = in_turn(Hold(go_on := threading.Event(), TEXT))
    job_id = tenant.submit(image_file(text_picture(TEXT)))
    tenant.wait_for_counts(job_id, running=1)
    assert problem(tenant.get(f"/v1/jobs/{job_id}/pages/1/lines")) == (409, "not_ready")

    go_on.set()

    assert tenant.wait(job_id)["status"] == "succeeded"
    assert lines_of(tenant, job_id) == []


def test_only_the_owner_finds_lines_and_only_of_a_page_that_exists(service, tenant):
    job_id = tenant.convert(text_pdf([TEXT]), text_layer="auto")["id"]
    unknown = job_id[:-1] + ("1" if job_id[-1] == "0" else "0")

    assert lines_of(tenant, job_id)
    for caller, job, number in (
        (tenant, job_id, 2),
        (tenant, unknown, 1),
        (service.new_tenant(), job_id, 1),
    ):
        assert problem(caller.get(f"/v1/jobs/{job}/pages/{number}/lines")) == (404, "not_found")


@pytest.mark.slow
def test_the_cpu_model_gives_its_lines_on_the_upright_page(deploy):
    service = deploy().start()
    service.spawn("worker", "--model", "cpu")
    service.wait_for_workers(1)
    tenant, upright = service.new_tenant(), text_picture(TEXT)
    boxes = []
    for degrees in (0, 90, 183):
        scan = image_file(upright.rotate(degrees, expand=degrees == 90, fillcolor=255))
        job_id = tenant.convert(scan, model="cpu")["id"]
        page, lines = tenant.page(job_id, 1), lines_of(tenant, job_id)

        assert page["rotation"] == degrees // 90 * 90
        check(lines, page["blocks"], "line_reader")
        boxes.append([side for word in lines[0]["words"] for side in word["bbox"]])

    assert boxes[1] == pytest.approx(boxes[0], abs=0.005)
