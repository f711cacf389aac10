"""Each process's peak memory on a very large and a very long PDF, as ratios to a 100-page one.

    ./run python -m bench.memory

Each document gets fresh processes, and its markdown and JSON are read back. The figure is the
kernel's own high-water mark of resident memory, so this needs Linux. The model server is simulated.
"""

import random
import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from bench.chaos.bar_pages import IMAGE_SIZE, PAGE_SIZE
from tests.support.deployment import Deployment
from tests.support.documents import PROSE
from tests.support.model_server import ScriptedServer
from tests.support.servers import running_servers
from tests.support.tenant import FINAL, Tenant

TARGET = 1.5
MIB = 2**20
# Pages, and the side of the uncompressed picture that each page has to itself.
DOCUMENTS = {"100 pages": (100, 8), "1 GiB": (1024, 1024), "10,000 pages": (10_000, 8)}
WORDS_A_PAGE = 500


def pdf_objects(pages: int, side: int) -> Iterator[bytes]:
    def stream(entries: str, data: bytes) -> bytes:
        return f"<<{entries}/Length {len(data)}>>\nstream\n".encode() + data + b"\nendstream"

    width, height = PAGE_SIZE
    page_numbers = range(4, 4 + 2 * pages, 2)
    yield b"<</Type/Catalog/Pages 2 0 R>>"
    kids = " ".join(f"{number} 0 R" for number in page_numbers)
    yield f"<</Type/Pages/Count {pages}/Kids[{kids}]>>".encode()
    yield stream("", f"q {width} 0 0 {height} 0 0 cm /Scan Do Q 20 40 120 20 re f".encode())
    for number in page_numbers:
        yield (
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 {width} {height}]/Contents 3 0 R"
            f"/Resources<</XObject<</Scan {number + 1} 0 R>>>>>>"
        ).encode()
        yield stream(
            f"/Subtype/Image/Width {side}/Height {side}/ColorSpace/DeviceGray/BitsPerComponent 8",
            b"\xf0" * side**2,
        )


def pdf(pages: int, side: int) -> Iterator[bytes]:
    """In pieces, since a PDF library would build the whole gibibyte in memory."""
    yield (header := b"%PDF-1.4\n")
    offset, table = len(header), ["0000000000 65535 f \n"]
    for number, body in enumerate(pdf_objects(pages, side), start=1):
        table.append(f"{offset:010} 00000 n \n")
        yield (piece := b"%d 0 obj\n%b\nendobj\n" % (number, body))
        offset += len(piece)
    yield (
        f"xref\n0 {len(table)}\n{''.join(table)}"
        f"trailer\n<</Size {len(table)}/Root 1 0 R>>\nstartxref\n{offset}\n%%EOF\n"
    ).encode()


def upload(tenant: Tenant, document: Iterator[bytes]) -> str:
    def form() -> Iterator[bytes]:
        field = "--part\r\nContent-Disposition: form-data; name="
        yield f'{field}"image_size"\r\n\r\n{IMAGE_SIZE}\r\n'.encode()
        yield f'{field}"file"; filename="large.pdf"\r\n\r\n'.encode()
        yield from document
        yield b"\r\n--part--\r\n"

    headers = {"Content-Type": "multipart/form-data; boundary=part"}
    reply = tenant.post("/v1/jobs", data=form(), headers=headers)
    assert reply.status_code == 202, reply.text
    return reply.json()["id"]


def note_peaks(deployment: Deployment, peaks: dict[str, int]) -> None:
    """Called as the job runs, because decoding children are replaced now and then."""
    for process in deployment.processes:
        role, parent = process.arguments[0], psutil.Process(process.pid)
        children = ((f"{role}'s largest child", child) for child in parent.children(recursive=True))
        for name, each in ((role, parent), *children):
            with suppress(FileNotFoundError, ProcessLookupError):
                status = Path(f"/proc/{each.pid}/status").read_text()
                if peak := re.search(r"VmHWM:\s*(\d+) kB", status):
                    peaks[name] = max(peaks[name], int(peak[1]) * 1024)


def measure(deployment: Deployment, pages: int, side: int) -> dict[str, int]:
    peaks: dict[str, int] = defaultdict(int)
    with deployment.new_tenant() as tenant:
        job_id = upload(tenant, pdf(pages, side))
        while (job := tenant.read(f"/v1/jobs/{job_id}", wait=0.5))["status"] not in FINAL:
            note_peaks(deployment, peaks)
        assert job["status"] == "succeeded", job
        assert tenant.markdown(job_id).count("<!-- page ") == pages
        read_back = tenant.read(f"/v1/jobs/{job_id}/json")["pages"]
        assert [page["method"] for page in read_back] == ["model"] * pages
    note_peaks(deployment, peaks)
    return peaks


def main() -> int:
    words = PROSE.split()
    peaks = {}
    with (
        tempfile.TemporaryDirectory(prefix="pagemill-memory-") as folder,
        running_servers(Path(folder)) as servers,
        ScriptedServer(script=lambda _: " ".join(random.choices(words, k=WORDS_A_PAGE))) as model,
    ):
        for name, (pages, side) in DOCUMENTS.items():
            with Deployment(servers, Path(folder) / str(pages)) as deployment:
                peaks[name] = measure(deployment.start(model, concurrency=8), pages, side)
            print(f"{name}: done", file=sys.stderr, flush=True)

    baseline = next(iter(peaks.values()))
    print(f"{'Peak MiB (ratio)':28}", *(f"{name:>14}" for name in peaks))
    for role, base in sorted(baseline.items()):
        cells = (f"{run[role] / MIB:7.0f} ({run[role] / base:.2f})" for run in peaks.values())
        print(f"{role:28}", *cells)
    worst = max(run[role] / base for run in peaks.values() for role, base in baseline.items())
    print(f"Largest ratio: {worst:.2f} (target: at most {TARGET})")
    return int(worst > TARGET)


if __name__ == "__main__":
    sys.exit(main())
