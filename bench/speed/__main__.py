"""Measures Pagemill's speed against its targets. bench/README.md explains the method."""

import argparse
import os
import signal
import tempfile
import time
from collections.abc import Callable
from functools import partial, update_wrapper
from pathlib import Path

from bench.speed import claims, demand, full_slots, latency, scans, throughput, workloads
from bench.speed.rig import Rig, say
from bench.speed.simulation import ROOT
from bench.speed.transcripts import Transcripts
from pagemill_core.errors import PagemillError
from pagemill_worker.profiles.catalogue import load_catalogue
from tests.support.servers import running_servers

Scenario = Callable[[Rig], None]

SCENARIOS: dict[str, Scenario] = {
    scenario.__name__.replace("_", "-"): scenario
    for scenario in (
        throughput.real_files,
        throughput.real_long,
        scans.scans_sample,
        scans.scans_full,
        scans.scans_off,
        throughput.tiny,
        full_slots.occupancy_long,
        full_slots.occupancy_jobs,
        full_slots.occupancy_scans,
        full_slots.waiting_requests,
        full_slots.large_card,
        full_slots.fleet_long,
        full_slots.fleet_jobs,
        latency.first_page,
        latency.one_page,
        demand.demand,
        # Last, since Postgres goes on writing out a million rows for a while.
        claims.claims,
    )
}
SIMULATED_MODEL = "lightonocr-2"


def make_parser() -> argparse.ArgumentParser:
    listing = (f"  {name:18}{scenario.__doc__}" for name, scenario in SCENARIOS.items())
    parser = argparse.ArgumentParser(
        prog="./run python -m bench.speed",
        description=__doc__,
        epilog="\n".join(["scenarios:", *listing]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("scenarios", nargs="*", metavar="SCENARIO", help="default: all")
    add(
        "--documents",
        type=Path,
        metavar="FOLDER",
        default=ROOT / "examples/report.pdf",
        help="the real pages; default: examples/report.pdf",
    )
    add("--scale", type=float, default=1, help="multiplies the work; below 1 nothing is judged")
    add(
        "--verify",
        choices=("off", "sample", "full"),
        default="off",
        help="the check of real pages, where a scenario names none; default: off",
    )
    add("--server", metavar="URL", help="compare wall time on this real model server instead")
    add("--model", help="the profile that --server serves")
    add("--strips", type=int, metavar="N", help="send --server N one-line pages, not documents")
    return parser


def main() -> None:
    parser = make_parser()
    options = parser.parse_args()
    if unknown := set(options.scenarios) - set(SCENARIOS):
        parser.error(f"there is no scenario {min(unknown)}; choose from {', '.join(SCENARIOS)}")
    if bool(options.server) != bool(options.model) or (options.strips and not options.server):
        parser.error("--server and --model go together, and --strips needs both")
    if options.server and options.scenarios:
        parser.error("the scenarios use the simulator; leave them out with --server")
    if not options.scale > 0 or (options.strips is not None and options.strips < 1):
        parser.error("--scale and --strips must be above 0")
    try:
        profile = load_catalogue().require(options.model or SIMULATED_MODEL)
    except PagemillError as error:
        parser.error(str(error))
    if profile.layout:
        parser.error(f"{profile.name} sends several requests a page, which the baseline cannot")
    if not (documents := workloads.read_documents(options.documents)):
        parser.error(f"there is no PDF or image in {options.documents}")

    chosen = {
        name: run for name, run in SCENARIOS.items() if name in (options.scenarios or SCENARIOS)
    }
    if options.server:
        strips = [workloads.generated_strip()] * (options.strips or 0)
        compare = partial(
            throughput.real_server,
            url=options.server,
            api_key=os.environ.get("PAGEMILL_SERVER_API_KEY"),
            files=strips or documents,
        )
        chosen = {"server": update_wrapper(compare, throughput.real_server)}

    pages = workloads.count_pages(documents)
    print(f"{pages} real pages in {len(documents)} files. Figures are median (least to greatest).")
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}; it should be near 0.")
    with (
        tempfile.TemporaryDirectory(prefix="pagemill-speed-") as directory,
        running_servers(Path(directory, "servers")) as servers,
    ):
        transcripts = Transcripts(profile.image)
        rig = Rig(
            servers, Path(directory), profile, documents, options.scale, options.verify, transcripts
        )
        for name, scenario in chosen.items():
            print(f"\n{name}: {scenario.__doc__}", flush=True)
            began = time.monotonic()
            scenario(rig)
            say(f"({time.monotonic() - began:.0f} s)")
    if len(chosen) > 1:
        print("\nSummary", *rig.verdicts, sep="\n   ")


if __name__ == "__main__":
    # As on Ctrl-C, every process is then stopped on the way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    main()
