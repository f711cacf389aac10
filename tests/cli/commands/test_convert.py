"""`pagemill convert`."""

import io
import json
import os
import pty
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

import pagemill
from pagemill_worker.profiles.catalogue import load_catalogue
from tests.support.files import pages_read, texts_in, visible_files, write
from tests.support.model_server import CutOff, Hold, ScriptedServer
from tests.support.numbered_pages import (
    except_pages,
    expected_markdown,
    numbered_document,
    read_number,
    text_of,
)
from tests.support.relay import answer, rewrite
from tests.support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("client")

LOUD_NAME = "[red]a\x1b[2J-->.tif"


def page(number):
    return numbered_document(1, first=number)


def markdown_of(number):
    return f"<!-- page 1 -->\n\n{text_of(number)}\n\n"


def test_markdown_alone_goes_to_standard_output(command):
    write({"a.tif": numbered_document(3)})

    ran = command("convert", "a.tif", "--pages", "2-")

    assert (ran.status, ran.out) == (0, expected_markdown([2, 3]))
    assert "1 file converted (2 pages" in ran.err


def test_several_documents_are_printed_in_the_order_given(command, monkeypatch):
    write({"long.tif": numbered_document(9), LOUD_NAME: page(20)})
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(page(21))))

    ran = command("convert", "-q", "long.tif", LOUD_NAME, "-")

    assert (ran.status, ran.err) == (0, "")
    assert ran.out == (
        f"<!-- file long.tif -->\n\n{expected_markdown(range(1, 10))}"
        f"<!-- file [red]a\\x1b[2J--&gt;.tif -->\n\n{markdown_of(20)}"
        f"<!-- file standard input -->\n\n{markdown_of(21)}"
    )


def test_the_tree_is_mirrored_and_bystanders_are_skipped(command, peer):
    peer.routes["/x/web.tif"] = page(4)
    write({"in/a.tif": page(1), "in/a.png": page(2), "in/書/a.tif": page(3)})
    write({"in/program": b"\x7fELF", "in/.hidden.tif": page(5), "in/caf\udce9.tif": page(6)})

    ran = command("convert", "in", f"{peer.url}/x/web.tif?token=secret", "-o", "out")

    assert (ran.status, ran.out) == (0, "")
    assert texts_in("out") == {
        "a.tif.md": markdown_of(1),
        "a.png.md": markdown_of(2),
        "書/a.tif.md": markdown_of(3),
        f"127.0.0.1:{peer.port}/x/web.tif.md": markdown_of(4),
        "caf\udce9.tif.md": markdown_of(6),
    }
    assert "Skipped:\n  in/program: unsupported_type" in ran.err
    assert "secret" not in ran.err + Path("out/.pagemill.jsonl").read_text()


def test_it_ends_with_what_failed_and_a_second_run_reads_only_that(command, model):
    write({"in/a.tif": numbered_document(4), f"in/{LOUD_NAME}": b"Text.", "in/b.tif": page(9)})
    model.script = except_pages(dict.fromkeys((2, 3), CutOff("Half")))

    ran = command("convert", "in", "-o", "out")

    assert ran.status == 1
    assert "  in/a.tif: pages 2-3: truncated: " in ran.err
    assert "  in/[red]a\\x1b[2J-->.tif: unsupported_type: " in ran.err
    assert "page 2 failed: truncated" in texts_in("out")["a.tif.md"]

    Path("in", LOUD_NAME).unlink()
    model.script = read_number
    model.requests.clear()
    assert command("convert", "in", "-o", "out").status == 0
    assert pages_read(model) == [2, 3]
    assert texts_in("out")["a.tif.md"] == expected_markdown([1, 2, 3, 4])


def test_only_a_change_or_no_cache_has_a_file_read_again(command, client, model):
    def pages_read_by(*flags):
        model.requests.clear()
        assert command("convert", "in", "-o", "in", *flags).status == 0
        return pages_read(model)

    write({"in/a.tif": page(1), "in/b.tif": page(2)})
    assert pages_read_by() == [1, 2]
    os.utime("in/a.tif", (1, 1))
    Path("in/b.tif.md").unlink()
    assert pages_read_by() == []
    assert len(list(client.jobs())) == 2
    for job in client.jobs():
        client.delete(job)
    assert pages_read_by("--priority", "low") == []
    write({"in/a.tif": page(3)})
    assert pages_read_by() == [3]
    assert pages_read_by("--temperature", "0.7") == [2, 3]
    assert pages_read_by("--temperature", "0.7", "--no-cache") == [2, 3]
    assert Path("in/a.tif.md").read_text() == markdown_of(3)


def test_a_url_is_fetched_again_because_it_may_have_changed(command, peer):
    for number in (1, 2):
        peer.routes["/latest"] = page(number)
        assert command("convert", f"{peer.url}/latest").out == markdown_of(number)


def test_a_cancelled_job_is_taken_up_where_it_stopped(command, client, model):
    write({"a.tif": numbered_document(3)})
    model.script = except_pages({3: Hold(threading.Event())})

    def cancel_after_two_pages():
        jobs = wait_until(lambda: [job for job in client.jobs() if job.page_counts.succeeded == 2])
        wait_until(lambda: len(model.requests) == 3)
        client.cancel(jobs[0])

    with ThreadPoolExecutor() as threads:
        threads.submit(cancel_after_two_pages)
        ran = command("convert", "a.tif")
    assert ran.status == 1
    assert "a.tif: cancelled: " in ran.err

    model.script = read_number
    assert command("convert", "a.tif").out == expected_markdown([1, 2, 3])
    assert pages_read(model) == [1, 2, 3, 3]


def test_figures_are_saved_where_their_links_point(command, service):
    write({"in/a (1).tif": page(1)})
    figure = '<div data-bbox="100 100 900 900" data-label="Figure"><p>A wheel</p></div>'
    with ScriptedServer(load_catalogue(None)["surya-2"].weights, lambda request: figure) as server:
        worker = service.start_worker(server, model="surya-2")
        try:
            assert (
                command("convert", "in", "-o", "out", "--figures", "--model", "surya-2").status == 0
            )
        finally:
            worker.terminate()
            worker.wait()

    files = visible_files("out")
    assert b"](a%20%281%29.tif.figures/p1-1.jpg)" in files["a (1).tif.md"]
    assert files["a (1).tif.figures/p1-1.jpg"].startswith(b"\xff\xd8")


def test_a_larger_fleet_gets_more_jobs_at_once(command, client, relay, monkeypatch):
    def with_many_slots(body):
        return body.replace(b'"slots":0', b'"slots":4')

    monkeypatch.setenv("PAGEMILL_URL", relay.url)
    monkeypatch.setattr("pagemill_cli.bulk.run.LEAST_PAGES", 1)
    relay.faults = {"GET /v1/models": [rewrite(with_many_slots)] * 100}
    write({f"in/{number}.tif": page(number) for number in range(13)})

    def submitted_before_any_ends():
        wait_until(lambda: len(list(client.jobs())) >= 12)
        looks = len(relay.seen)
        wait_until(lambda: len(relay.seen) > looks + 4)
        submitted = list(client.jobs())
        for job in submitted:
            client.cancel(job)
        client.cancel(
            wait_until(
                lambda: (
                    next(client.jobs(status="queued"), None)
                    or next(client.jobs(status="running"), None)
                )
            )
        )
        return len(submitted)

    with ThreadPoolExecutor() as threads:
        count = threads.submit(submitted_before_any_ends)
        command("convert", "in", "--model", "olmocr-2")
    assert count.result() == 12


def test_a_full_queue_holds_a_file_back_without_failing_it(command, relay, monkeypatch):
    monkeypatch.setenv("PAGEMILL_URL", relay.url)
    monkeypatch.setitem(pagemill.Client.__init__.__kwdefaults__, "retry_seconds", 0)
    refusal = json.dumps({"code": "rate_limited", "detail": "Too many."}).encode()
    relay.faults = {"POST": [answer(429, refusal, Retry_After=1)]}
    write({"a.tif": page(1)})

    assert command("convert", "a.tif").out == markdown_of(1)


def test_a_refusal_of_one_document_does_not_stop_the_others(command, relay, peer, monkeypatch):
    monkeypatch.setenv("PAGEMILL_URL", relay.url)
    write({"a.tif": page(1), "b.tif": page(2)})
    bad_urls = ["s3://bucket/folder/", f"{peer.url}/{'x' * 9000}"]

    ran = command("convert", *bad_urls, "a.tif", "-o", "out")
    assert (ran.status, ran.err.count("invalid_option")) == (1, 2)
    assert "1 file converted" in ran.err

    relay.faults = {"POST": [answer(413, b"<html>")]}
    ran = command("convert", "a.tif", "b.tif", "-o", "more")
    assert (ran.status, ran.err.count("too_large")) == (1, 1)
    assert "1 file converted" in ran.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.pdf"], "no file or folder 'missing.pdf'"),
        (["empty"], "no files in empty"),
        (["in", "--model", "nothing"], "invalid_option: model"),
        (["in", "--metadata", "[]"], "JSON object"),
        (["in", "--figures"], "needs -o"),
        (["in", "-o", "in/a.tif"], "cannot be written to"),
        (["in", "--backend", "cpu"], "is in use"),
    ],
)
def test_a_mistake_is_named_once_and_makes_no_job(command, client, arguments, message):
    write({"in/a.tif": page(1), "in/b.tif": page(2), "empty/.hidden": b""})

    ran = command("convert", *arguments)

    assert ran.status != 0
    assert (ran.out, ran.err.count(message)) == ("", 1)
    assert list(client.jobs()) == []


def test_a_terminal_shows_what_the_job_waits_for(client):
    write({LOUD_NAME: page(1)})
    screen, terminal = pty.openpty()
    arguments = [sys.executable, "-m", "pagemill_cli", "convert", LOUD_NAME, "--model", "olmocr-2"]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("TTY_")}
    process = subprocess.Popen(arguments, stderr=terminal, env=environment | {"TERM": "xterm"})
    os.close(terminal)

    shown = b""
    while not (b"No worker serves the model olmocr-2" in shown and b"0/1 pages" in shown):
        shown += os.read(screen, 4096)
    client.cancel(next(client.jobs()))
    with suppress(OSError):
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)

    assert process.wait() == 1
    assert b"[red]a\\x1b[2J-->.tif: cancelled" in shown
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l"), "the cursor is back"
