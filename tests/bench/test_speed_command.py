import re
import subprocess
import sys

import pytest

from bench.speed.__main__ import SCENARIOS, SIMULATED_MODEL
from bench.speed.rig import ROUNDS
from bench.speed.simulation import ROOT, Simulation
from bench.speed.simulator import Hardware
from bench.speed.transcripts import Transcripts
from bench.speed.workloads import generated_strip
from pagemill_worker.profiles.catalogue import load_catalogue
from tests.support.documents import PROSE, text_image, text_pdf

WITHOUT_TARGET = {
    "demand": "S3 PUT",
    "tiny": "pages/s",
    "scans-full": "cores for a GPU",
    "scans-off": "cores for a GPU",
}
"""The scenarios that only measure, each with words from its figures."""
FAITHFUL = r"(\d+) pages, (\d+) warned; (\d+) faithful replies, (\d+) invented"


def bench(*arguments):
    command = [sys.executable, "-m", "bench.speed", "--scale", "0.02", *map(str, arguments)]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_every_scenario_of_the_speed_benchmark_runs_to_its_figures(tmp_path):
    (tmp_path / "two pages.pdf").write_bytes(text_pdf([PROSE, PROSE]))
    (tmp_path / "scan.png").write_bytes(text_image(PROSE))
    (tmp_path / "truth").mkdir()
    (tmp_path / "truth/scan.txt").write_text(PROSE)
    (tmp_path / "notes.txt").write_text("No document.")

    opening, *reports, _summary = bench("--documents", tmp_path).split("\n\n")

    assert opening.startswith("3 real pages in 2 files")
    assert [report.partition(":")[0] for report in reports] == list(SCENARIOS)
    for report in reports:
        scenario = report.partition(":")[0]
        assert ("; target " in report) == (scenario not in WITHOUT_TARGET)
        assert WITHOUT_TARGET.get(scenario, "") in report
        for pages, *counts in re.findall(FAITHFUL, report):
            assert counts == ["0", pages, "0"], report
    assert re.search(FAITHFUL, reports[0])

    profile = load_catalogue()[SIMULATED_MODEL]
    texts = Transcripts(profile.image).by_image([generated_strip()])
    with Simulation(profile.weights, Hardware(), texts) as server:
        report = bench("--server", server.urls[0], "--model", SIMULATED_MODEL, "--strips", 2)
        assert "Wall time on a real server" in report
        # A warm-up, then both clients' two strips in each round.
        assert len(server.report()["arrivals"]) == 1 + 2 * 2 * ROUNDS
