"""Puts pages through a Pagemill whose parts are killed, stopped, frozen and wiped meanwhile.
Its store's disk is filled, and objects are removed and damaged. Mounting that disk needs root.

    ./run python -m bench.chaos [--seed N] [--pages N] [--faults N]

Postgres, Redis and S3 are real and the run's own. The model server is simulated. The seed fixes
the documents and the faults, though not the instant at which each fault strikes.
"""

import argparse
import shutil
import sys
import tempfile
from dataclasses import fields
from functools import partial
from pathlib import Path

from bench.chaos.faults import ACTIONS, STORE_ACTIONS, WIPE
from bench.chaos.run import Plan, Report, run_chaos

MOST_VIOLATIONS_SHOWN = 40


def show(report: Report) -> None:
    actions = (*ACTIONS, WIPE, *STORE_ACTIONS)
    print(f"\n{report.faults.total()} faults".ljust(13), *actions, sep="  ")
    for kind in sorted({kind for kind, _ in report.faults}):
        counts = (f"{report.faults[kind, action]:{len(action)}}" for action in actions)
        print(f"{kind:12}", *counts, sep="  ")
    print()
    for name, figure in report.figures.items():
        print(f"{figure:7,}  {name}")
    for violation in report.violations[:MOST_VIOLATIONS_SHOWN]:
        print("WRONG:", violation)


def main() -> int:
    parser = argparse.ArgumentParser(
        "python -m bench.chaos", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    for option in fields(Plan):
        flag = f"--{option.name.replace('_', '-')}"
        parser.add_argument(flag, type=option.type, default=option.default, help="(%(default)s)")
    plan = Plan(**vars(parser.parse_args()))
    directory = Path(tempfile.mkdtemp(prefix="pagemill-chaos-"))
    print(f"{plan}, with a simulated model server. Logs: {directory / 'logs'}", flush=True)
    report = run_chaos(plan, directory, partial(print, flush=True))
    show(report)
    if report.violations:
        print(f"FAILED in {len(report.violations)} ways. Logs and data are kept in {directory}")
        return 1
    shutil.rmtree(directory)
    print("PASSED")
    return 0


if __name__ == "__main__":
    sys.exit(main())
