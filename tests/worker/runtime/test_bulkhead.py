"""When a bulkhead asks the ledger for work, which here is a list."""

from types import SimpleNamespace

from pagemill_worker.coordinator.bulkhead import Bulkhead
from pagemill_worker.runtime.leases import Leases


class Backlog:
    def __init__(self, *due, threads=1, share=9, meanwhile=None):
        """`meanwhile` has the work that comes due, with its ticket, during other work."""
        self.due, self.done, self.claims = list(due), [], 0
        self._share, self._meanwhile = share, meanwhile or {}
        services = SimpleNamespace(database=None, settings=SimpleNamespace(lease_seconds=1))
        leases = Leases(services, renew=None)
        self.bulkhead = Bulkhead(threads, leases, self._claim, self._work, lambda _: not self.due)

    def _claim(self, held):
        self.claims += 1
        return self.due.pop(0) if self.due and len(held) < self._share else None

    def _work(self, name, _):
        if name in self._meanwhile:
            self.due.append(self._meanwhile[name])
            self.bulkhead.serve()
        self.done.append(name)


def test_one_ticket_serves_all_that_is_due_with_no_claim_to_spare():
    backlog = Backlog("a", "b", "c")

    backlog.bulkhead.serve()

    assert (backlog.done, backlog.claims) == (["a", "b", "c"], 3)


def test_a_ticket_that_finds_it_full_is_served_afterwards():
    backlog = Backlog("a", meanwhile={"a": "b"})

    backlog.bulkhead.serve()

    assert backlog.done == ["a", "b"]


def test_a_ticket_for_a_tenant_that_has_its_share_is_served_afterwards():
    backlog = Backlog("a", threads=4, share=1, meanwhile={"a": "b"})

    backlog.bulkhead.serve()

    assert backlog.done == ["a", "b"]
