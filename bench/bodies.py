"""The API's peak memory while many 60 MiB JSON bodies come at once, as ratios to one such body.

    ./run python -m bench.bodies

Each row gets a fresh API process. The figure is the kernel's own high-water mark of resident
memory, so this needs Linux. No worker runs: the requests of other protocols wait, as in a backlog.
"""

import base64
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.deployment import Deployment
from tests.support.servers import running_servers
from tests.support.tenant import Tenant

TARGET = 2.5
MIB = 2**20
PDF, NO_DOCUMENT = b"%PDF-1.7\n", b"\x7fELF"
JOB = ("/v1/jobs", b'{"base64": "%b"}')
OCR = ("/v1/ocr", b'{"document": {"document_url": "data:;base64,%b"}}')
CHAT = (
    "/v1/chat/completions",
    b'{"messages": [{"role": "user", "content": [{"type": "file", "file": {"file_data": "%b"}}]}]}',
)
# Route, the document's first bytes, bodies, tenants, and the status that each must get.
RUNS = {
    "1 job": (JOB, PDF, 1, 1, 202),
    "10 jobs, one tenant": (JOB, PDF, 10, 1, 202),
    "20 jobs, ten tenants": (JOB, PDF, 20, 10, 202),
    "30 refused, ten tenants": (JOB, NO_DOCUMENT, 30, 10, 415),
    "10 to /v1/ocr": (OCR, PDF, 10, 5, 409),
    "10 to /v1/chat/completions": (CHAT, PDF, 10, 5, 409),
}


def peak_bytes(pid: int) -> int:
    return int(re.findall(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())[0]) * 1024


def measure(deployment: Deployment, path: str, body: bytes, count: int, tenants: int) -> set[int]:
    users = [deployment.new_tenant() for _ in range(tenants)]
    headers = {"Content-Type": "application/json", "Pagemill-Stall-Timeout": "20"}

    def send(number: int) -> int:
        user = users[number % tenants]
        with Tenant(user.url, user.name, user.key) as session:
            return session.post(path, data=body, headers=headers, timeout=600).status_code

    with ThreadPoolExecutor(count) as threads:
        return set(threads.map(send, range(count)))


def main() -> int:
    peaks = []
    print(f"{'At once':28} Peak MiB (ratio)")
    with (
        tempfile.TemporaryDirectory(prefix="pagemill-bodies-") as folder,
        running_servers(Path(folder)) as servers,
    ):
        for name, ((path, shape), start, count, tenants, status) in RUNS.items():
            body = shape % base64.b64encode(start.ljust(45 * MIB, b"\0"))
            with Deployment(servers, Path(folder) / str(len(peaks))) as deployment:
                deployment.start_api()
                deployment.wait_for_api()
                assert measure(deployment, path, body, count, tenants) == {status}
                peaks.append(peak_bytes(deployment.api.pid))
            print(f"{name:28} {peaks[-1] / MIB:8.0f} ({peaks[-1] / peaks[0]:.2f})", flush=True)
    worst = max(peaks) / peaks[0]
    print(f"Largest ratio: {worst:.2f} (target: at most {TARGET})")
    return int(worst > TARGET)


if __name__ == "__main__":
    sys.exit(main())
