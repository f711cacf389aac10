import psutil
import pytest

from bench.chaos.cluster import part_names
from bench.chaos.faults import fault_kinds
from bench.chaos.run import Plan, run_chaos


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_every_page_and_webhook_comes_back_through_every_kind_of_fault(tmp_path):
    kinds = fault_kinds(part_names(workers=2))
    children_before = set(psutil.Process().children(recursive=True))

    report = run_chaos(Plan(pages=900, faults=len(kinds), workers=2, lease_seconds=3), tmp_path)

    assert report.violations == [], f"the logs are in {tmp_path / 'logs'}"
    assert set(report.faults) == set(kinds)
    assert report.figures["pages that came back"] > 700
    assert report.figures["objects removed or damaged"] > 0
    assert report.figures["sicknesses that ended in a quarantine"] > 0
    assert report.figures["batches"] > 0
    assert any("put back" in figure for figure in report.figures), "no fault met any work"
    assert set(psutil.Process().children(recursive=True)) <= children_before
