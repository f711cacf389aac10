"""Puts pages through a Pagemill whose parts are killed, stopped, frozen and wiped meanwhile.
Its store's disk is filled, and objects are removed and damaged. Mounting that disk needs root.

    ./run python -m bench.chaos [--seed N] [--pages N] [--faults N]

Postgres, Redis and S3 are real and the run's own. The two model servers are simulated, and fall
sick in turn. The seed fixes the documents and the faults, though not the instant of each.
"""

import argparse
import shutil
import sys
import tempfile
from dataclasses import fields
from functools import partial
from itertools import groupby
from pathlib import Path

from bench.chaos.run import Plan, Report, run_chaos

MOST_VIOLATIONS_SHOWN = 40


def show(report: Report) -> None:
    print(f"\n{report.faults.total()} faults")
    for kind, faults in groupby(sorted(report.faults.items()), key=lambda fault: fault[0][0]):
        print(f"{kind:12}", ", ".join(f"{action} {count}" for (_, action), count in faults))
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
