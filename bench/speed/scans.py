"""What the second reader costs, on a long PDF of scans."""

from bench.speed import workloads
from bench.speed.baseline import Baseline
from bench.speed.cpu import Account
from bench.speed.rig import Rig, say
from bench.speed.simulator import Hardware

PAGES = 36
PAGES_A_SECOND_OF_A_GPU = 5.7
"""What the default model's makers publish for an H100."""


def scans_sample(rig: Rig) -> None:
    """The host's CPU for a long PDF of scans with the default check, against the baseline's."""
    ours, theirs = _host_seconds_a_page(rig, "sample")
    rig.judge(
        "The host's CPU for a scan with verify=sample, against the baseline's (simulated)",
        f"{1000 * ours:.0f} ms against {1000 * theirs:.0f} ms: {ours / theirs:.2f} times",
        "at most 1",
        is_met=ours <= theirs,
    )


def scans_full(rig: Rig) -> None:
    """The same with verify=full."""
    _host_seconds_a_page(rig, "full")


def scans_off(rig: Rig) -> None:
    """The same with verify=off."""
    _host_seconds_a_page(rig, "off")


def _host_seconds_a_page(rig: Rig, verify: str) -> tuple[float, float]:
    """Pagemill's, with Postgres, Redis, S3 and the client in it, and the baseline's."""
    scans = rig.transcripts.scans_among(rig.documents)
    pages = workloads.count_pages(workloads.repeated(scans, rig.scaled(PAGES)))
    files = [workloads.one_long_pdf(scans, pages)]
    with rig.simulated(Hardware(), scans, verify=verify) as service:
        baseline = Baseline(service.simulation.urls[0], rig.profile)
        baseline.convert(workloads.one_page_files(scans, 2))
        service.warm_up(workloads.one_page_files(scans, 6))
        ours, theirs = service.account(), Account(service.client_cpu_seconds)
        with ours.round():
            service.convert(files)
        say(f"{pages} pages, of {workloads.count_pages(scans)} scans; {service.describe_replies()}")
        with theirs.round():
            baseline.convert(files)
    for name, account in (("Pagemill", ours), ("Baseline", theirs)):
        cores = account.host_seconds / pages * PAGES_A_SECOND_OF_A_GPU
        say(f"{name}: {account.describe_cpu(pages)}")
        say(f"{name}: {cores:.1f} cores for a GPU that reads {PAGES_A_SECOND_OF_A_GPU} pages/s")
    return ours.host_seconds / pages, theirs.host_seconds / pages
