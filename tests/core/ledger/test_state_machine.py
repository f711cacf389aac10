"""The ledger against a plain model of it, through any order of events, stale claims included."""

from collections import Counter
from dataclasses import dataclass, field

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from pagemill_core.errors import AllPagesFailed, InvalidState, Truncated
from pagemill_core.ledger.jobs import deletion, job_controls, stages
from pagemill_core.ledger.jobs.retries import Retry, retry_job
from pagemill_core.ledger.pages import leases, transitions
from pagemill_core.ledger.sweep import sweep
from pagemill_core.ledger.tenants.usage import usage_by_model
from pagemill_core.resources import Usage
from pagemill_core.storage.object_keys import page_key
from tests.support.ledger import LEASE, MODEL, Ledger

UNFINISHED = ("pending", "running")
choices = st.integers(0, 1000)


@dataclass
class Page:
    status: str = "pending"
    holder: object = None
    interruptions: int = 0
    strikes: int = 0
    is_cached: bool = False
    result_key: str | None = None
    has_succeeded: bool = False
    was_cached: bool = False

    def end_unread(self, status):
        """A reading that once succeeded stands."""
        self.status, self.holder = "succeeded" if self.has_succeeded else status, None
        self.is_cached = self.was_cached


@dataclass
class Job:
    tenant: str
    pages: dict
    status: str = "queued"
    revision: int = 1
    assembler: object = None
    tokens: int = 0
    webhooks: list = field(default_factory=list)

    @property
    def is_final(self):
        return self.status not in ("queued", "running")

    def count(self, *statuses):
        return sum(page.status in statuses for page in self.pages.values())

    def end(self, status):
        self.status, self.assembler = status, None
        self.webhooks.append((self.revision, f"job.{status}"))


def pick(options, choice):
    """Leans towards the newest, which are the ones that still hold."""
    options = list(options)
    return options[-1 - choice % min(len(options), 3 if choice % 4 else 1000)]


def cache_key(number):
    return f"page {number} of one document".encode()


class LedgerMachine(RuleBasedStateMachine):
    def __init__(self, url, storage):
        super().__init__()
        self.ledger, self.storage = Ledger(url), storage
        self.database = self.ledger.database
        self.jobs, self.claims, self.assemblies, self.deleted = {}, [], [], []
        self.is_swept = False

    def teardown(self):
        self.database.close()

    def held_page(self, claim):
        job = self.jobs.get(claim.job_row)
        page = job and job.pages[claim.number]
        return page if page and page.holder is claim else None

    @initialize(size=st.integers(1, 2), is_swept=st.booleans())
    def begin(self, size, is_swept):
        if is_swept:
            sweep(self.database, lease_seconds=LEASE, retention_days=1)
        self.is_swept = is_swept
        self.submit(size, "a")

    @precondition(lambda self: len(self.jobs) < 3)
    @rule(size=st.integers(1, 2), tenant=st.sampled_from("ab"))
    def submit(self, size, tenant):
        row = self.ledger.add_job(size, tenant, webhook_url="https://receiver.example/")
        self.jobs[row] = Job(tenant, {number: Page() for number in range(1, size + 1)})

    @rule()
    def claim(self):
        self.claim_next()

    def claim_next(self):
        # A sidecar for each claim, so that suspects never hold each other up.
        claim = self.ledger.claimant(f"sidecar-{len(self.claims)}").claim()
        assert bool(claim) == any(job.count("pending") for job in self.jobs.values())
        if not claim:
            return None
        job = self.jobs[claim.job_row]
        page = job.pages[claim.number]
        assert page.status == "pending"
        assert claim.is_suspect == (page.interruptions >= 2)
        assert claim.may_use_cache == (job.revision == 1)
        job.status, page.status, page.holder = "running", "running", claim
        self.claims.append(claim)
        self.check_cache(claim)
        return claim

    def check_cache(self, claim):
        tenant = self.jobs[claim.job_row].tenant
        twins = [job.pages.get(claim.number) for job in self.jobs.values() if job.tenant == tenant]
        cached = {page.result_key for page in twins if page and page.is_cached}
        hit = transitions.find_cached(self.database, claim, cache_key(claim.number))
        assert hit.result_key in cached if cached else hit is None

    @precondition(lambda self: self.claims)
    @rule(choice=choices, how=st.sampled_from(["clean", "warned", "failed"]))
    def finish(self, choice, how):
        claim = pick(self.claims, choice)
        page = self.held_page(claim)
        ended = self.ledger.finish(
            claim,
            error=Truncated("Cut off.") if how == "failed" else None,
            warnings=["disagrees"] if how == "warned" else [],
            usage=Usage(prompt_tokens=1),
            cache_key=cache_key(claim.number),
        )
        assert bool(page) == bool(ended)
        if page:
            job = self.jobs[claim.job_row]
            job.tokens += 1
            is_lone = self.is_swept and (len(job.pages), job.revision) == (1, 1)
            assert (ended == "job") == (is_lone and how != "failed")
            if ended == "job":
                job.end("succeeded")
            if how == "failed":
                page.end_unread("failed")
            else:
                page.status, page.holder, page.is_cached = "succeeded", None, how == "clean"
            if not (how == "failed" and page.has_succeeded):
                page.result_key = page_key(claim.job_id, claim.number, claim.fence)
            page.has_succeeded |= how != "failed"

    @rule(how=st.sampled_from(["clean", "warned", "failed"]))
    def read_a_page(self, how):
        if self.claim_next():
            self.finish(0, how)

    @precondition(lambda self: self.claims)
    @rule(choice=choices, how=st.sampled_from(["expire", "interrupt", "hand_back", "back_off"]))
    def lose(self, choice, how):
        claim = pick(self.claims, choice)
        page = self.held_page(claim)
        if how == "expire":
            moved = self.ledger.expire(claim)
        elif how == "back_off":
            moved = transitions.back_off(
                self.database, claim, attempts=1, reason="", usage=Usage(), delay=0
            )
            leases.release_backed_off(self.database)
        else:
            moved = getattr(transitions, how)(self.database, claim)
        assert bool(moved) == bool(page)
        if page:
            page.strikes += how == "interrupt" and claim.is_suspect
            page.interruptions += how in ("expire", "interrupt")
            page.status, page.holder = "pending", None
            if page.strikes == transitions.STRIKES_TO_FAIL:
                page.end_unread("failed")

    @rule()
    def claim_assembly(self):
        claim = self.ledger.claim_stage("assemble")
        due = [
            row
            for row, job in self.jobs.items()
            if not (job.is_final or job.assembler or job.count(*UNFINISHED))
        ]
        assert claim.job_row in due if due else claim is None
        if claim:
            self.jobs[claim.job_row].assembler = claim
            self.assemblies.append(claim)

    @precondition(lambda self: any(job.assembler for job in self.jobs.values()))
    @rule()
    def lose_assemblers(self):
        self.database.rows(
            "UPDATE jobs SET lease_expires_at = 'epoch' WHERE lease_expires_at > now()"
        )
        stages.expire_leases(self.database)
        for job in self.jobs.values():
            job.assembler = None

    @precondition(lambda self: self.assemblies)
    @rule(choice=choices)
    def conclude(self, choice):
        claim = pick(self.assemblies, choice)
        job = self.jobs.get(claim.job_row)
        holds = bool(job) and job.assembler is claim
        good = job.count("succeeded") if holds else 0
        status = "failed" if not good else "succeeded" if good == len(job.pages) else "partial"
        error = None if good else AllPagesFailed("None.")
        assert holds == stages.conclude(
            self.database, claim, status, error=error, result_key="result", retention_days=1
        )
        if holds:
            job.end(status)

    @precondition(lambda self: self.jobs)
    @rule(choice=choices)
    def cancel(self, choice):
        row, job = pick(self.jobs.items(), choice)
        if job.is_final and job.status != "cancelled":
            with pytest.raises(InvalidState):
                job_controls.cancel_job(self.database, row, retention_days=1)
            return
        job_controls.cancel_job(self.database, row, retention_days=1)
        stopped = [page for page in job.pages.values() if page.status in UNFINISHED]
        for page in stopped:
            page.end_unread("cancelled")
        is_withdrawn = job.revision > 1 and (
            all(page.has_succeeded for page in stopped or job.pages.values())
        )
        if not (job.is_final or is_withdrawn):
            job.end("cancelled")
        elif stopped:
            job.status = "running"

    @precondition(lambda self: self.jobs)
    @rule(choice=choices, chosen=st.sampled_from([None, "1"]))
    def retry(self, choice, chosen):
        row, job = pick(self.jobs.items(), choice)
        if not job.is_final or (job.status == "succeeded" and not chosen):
            with pytest.raises(InvalidState):
                retry_job(self.database, row, Retry(MODEL, {}, chosen))
            return
        retry_job(self.database, row, Retry(MODEL, {}, chosen))
        job.status, job.revision = "queued", job.revision + 1
        for number, page in job.pages.items():
            if number == 1 if chosen else page.status != "succeeded":
                job.pages[number] = Page(
                    result_key=page.result_key,
                    has_succeeded=page.has_succeeded,
                    was_cached=page.is_cached,
                )

    @precondition(lambda self: len(self.jobs) > 1)
    @rule(choice=choices, purged=st.booleans())
    def delete(self, choice, purged):
        row = pick(self.jobs, choice)
        job_id = self.ledger.job(row).id
        self.deleted.append(self.jobs.pop(row))
        deletion.delete_job(self.database, row)
        if purged:
            deletion.purge_job(self.database, self.storage, row, job_id)

    @invariant()
    def usage_is_the_sum_of_all_jobs_ever(self):
        used = usage_by_model(self.database, tenant_id=None, since=None, until=None)
        ever = [*self.jobs.values(), *self.deleted]
        assert sum(row.jobs for row in used) == len(ever)
        assert sum(row.prompt_tokens for row in used) == sum(job.tokens for job in ever)
        assert sum(row.pages_failed for row in used) == sum(job.count("failed") for job in ever)

    @invariant()
    def only_current_claims_are_renewed(self):
        current = [claim for claim in self.claims if self.held_page(claim)]
        assert leases.renew(self.database, self.claims, LEASE) == current

    @invariant()
    def rows_counters_events_and_webhooks_match_the_model(self):
        for row, model in self.jobs.items():
            job, stored = self.ledger.job(row), self.ledger.pages(row)
            assert (job.status, job.revision) == (model.status, model.revision)
            assert job.usage.prompt_tokens == model.tokens
            assert [(page.summary.status, page.result_key) for page in stored] == [
                (page.status, page.result_key) for page in model.pages.values()
            ]
            counts = Counter(page.summary.status for page in stored)
            counts.update(total=len(stored), warned=sum(bool(p.summary.warnings) for p in stored))
            assert Counter(dict(job.page_counts)) == counts

            events = self.ledger.events(row)
            assert [event.number for event in events] == list(range(1, len(events) + 1))
            told = dict.fromkeys(model.pages, "page.pending") | {e.page: e.type for e in events}
            assert told.pop(None) == f"job.{model.status}"
            assert told == {n: f"page.{page.status}" for n, page in model.pages.items()}

            outbox = "SELECT revision, type FROM webhooks WHERE job_id = :job ORDER BY id"
            assert list(map(tuple, self.database.rows(outbox, job=row))) == model.webhooks


@pytest.mark.parametrize("examples", [10, pytest.param(150, marks=pytest.mark.slow)])
@pytest.mark.timeout(900)
def test_the_ledger_behaves_like_its_model(ledger_url, deploy, examples):
    storage = deploy().storage
    run_state_machine_as_test(
        lambda: LedgerMachine(ledger_url, storage),
        settings=settings(
            max_examples=examples,
            stateful_step_count=50,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
