import contextlib
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from PIL import Image

from pagemill_core.errors import RenderFailed, SetupError, Unavailable
from pagemill_worker.decoding.interface import ImageRule
from pagemill_worker.decoding.sandbox import decoder as decoder_module
from pagemill_worker.decoding.sandbox.decoder import Decoder
from tests.support.documents import drawn_pdf, image_file, text_pdf
from tests.support.waiting import wait_until

RULE = ImageRule(600)


def decoding_processes(parent=None):
    found = set()
    for process in psutil.Process(parent).children():
        with contextlib.suppress(psutil.Error):
            if "child.serve" in " ".join(process.cmdline()):
                found.add(process)
    return found


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def start():
    """Starts a decoder, and returns it with a function that lists its processes."""
    others = decoding_processes()
    with contextlib.ExitStack() as stack:

        def start(processes=1, seconds=120, memory=2 << 30):
            decoder = Decoder(
                processes, timeout_seconds=seconds, memory_bytes=memory, max_megapixels=300
            )
            stack.callback(decoder.close)
            return decoder, lambda: decoding_processes() - others

        yield start


def fills(count):
    """Paints the whole page 100 ** count times over, from a tiny file."""

    def paint(canvas):
        canvas.beginForm("level0")
        canvas.rect(0, 0, 612, 792, fill=True)
        canvas.endForm()
        for level in range(count):
            canvas.beginForm(f"level{level + 1}")
            for _ in range(100):
                canvas.doForm(f"level{level}")
            canvas.endForm()
        canvas.doForm(f"level{count}")

    return paint


ENDLESS_THEN_PLAIN = drawn_pdf(fills(2), lambda canvas: canvas.drawString(72, 700, "Plain page"))
HUGE = ImageRule(5000)


def when_busy(process):
    """Waits until a process that was idle has worked for a while."""
    before = process.cpu_times().user
    wait_until(lambda: process.cpu_times().user > before + 0.05)


def test_threads_each_get_their_own_page(start, document):
    decoder, _ = start(processes=2)
    pdf = document(text_pdf([f"Page {number}" for number in range(1, 25)]))
    with ThreadPoolExecutor(8) as threads:
        pages = threads.map(lambda number: decoder.render(pdf, number, RULE), range(1, 25))
    assert [page.text_layer.lines[0].text for page in pages] == [f"Page {n}" for n in range(1, 25)]


@pytest.mark.slow
def test_a_page_that_takes_too_long_fails_alone(start, document):
    decoder, _ = start(seconds=2)
    pdf = document(ENDLESS_THEN_PLAIN)
    with pytest.raises(RenderFailed, match="limit of 2 s"):
        decoder.render(pdf, 1, HUGE)
    assert decoder.render(pdf, 2, RULE).images
    assert decoder.shows_writing(pdf, 2, RULE)


@pytest.mark.slow
@pytest.mark.parametrize("operation", ["count_pages", "render"])
def test_a_child_that_was_frozen_past_the_limit_fails_nothing(start, document, operation):
    decoder, processes = start(seconds=3)
    pdf = document(text_pdf(["Plain page"]))
    decoder.survey(pdf)
    (frozen,) = processes()
    frozen.suspend()
    if operation == "render":
        assert decoder.render(pdf, 1, RULE).images
        assert decoder.shows_writing(pdf, 1, RULE)
    else:
        assert decoder.survey(pdf).pages == 1
    assert has_ended(frozen)


@pytest.mark.slow
def test_a_page_that_needs_too_much_memory_fails_alone(start, document):
    decoder, _ = start(memory=250 << 20)
    swelling = document(image_file(Image.new("1", (16_000, 16_000)), compress_level=1))
    with pytest.raises(RenderFailed, match="limit of 250 MiB"):
        decoder.render(swelling, 1, RULE)
    plain = document(text_pdf(["Plain page"]))
    assert decoder.render(plain, 1, RULE).images
    assert decoder.shows_writing(plain, 1, RULE)


def test_a_memory_limit_that_no_child_can_meet_is_the_operators_mistake(start, document):
    decoder, _ = start(memory=1 << 20)
    with pytest.raises(SetupError, match="raise its limit"):
        decoder.survey(document(text_pdf(["x"])))


@pytest.mark.slow
def test_a_child_killed_from_outside_fails_no_page(start, document):
    decoder, processes = start()
    pdf = document(drawn_pdf(fills(1)))
    decoder.survey(pdf)
    (idle,) = processes()
    idle.kill()
    assert decoder.survey(pdf).pages == 1

    (working,) = wait_until(lambda: len(found := processes()) == 1 and found)
    with ThreadPoolExecutor(1) as threads:
        page = threads.submit(decoder.render, pdf, 1, ImageRule(2000), tiles=False)
        when_busy(working)
        working.kill()
        assert page.result().images


@pytest.mark.slow
def test_a_page_that_crashes_every_child_fails_alone(start, document):
    decoder, processes = start()
    pdf = document(ENDLESS_THEN_PLAIN)

    def crash_whoever_draws():
        for process in processes():
            with contextlib.suppress(psutil.Error):
                if any(file.path == str(pdf.path) for file in process.open_files()):
                    process.kill()
        return page.done()

    with ThreadPoolExecutor(1) as threads:
        page = threads.submit(decoder.render, pdf, 1, HUGE)
        wait_until(crash_whoever_draws)
    with pytest.raises(RenderFailed, match="crashed the decoder"):
        page.result()
    assert decoder.render(pdf, 2, RULE).images
    assert decoder.shows_writing(pdf, 2, RULE)


@pytest.mark.slow
def test_children_are_replaced_regularly(start, document, monkeypatch):
    monkeypatch.setattr(decoder_module, "_TASKS_PER_CHILD", 2)
    decoder, processes = start()
    pdf = document(text_pdf(["x"]))
    decoder.survey(pdf)
    (first,) = processes()
    decoder.survey(pdf)
    wait_until(lambda: has_ended(first))
    assert decoder.survey(pdf).pages == 1


def test_closing_ends_the_children_and_the_calls_in_flight(start, document):
    decoder, processes = start()
    pdf = document(ENDLESS_THEN_PLAIN)
    decoder.survey(pdf)
    (process,) = processes()
    with ThreadPoolExecutor(2) as threads:
        pages = [threads.submit(decoder.render, pdf, 1, HUGE) for _ in range(2)]
        when_busy(process)
        decoder.close()
    assert [type(page.exception()) for page in pages] == [Unavailable] * 2
    assert not processes()


PARENT = """
import signal, sys
from pathlib import Path
from pagemill_worker.decoding.sandbox.decoder import Decoder
from pagemill_worker.decoding.interface import Document, ImageRule

decoder = Decoder(1, timeout_seconds=600, memory_bytes=2 << 30, max_megapixels=300)
for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, lambda *_: None)
pdf = Document(Path(sys.argv[1]), "application/pdf")
for line in sys.stdin:
    decoder.render(pdf, int(line), ImageRule(600 if int(line) == 2 else 5000))
    print(sorted({"PIL", "cv2", "pypdfium2"} & set(sys.modules)), flush=True)
"""


@pytest.mark.slow
def test_children_outlast_signals_to_the_group_but_not_their_parent(document):
    command = [sys.executable, "-c", PARENT, document(ENDLESS_THEN_PLAIN).path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **pipes, text=True, bufsize=1, process_group=0) as parent:
        try:
            print(2, file=parent.stdin)
            assert parent.stdout.readline() == "[]\n", "the parent loads no decoding library"
            (process,) = decoding_processes(parent.pid)
            os.killpg(parent.pid, signal.SIGTERM)
            os.killpg(parent.pid, signal.SIGINT)
            print(1, file=parent.stdin)
            when_busy(process)
        finally:
            parent.kill()
    wait_until(lambda: has_ended(process))
