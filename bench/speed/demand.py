"""What a page asks of Postgres, Redis and S3. The relays that count it make this run slow."""

import time
import timeit
from collections.abc import Callable
from contextlib import closing
from functools import partial
from statistics import median

from bench.speed import workloads
from bench.speed.relay import Relay
from bench.speed.rig import Rig, say
from bench.speed.service import Service
from bench.speed.simulator import Hardware
from pagemill_core.postgres.database import Database

READY_FOR_QUERY = b"Z\0\0\0\5"
"""Postgres ends every round trip with it."""
S3_METHODS = ("PUT", "GET", "POST", "HEAD", "DELETE")
IDLE_SECONDS = 4


def demand(rig: Rig) -> None:
    """Statements, commits, WAL, Redis commands and S3 requests for each real page."""
    env, pages = rig.servers.env, rig.scaled(54)
    methods = {method: f"{method} /{env['PAGEMILL_S3_BUCKET']}".encode() for method in S3_METHODS}
    shapes = {
        "one long PDF": [workloads.one_long_pdf(rig.documents, pages)],
        "one-page jobs": workloads.one_page_files(rig.documents, pages),
    }
    with (
        closing(Database(env["PAGEMILL_DATABASE_URL"])) as database,
        Relay(env["PAGEMILL_DATABASE_URL"], {"statements": READY_FOR_QUERY}) as postgres,
        Relay(env["PAGEMILL_S3_ENDPOINT_URL"], methods) as s3,
        rig.simulated(
            Hardware(),
            rig.documents,
            urls={"PAGEMILL_DATABASE_URL": postgres.url, "PAGEMILL_S3_ENDPOINT_URL": s3.url},
        ) as service,
    ):

        def spent_on(work: Callable[[], object]) -> tuple[dict[str, int], float]:
            before, began = _counters(service, database, postgres, s3), time.monotonic()
            work()
            after = _counters(service, database, postgres, s3)
            return {name: after[name] - before[name] for name in after}, time.monotonic() - began

        service.warm_up(shapes["one-page jobs"][:8])
        spent, seconds = spent_on(partial(time.sleep, IDLE_SECONDS))
        idle = {name: count / seconds for name, count in spent.items()}
        columns = {"idle, a second": idle}
        for shape, files in shapes.items():
            spent, seconds = spent_on(partial(service.convert, files))
            columns[shape] = {name: (spent[name] - idle[name] * seconds) / pages for name in spent}
        commit_seconds = _time_commit(database)
    say(f"{'A page, net of idling':28}" + "".join(f"{name:>16}" for name in columns))
    for name in columns["one long PDF"]:
        say(f"{name:28}" + "".join(f"{column[name]:16,.2f}" for column in columns.values()))
    say(f"Updating one row and committing takes {1000 * commit_seconds:.2f} ms here")


def _counters(service: Service, database: Database, postgres: Relay, s3: Relay) -> dict[str, int]:
    log = database.one(
        """SELECT CAST(CAST(pg_snapshot_xmax(pg_current_snapshot()) AS text) AS bigint) AS commits,
                  CAST(pg_current_wal_insert_lsn() - '0/0' AS bigint) AS bytes"""
    )
    return {
        **{f"Postgres {name}": count for name, count in postgres.counts().items()},
        "Postgres writing commits": log.commits,
        "Postgres WAL bytes": log.bytes,
        "Redis commands": service.deployment.redis.info("stats")["total_commands_processed"],
        **{f"S3 {name}": count for name, count in s3.counts().items()},
    }


def _time_commit(database: Database) -> float:
    """About as long as a job's row stays locked when one of its pages moves."""
    database.rows("CREATE TABLE IF NOT EXISTS commit_probe AS SELECT 0 AS count")
    probe = partial(database.rows, "UPDATE commit_probe SET count = count + 1")
    return median(timeit.repeat(probe, number=1, repeat=100))
