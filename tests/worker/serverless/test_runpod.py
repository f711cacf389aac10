"""`pagemill runpod` behind RunPod's own local test server, with no database and no bucket."""

import base64
import io
import os
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import requests

from pagemill_core.ports import free_port
from tests.support.deployment import Process
from tests.support.model_server import Drop, Hold, HttpError, ScriptedServer, in_turn
from tests.support.numbered_pages import (
    except_pages,
    expected_markdown,
    numbered_document,
    read_number,
    text_of,
)
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def gpu():
    with ScriptedServer("Qwen/Qwen3-VL-4B-Instruct", dialect="llamacpp") as server:
        yield server


@pytest.fixture(scope="module")
def worker(gpu, tmp_path_factory):
    port, folder = free_port(), tmp_path_factory.mktemp("runpod")
    command = ["env", "-C", str(folder), sys.executable, "-m", "pagemill_cli", "runpod"]
    command += ["--model", "instruct", "--server", gpu.url, "--slots", "4"]
    command += ["--rp_serve_api", "--rp_api_host", "127.0.0.1", "--rp_api_port", str(port)]
    own = {
        name: v for name, v in os.environ.items() if not name.startswith(("PAGEMILL_", "RUNPOD_"))
    }
    process = Process(command, own | {"PAGEMILL_OUTBOUND_ALLOW": "127.0.0.1"}, folder / "log")
    process.url = f"http://127.0.0.1:{port}"

    def answers():
        assert process.is_running, process.log
        with suppress(requests.ConnectionError):
            return requests.get(f"{process.url}/openapi.json").ok

    try:
        wait_until(answers)
        yield process
    finally:
        process.kill()


@pytest.fixture
def run(worker, gpu):
    gpu.script = read_number
    gpu.requests.clear()

    def run(document=None, **given):
        given |= {"base64": base64.b64encode(document).decode()} if document else {}
        body = {"input": {"verify": "off", **given}}
        return requests.post(f"{worker.url}/runsync", json=body, timeout=120).json()

    return run


def test_a_url_and_a_prompt_give_markdown_and_each_pages_facts(run, gpu, peer, worker):
    peer.routes["/a.tif"] = numbered_document(3)

    reply = run(url=f"{peer.url}/a.tif", prompt="Read it.", pages="2-")

    output = reply["output"]
    assert (reply["status"], output["status"]) == ("COMPLETED", "succeeded")
    assert output["markdown"] == expected_markdown([2, 3])
    for number, page in enumerate(output["pages"], start=2):
        assert (page["number"], page["markdown"], page["warnings"]) == (number, text_of(number), [])
        assert min(page["usage"]["completion_tokens"], page["seconds"]) > 0
    assert {request.prompt for request in gpu.requests} == {"Read it."}
    assert text_of(2) not in worker.log


def test_jobs_share_the_slots_and_fill_them(run, gpu):
    release = threading.Event()
    gpu.script = lambda request: Hold(release, read_number(request))

    with ThreadPoolExecutor() as threads:
        replies = threads.map(run, [numbered_document(1), numbered_document(12, 2)])
        wait_until(lambda: gpu.in_flight == 4)
        release.set()

    assert [len(reply["output"]["pages"]) for reply in replies] == [1, 12]
    assert gpu.peak_in_flight == 4


def test_a_passing_fault_is_tried_again_and_a_lasting_one_is_told(run, gpu):
    gpu.script = in_turn(HttpError(500), Drop("Te"), text_of(1))
    assert run(numbered_document(1))["output"]["markdown"] == expected_markdown([1])

    gpu.script = except_pages({2: HttpError(400)})
    output = run(numbered_document(2))["output"]
    assert (output["status"], output["pages"][1]["error"]["code"]) == ("partial", "model_error")
    assert run(numbered_document(2), pages=2)["error"].startswith("all_pages_failed: ")


def test_an_archives_files_are_read_each_in_its_way(run):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("a.txt", "A note")
        archive.writestr("b.tif", numbered_document(2, 5))

    pages = run(file.getvalue())["output"]["pages"]

    assert [(page["part"], page["markdown"]) for page in pages] == [
        ("a.txt", "A note"),
        ("b.tif", text_of(5)),
        ("b.tif", text_of(6)),
    ]


@pytest.mark.parametrize(
    ("given", "error"),
    [
        ({}, "invalid_option: Give exactly one"),
        ({"base64": "%%"}, "invalid_option: base64"),
        ({"base64": "AAAA", "promt": "x"}, "invalid_option: promt"),
        ({"base64": "AAAA", "exports": "pdf"}, "invalid_option: exports"),
        ({"base64": base64.b64encode(b"%PDF-1.7 broken").decode()}, "corrupt_document"),
        ({"url": "file:///nothing.pdf"}, "url_not_allowed"),
    ],
)
def test_bad_input_fails_its_job_with_the_cause(run, given, error):
    reply = run(**given)

    assert (reply["status"], reply["error"][: len(error)]) == ("FAILED", error)
