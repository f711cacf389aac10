"""Pages a second: against the baseline on real pages, and the ceiling on tiny ones."""

from collections.abc import Sequence
from statistics import median

from bench.speed import workloads
from bench.speed.baseline import Baseline
from bench.speed.cpu import Account
from bench.speed.rig import ROUNDS, Rig, say, spread
from bench.speed.service import Service
from bench.speed.simulator import Hardware
from bench.speed.workloads import File, count_pages

PAGES_A_ROUND = 54
TINY_REPLIES = Hardware(tokens=8)


def real_files(rig: Rig) -> None:
    """Real pages on an instant server against the baseline, each file as its own job."""
    files = workloads.repeated(rig.documents, rig.scaled(PAGES_A_ROUND))
    _against_baseline(rig, files, "each file a job", 2.5)


def real_long(rig: Rig) -> None:
    """The same pages, bound into one long PDF."""
    pages = count_pages(workloads.repeated(rig.documents, rig.scaled(PAGES_A_ROUND)))
    _against_baseline(rig, [workloads.one_long_pdf(rig.documents, pages)], "one long PDF", 4)


def _against_baseline(rig: Rig, files: Sequence[File], shape: str, least: float) -> None:
    with rig.simulated(Hardware(), rig.documents) as service:
        baseline = Baseline(service.simulation.urls[0], rig.profile)
        baseline.convert(workloads.one_page_files(rig.documents, 2))
        service.warm_up(workloads.one_page_files(rig.documents, rig.scaled(PAGES_A_ROUND // 2)))
        ours, theirs = _in_turn(service, baseline, files)
        say(service.describe_replies())
    ratios = [slow / fast for fast, slow in zip(ours.seconds, theirs.seconds, strict=True)]
    rig.judge(
        f"Pages/s against the baseline, {shape} (simulated)",
        f"{spread(ratios)} times",
        f"at least {least} with verify=off",
        is_met=median(ratios) >= least,
    )


def real_server(rig: Rig, url: str, api_key: str | None, files: Sequence[File]) -> None:
    """Wall time on a real model server, against the baseline with the same profile's request."""
    with rig.deploy(server_api_key=api_key or "") as deployment:
        service = Service(rig.servers, deployment, rig.profile.name, rig.verify, [url])
        service.warm_up([workloads.generated_strip()])
        ours, theirs = _in_turn(service, Baseline(url, rig.profile, api_key), files)
    say(f"Pagemill failed {service.page_counts['failed']} pages; the baseline checks none")
    rig.judge(
        f"Wall time on a real server, {rig.profile.name}",
        f"{spread(ours.seconds)} s, the baseline {spread(theirs.seconds)} s",
        "no slower than the baseline's slowest round",
        is_met=median(ours.seconds) <= max(theirs.seconds),
    )


def _in_turn(
    service: Service, baseline: Baseline, files: Sequence[File]
) -> tuple[Account, Account]:
    ours, theirs = service.account(), Account(service.client_cpu_seconds)
    turns = [(ours, service.convert), (theirs, baseline.convert)]
    for _ in range(ROUNDS):
        for account, convert in turns:
            with account.round():
                convert(files)
        turns.reverse()
    say(f"{ROUNDS} rounds of {count_pages(files)} pages in {len(files)} files")
    _describe("Pagemill", ours, count_pages(files))
    _describe("Baseline", theirs, count_pages(files))
    return ours, theirs


def tiny(rig: Rig) -> None:
    """Tiny pages on an instant server: the ceiling of ledger, broker and storage."""
    document = workloads.generated_tiff(rig.scaled(500), workloads.TINY)
    singles = [workloads.generated_tiff(1, workloads.TINY)] * rig.scaled(100)
    with rig.simulated(TINY_REPLIES) as service:
        service.warm_up(singles[:20])
        as_one, as_jobs = service.account(), service.account()
        for _ in range(ROUNDS):
            with as_one.round():
                service.convert([document])
        with as_jobs.round():
            service.convert(singles)
    _describe(f"One job of {document.pages} pages", as_one, document.pages)
    _describe(f"{len(singles)} one-page jobs", as_jobs, len(singles))


def _describe(name: str, account: Account, pages: int) -> list[float]:
    rates = [pages / seconds for seconds in account.seconds]
    say(f"{name}: {spread(rates)} pages/s; {account.describe_cpu(pages)}")
    return rates
