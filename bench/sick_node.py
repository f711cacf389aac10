"""What one sick model server beside two healthy ones costs a long scan.

    ./run python -m bench.sick_node [--pages N] [SICKNESS...]

The servers are simulated; the rest is real, with default settings. The third server passes its
tests, and falls sick as the scan is submitted. Each sickness is timed against the two alone.
"""

import argparse
import random
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.support.deployment import Deployment
from tests.support.documents import PROSE, image_file, text_picture
from tests.support.model_server import ScriptedServer
from tests.support.servers import running_servers
from tests.support.sicknesses import SICKNESSES, Health, taking
from tests.support.tenant import FINAL
from tests.support.waiting import wait_until

SLOTS, PAGE_SECONDS, TEST_PAGE_SECONDS = 4, 1.5, 0.3
WIDTH, HEIGHT = 700, 330
"""A page is as much wider as its number, by which the server knows it."""
TARGET = 1.5


def text_of(number: int) -> str:
    words = random.Random(number).choices(
        PROSE.lower().replace(",", "").replace(".", "").split(), k=30
    )
    return f"Page {number} says {' '.join(words)}."


def scan(pages: int) -> bytes:
    first, *others = (
        text_picture(text_of(number), (WIDTH + number, HEIGHT), font_size=24)
        for number in range(1, pages + 1)
    )
    return image_file(first, "TIFF", save_all=True, append_images=others, compression="tiff_lzw")


def add_node(deployment: Deployment, stack: ExitStack) -> ScriptedServer:
    read = taking(PAGE_SECONDS, lambda request: text_of(max(request.image_size) - WIDTH))
    server = stack.enter_context(ScriptedServer(script=read))
    server.test_page_script = taking(TEST_PAGE_SECONDS, server.test_page_script)
    worker = deployment.start_worker(server, concurrency=SLOTS)
    stack.callback(lambda: (worker.terminate(), worker.wait()))
    return server


def convert(deployment: Deployment, document: bytes) -> tuple[float, list[int]]:
    """The seconds, and the pages that failed, are wrong or are warned of."""
    with deployment.new_tenant() as tenant:
        began, job = time.monotonic(), {"id": tenant.submit(document), "status": None}
        while job["status"] not in FINAL:
            job = tenant.read(f"/v1/jobs/{job['id']}", wait=10)
        seconds, pages = (
            time.monotonic() - began,
            tenant.read(f"/v1/jobs/{job['id']}/json")["pages"],
        )
    bad = (p for p in pages if p["markdown"] != text_of(p["number"]) or p.get("warnings"))
    return seconds, [page["number"] for page in bad]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sicknesses", nargs="*", default=list(SICKNESSES), help=str([*SICKNESSES]))
    parser.add_argument("--pages", type=int, default=200)
    arguments = parser.parse_args()
    document, is_met = scan(arguments.pages), True
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pagemill-sick-")))
        servers = stack.enter_context(running_servers(directory))
        deployment = stack.enter_context(Deployment(servers, directory)).start()
        for _ in range(2):
            add_node(deployment, stack)
        deployment.wait_for_workers(2)
        convert(deployment, scan(4 * SLOTS))
        alone, bad = convert(deployment, document)
        print(f"two healthy servers (simulated): {alone:.1f} s, bad pages {bad}", flush=True)
        for sickness in arguments.sicknesses:
            with ExitStack() as third:
                health = Health(server := add_node(deployment, third))
                wait_until(lambda server=server: server.test_pages >= 2, what="its tests")
                deployment.wait_for_workers(3)
                health.sickness = sickness
                seconds, bad = convert(deployment, document)
                reasons = [worker.reason for worker in deployment.workers("quarantined")]
                health.sickness = None
            is_met &= seconds <= TARGET * alone and not bad
            print(
                f"and one that {sickness}: {seconds / alone:.2f} times, bad pages {bad}",
                reasons,
                flush=True,
            )
    print("met" if is_met else "MISSED")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
