"""`pagemill convert`, stopped halfway and run again."""

import signal
import subprocess
import sys
import threading

import pytest

from tests.support.documents import image_file, text_picture
from tests.support.files import pages_read, texts_in, write
from tests.support.model_server import Hold, ScriptedServer
from tests.support.numbered_pages import (
    except_pages,
    expected_markdown,
    numbered_document,
    read_number,
    text_of,
)
from tests.support.waiting import wait_until

BROKEN = {
    "empty.pdf": b"",
    "page.pdf": b"<html><body>Not found</body></html>",
    "cut.pdf": b"%PDF-1.7\n1 0 obj",
    "cut.png": b"\x89PNG\r\n\x1a\nrubbish",
}


def start(*arguments):
    command = [sys.executable, "-m", "pagemill_cli", "convert", *arguments]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)


def mixed_files(count):
    """Yields a name, the content, and the numbers that its pages show; none if it is broken."""
    for index in range(count):
        folder, number = f"box {index % 7}", 2 * index + 1
        if index % 10 == 3:
            name, content = list(BROKEN.items())[index // 10 % len(BROKEN)]
            yield f"{folder}/{index}-{name}", content, []
        elif index % 10 == 0:
            yield f"{folder}/{index}.tif", numbered_document(2, number), [number, number + 1]
        else:
            kind = ("png", "jpeg", "webp", "bmp", "gif")[index % 5]
            picture = text_picture(f"Page {number}", (200 + number, 80), font_size=24)
            yield f"{folder}/{index}.{kind}", image_file(picture, kind), [number]


@pytest.mark.timeout(400)
@pytest.mark.slow
def test_200_mixed_files_survive_ctrl_c_and_a_kill_and_no_page_is_read_twice(
    client, command, model
):
    files = list(mixed_files(200))
    write({f"in/{name}": content for name, content, _ in files})
    allowed = threading.Semaphore(0)

    def read_when_allowed(request):
        allowed.acquire()
        return read_number(request)

    model.script = read_when_allowed
    try:
        for stop, status, written in ((signal.SIGINT, 130, 50), (signal.SIGKILL, -9, 110)):
            process = start("in", "-o", "out")
            allowed.release(70)
            wait_until(lambda goal=written: len(texts_in("out")) >= goal, timeout=150)
            process.send_signal(stop)
            said = process.communicate()[1]
            assert process.returncode == status, said
            assert stop == signal.SIGKILL or "Run the same command again" in said
            assert len(texts_in("out")) <= 140
    finally:
        allowed.release(1000)

    ran = command("convert", "in", "-o", "out")

    assert (
        texts_in("out").items()
        >= {
            f"{name}.md": "".join(
                f"<!-- page {place} -->\n\n{text_of(number)}\n\n"
                for place, number in enumerate(numbers, 1)
            )
            for name, _, numbers in files
            if numbers
        }.items()
    )
    assert pages_read(model) == [number for _, _, numbers in files for number in numbers]
    assert ran.status == 1
    listed = {line.strip().partition(":")[0] for line in ran.err.splitlines() if line[0] == " "}
    assert listed == {f"in/{name}" for name, _, numbers in files if not numbers}


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_stack_started_for_the_call_keeps_the_finished_pages(command):
    write({"a.tif": numbered_document(3)})
    with ScriptedServer(script=except_pages({3: Hold(threading.Event())})) as model:
        arguments = ["a.tif", "--model", "lightonocr-2", "--server", model.url]
        process = start(*arguments)
        assert any(line.startswith("2/3 pages") for line in process.stderr)
        wait_until(lambda: len(model.requests) == 3)
        process.send_signal(signal.SIGINT)
        assert "Interrupted" in process.communicate()[1]

        model.script = read_number
        ran = command("convert", *arguments)

    assert (ran.status, ran.out) == (0, expected_markdown([1, 2, 3]))
    assert pages_read(model) == [1, 2, 3, 3]
