"""The time of a submission beside 200 event streams on one running job, as a ratio to none.

    ./run python -m bench.streams [--streams N] [--events-per-second N] [--rounds N]

No model runs: a process of its own plays the worker through the ledger, at a steady pace, and reads
the streams without parsing them. So the load takes little of the machine, and none of the timing
client's interpreter. The conditions take turns, so that other load falls on all alike.
"""

import argparse
import multiprocessing
import selectors
import socket
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from multiprocessing.connection import Connection
from pathlib import Path

from bench.waiters import DOCUMENT, SUBMISSIONS_A_TURN, time_submissions
from pagemill_core.broker.publisher import Broker
from pagemill_core.ledger.jobs import stages
from pagemill_core.ledger.pages import transitions
from pagemill_core.ledger.pages.claims import Claimant
from pagemill_core.postgres.database import Database
from pagemill_core.storage.object_keys import page_key
from tests.support.deployment import Deployment
from tests.support.servers import running_servers
from tests.support.tenant import Tenant

PAGES = 20_000
MODEL = "olmocr-2"


def open_stream(port: int, key: str, job_id: str) -> socket.socket:
    stream = socket.create_connection(("127.0.0.1", port))
    stream.sendall(
        f"GET /v1/jobs/{job_id}/events HTTP/1.1\r\nHost: localhost\r\n"
        f"Authorization: Bearer {key}\r\n\r\n".encode()
    )
    return stream


def make_load(
    env: Mapping[str, str], stream_to: tuple[int, str, str], count: int, pace: int, pipe: Connection
) -> None:
    """Runs the job until told to stop, and then sends each event's delay to the last stream."""
    with ExitStack() as stack:
        broker = stack.enter_context(closing(Broker(env["PAGEMILL_REDIS_URL"])))
        database = Database(env["PAGEMILL_DATABASE_URL"], broker.publish)
        claimant = Claimant(database, model=MODEL, worker="w", sidecar="s", lease_seconds=3600)
        ready = selectors.DefaultSelector()
        streams = [stack.enter_context(open_stream(*stream_to)) for _ in range(count)]
        for stream in streams:
            assert stream.recv(1 << 16).startswith(b"HTTP/1.1 200")
            ready.register(stream, selectors.EVENT_READ)
        pipe.send("running")

        finished_at, delays, last_text = [], [], bytearray()
        due_at = time.monotonic()
        while not pipe.poll():
            if time.monotonic() >= due_at:
                # A page makes two events.
                due_at += 2 / pace
                claim = claimant.claim()
                key = page_key(claim.job_id, claim.number, claim.fence)
                record = transitions.PageRecord(attempts=1, result_key=key, method="model")
                transitions.finish(database, claim, record)
                finished_at.append(time.monotonic())
            for selected, _ in ready.select(due_at - time.monotonic()):
                data = selected.fileobj.recv(1 << 20)
                assert data, "a stream ended"
                if selected.fileobj is streams[-1]:
                    last_text += data
                    arrived = finished_at[len(delays) : last_text.count(b"event: page.succeeded")]
                    delays += [time.monotonic() - moment for moment in arrived]
        pipe.send((len(finished_at), delays))


@contextmanager
def job_running(
    site: Deployment, tenant: Tenant, streams: int, pace: int, delays: list[float]
) -> Iterator[None]:
    job_id = tenant.submit(DOCUMENT, model=MODEL, priority="high")
    claim = stages.claim_stage(site.database, "split", lease_seconds=60)
    stages.record_split(site.database, claim, [range(1, PAGES + 1)])
    context = multiprocessing.get_context("spawn")
    pipe, far_end = context.Pipe()
    stream_to = (site.port, tenant.key, job_id)
    load = context.Process(target=make_load, args=(site.env, stream_to, streams, pace, far_end))
    load.daemon = True
    load.start()
    far_end.close()
    pipe.recv()
    yield
    pipe.send("stop")
    finished, arrived = pipe.recv()
    load.join()
    assert not streams or len(arrived) > finished / 2, "the streams fell behind"
    delays += arrived
    tenant.post(f"/v1/jobs/{job_id}/cancel").raise_for_status()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=200)
    parser.add_argument("--events-per-second", type=int, default=60)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--submissions", type=int, default=SUBMISSIONS_A_TURN, help="in each turn")
    arguments = parser.parse_args()

    times: dict[str, list[float]] = defaultdict(list)
    delays: list[float] = []
    with (
        tempfile.TemporaryDirectory(prefix="pagemill-streams-") as folder,
        running_servers(Path(folder)) as servers,
        Deployment(servers, Path(folder)) as site,
        site.new_tenant() as tenant,
    ):
        site.start_api()
        site.wait_for_api()
        list(time_submissions(tenant, 20))
        for _ in range(arguments.rounds):
            times["empty service"] += time_submissions(tenant, arguments.submissions)
            for count in (0, arguments.streams):
                with job_running(site, tenant, count, arguments.events_per_second, delays):
                    name = f"job with {count} streams"
                    times[name] += time_submissions(tenant, arguments.submissions)

    def figures(sample: list[float]) -> list[float]:
        slow = statistics.quantiles(sample, n=100)[-1]
        return [statistics.median(sample), statistics.fmean(sample), slow]

    empty = figures(times["empty service"])
    print(f"{'a submission, and its ratio':28}{'median':>18}{'mean':>18}{'99th percentile':>18}")
    for name, sample in times.items():
        pairs = zip(figures(sample), empty, strict=True)
        print(f"{name:28}" + "".join(f"{t * 1000:9.1f} ms {t / base:5.2f}" for t, base in pairs))
    print(f"An event reached the last stream after a median of {statistics.median(delays):.2f} s.")


if __name__ == "__main__":
    main()
