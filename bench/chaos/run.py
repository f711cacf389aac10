"""One run. Its clock is the number of pages read, so a slow machine only makes it longer."""

import random
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from bench.chaos import checks
from bench.chaos.cluster import Cluster, kind_of, part_names, running_cluster
from bench.chaos.faults import Fault, inflict, plan_faults
from bench.chaos.losses import Losses
from bench.chaos.orders import Clients, Order, plan_orders
from bench.chaos.receiver import Receiver
from pagemill_core.errors import SetupError
from pagemill_core.postgres.database import DatabaseUnavailable
from tests.support.waiting import wait_until

CLIENTS = 4
LEAST_BACKLOG_PAGES = 40
STALL_SECONDS = 180


@dataclass(frozen=True, slots=True, kw_only=True)
class Plan:
    seed: int = 1
    pages: int = 10_000
    faults: int = 128
    workers: int = 3
    lease_seconds: float = 4


@dataclass(slots=True)
class Report:
    violations: list[str] = field(default_factory=list)
    faults: Counter[tuple[str, str]] = field(default_factory=Counter)
    figures: dict[str, int] = field(default_factory=dict)


def run_chaos(plan: Plan, directory: Path, say: Callable[[str], None] = print) -> Report:
    chance = random.Random(plan.seed)
    orders = plan_orders(chance, plan.pages)
    faults = plan_faults(
        chance,
        part_names(plan.workers),
        count=plan.faults,
        pages=plan.pages,
        lease_seconds=plan.lease_seconds,
    )
    with (
        Receiver() as receiver,
        running_cluster(
            directory,
            workers=plan.workers,
            lease_seconds=plan.lease_seconds,
            disk_megabytes=128 + plan.pages // 25,
            losses=Losses(chance),
        ) as cluster,
    ):
        run = _Run(cluster, receiver, orders, faults, say)
        violations = run.report.violations
        try:
            run.play(backlog=max(LEAST_BACKLOG_PAGES, plan.pages // 50))
            run.check()
            violations += checks.check_capacity(cluster.deployment.new_tenant(), plan.workers)
        except (SetupError, RuntimeError, TimeoutError) as failure:
            violations.append(f"the run was cut short: {failure}")
    violations += checks.check_logs(cluster.logs)
    return run.report


class _Run:
    def __init__(
        self,
        cluster: Cluster,
        receiver: Receiver,
        orders: list[Order],
        faults: list[Fault],
        say: Callable[[str], None],
    ) -> None:
        self._cluster, self._receiver, self._orders, self._say = cluster, receiver, orders, say
        self._database = cluster.deployment.database
        self._clients = Clients(cluster.deployment, receiver, orders)
        self._orders_to_come, self._faults_to_come = deque(orders), deque(faults)
        self._submissions: list[Future[None]] = []
        self._under_fault: dict[str, Future[None]] = {}
        self._ended: set[str] = set()
        self._unseen: set[int] = set()
        self.report = Report()

    def play(self, backlog: int) -> None:
        began = last_moved = time.monotonic()
        progress = None
        with (
            ThreadPoolExecutor(CLIENTS) as clients,
            ThreadPoolExecutor(len(self._cluster.parts)) as saboteurs,
        ):
            try:
                while not self._is_over():
                    pages = self._pages_dealt_with()
                    self._strike(saboteurs, pages)
                    self._submit(clients, pages, backlog)
                    self._collect()
                    before, progress = progress, (pages, len(self._receiver.deliveries))
                    if progress != before:
                        last_moved = time.monotonic()
                    elif time.monotonic() - last_moved > STALL_SECONDS:
                        raise TimeoutError(
                            f"nothing moved for {STALL_SECONDS} s: {self._backlog()}"
                        )
                    time.sleep(0.05)
            finally:
                if not self._is_over():
                    self._clients.give_up.set()
        self.report.figures["seconds"] = round(time.monotonic() - began)

    def check(self) -> None:
        database, orders = self._database, self._orders
        # A connection from before the last restart of Postgres fails once.
        database.close()
        self._clients.tenants[0].get("/v1/jobs")
        losses = self._cluster.losses
        self._cluster.deployment.wait_for_workers(self._cluster.workers)
        self.report.violations += checks.check_results(self._clients, orders, losses)
        states = {order.id: checks.final_state(self._clients, order) for order in orders}
        unsent = "SELECT 1 FROM webhooks WHERE status = 'pending' LIMIT 1"
        wait_until(lambda: not database.row(unsent), what="the webhooks of healed jobs")
        retried = database.rows(
            """SELECT filename, number, attempts FROM jobs j JOIN pages p ON p.job_id = j.id
               WHERE attempts > 1"""
        )
        self.report.violations += [
            *checks.check_ledger(database, orders, losses.jobs()),
            *checks.check_attempts(retried, orders, self._cluster.spoilt.counts()),
            *checks.check_webhooks(self._receiver, orders, states),
        ]
        ends = database.one(
            """SELECT sum(pages_succeeded)::int AS pages, count(*) FILTER (WHERE healings > 0)
                      AS healed, count(*) FILTER (WHERE status <> 'succeeded') AS incomplete
               FROM jobs"""
        )
        pages = sum(len(document.serials) for order in orders for document in order.documents)
        readings = self._cluster.journal.counts().values()
        returns = database.rows(
            "SELECT reason, count(*) FROM events WHERE type = 'page.pending' GROUP BY 1 ORDER BY 1"
        )
        deliveries = self._receiver.deliveries.values()
        self.report.figures |= {
            "jobs": sum(len(order.documents) for order in orders),
            "batches": sum(order.kind == "batch" for order in orders),
            "pages that came back": ends.pages,
            "pages named as lost with their source": pages - ends.pages,
            "sicknesses that ended in a quarantine": len(self._cluster.quarantines),
            "objects removed or damaged": len(losses.keys),
            "jobs reopened to heal": ends.healed,
            "jobs that ended without all their pages": ends.incomplete,
            "pages sent to the model more than once": sum(count > 1 for count in readings),
            **{f"pages put back: {reason}": count for reason, count in returns},
            "webhooks": len(deliveries),
            "webhooks received more than once": sum(
                len(each) - len(set(each)) for each in deliveries
            ),
            **{f"submissions repeated: {why}": n for why, n in self._clients.setbacks.items()},
        }

    def _pages_dealt_with(self) -> int:
        """Those that the model has seen, and those that ended unseen, without their source."""
        seen = self._cluster.journal.counts()
        for order in self._orders:
            if order.id in self._receiver.deliveries and order.id not in self._ended:
                self._ended.add(order.id)
                self._unseen |= {s for d in order.documents for s in d.serials if s not in seen}
        return len(seen) + sum(serial not in seen for serial in self._unseen)

    def _is_over(self) -> bool:
        return not (
            self._faults_to_come or self._orders_to_come or self._under_fault or self._submissions
        ) and all(order.id in self._receiver.deliveries for order in self._orders)

    def _strike(self, saboteurs: ThreadPoolExecutor, pages: int) -> None:
        faults = self._faults_to_come
        while faults and faults[0].after_pages <= pages and faults[0].part not in self._under_fault:
            fault = faults.popleft()
            self._say(f"{time.strftime('%X')} page {pages}: {fault.action} {fault.part}")
            self._under_fault[fault.part] = saboteurs.submit(inflict, self._cluster, fault)
            self.report.faults[kind_of(fault.part), fault.action] += 1

    def _submit(self, clients: ThreadPoolExecutor, pages: int, backlog: int) -> None:
        """Holds work back while a fault is overdue, so that some is left for every fault."""
        if self._faults_to_come:
            pages = min(pages, self._faults_to_come[0].after_pages)
        orders = self._orders_to_come
        while orders and orders[0].first_serial < pages + backlog:
            self._submissions.append(clients.submit(self._clients.place, orders.popleft()))

    def _collect(self) -> None:
        for submission in [each for each in self._submissions if each.done()]:
            self._submissions.remove(submission)
            submission.result()
        for name, part in self._cluster.parts.items():
            if fault := self._under_fault.get(name):
                if fault.done():
                    self._under_fault.pop(name).result()
            elif (status := part.exit_status()) is not None:
                raise part.failure(f"ended by itself with the status {status}")

    def _backlog(self) -> str:
        with suppress(DatabaseUnavailable):
            self._database.close()
            jobs = self._database.rows(
                """SELECT public_id, status, stage, error_code, pages_pending, pages_running
                   FROM jobs WHERE status <> 'succeeded' LIMIT 10"""
            )
            return str([job._asdict() for job in jobs])
        return "the database is down"
