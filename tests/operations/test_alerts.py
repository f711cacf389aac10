"""Prometheus itself evaluates the rules on an hour of made-up series."""

import json

import pytest
import yaml

from tests.operations.tools import CHART, output_of, tool

pytestmark = pytest.mark.slow

RULES = CHART / "monitoring/alerts.yml"
# A busy fleet. Each value is a start and a step for every minute.
HEALTHY = {
    "database_up{}": "1+0",
    "redis_up{}": "1+0",
    "bucket_owned{}": "1+0",
    'disk_room_bytes{path="/data"}': "5000000000+0",
    "sweep_age_seconds{}": "1+0",
    "coordinator_backlog{}": "20+0",
    "webhook_overdue_seconds{}": "0+0",
    "oldest_snapshot_seconds{}": "2+0",
    'leases_expired_total{kind="pages"}': "7+0",
    'waiting_pages{model="m"}': "5000+0",
    'oldest_waiting_seconds{model="m"}': "900+0",
    'workers{model="m"}': "2+0",
    'slots{model="m"}': "64+0",
    'slots_in_use{model="m"}': "63+0",
    'sidecar_up{model="m"}': "1+0",
    'pages_total{model="m",outcome="succeeded"}': "0+600",
    'pages_total{model="m",outcome="failed"}': "0+3",
    'http_requests_total{route="/v1/jobs",status="202"}': "0+100",
    'http_requests_total{route="/v1/jobs",status="503"}': "0+1",
}
NO_FLEET = {
    'workers{model="m"}': "0+0",
    'slots{model="m"}': "0+0",
    'slots_in_use{model="m"}': "0+0",
}
FAULTS = {
    "PagemillApiDown": {"database_up{}": None},
    "PagemillDatabaseDown": {"database_up{}": "0+0"},
    "PagemillRedisDown": {"redis_up{}": "0+0"},
    "PagemillBucketNotOwned": {"bucket_owned{}": "0+0"},
    "PagemillDiskFull": {'disk_room_bytes{path="/data"}': "3000-100"},
    "PagemillCoordinatorDown": {"sweep_age_seconds{}": "0+60"},
    "PagemillNoWorkers": NO_FLEET,
    "PagemillApiErrors": {'http_requests_total{route="/v1/jobs",status="503"}': "0+20"},
    "PagemillSidecarDown": {'sidecar_up{model="m"}': "0+0"},
    "PagemillServerQuarantined": {
        'server_quarantined{model="m",server="gpu-7:8000",reason="fails"}': "1+0"
    },
    "PagemillSlotsIdle": {'slots_in_use{model="m"}': "20+0"},
    "PagemillBacklogOld": {'oldest_waiting_seconds{model="m"}': "3000+60"},
    "PagemillPagesFailing": {'pages_total{model="m",outcome="failed"}': "0+60"},
    "PagemillLeasesExpiring": {'leases_expired_total{kind="pages"}': "0+5"},
    "PagemillCoordinatorBehind": {"coordinator_backlog{}": "400+50"},
    "PagemillWebhooksOverdue": {"webhook_overdue_seconds{}": "0+60"},
    "PagemillOldSnapshot": {"oldest_snapshot_seconds{}": "0+60"},
}
QUIET = {
    "busy": {},
    "scaled to zero": NO_FLEET | {'waiting_pages{model="m"}': "0+0"},
    "little to do": {'waiting_pages{model="m"}': "3+0", 'slots_in_use{model="m"}': "3+0"},
}


def scenario(name, changes, firing):
    series = [
        {"series": f"pagemill_{selector}", "values": f"{values}x60"}
        for selector, values in (HEALTHY | changes).items()
        if values
    ]
    expectation = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "1h",
        "exp_samples": [{"labels": f'{{alertname="{alert}"}}', "value": 1} for alert in firing],
    }
    return {
        "name": name,
        "interval": "1m",
        "input_series": series,
        "promql_expr_test": [expectation],
    }


def test_each_fault_fires_its_alert_alone_and_a_sound_service_fires_none(tmp_path):
    (group,) = yaml.safe_load(RULES.read_text())["groups"]
    assert set(FAULTS) == {rule["alert"] for rule in group["rules"]}
    scenarios = [scenario(alert, changes, [alert]) for alert, changes in FAULTS.items()]
    scenarios += [scenario(name, changes, []) for name, changes in QUIET.items()]
    suite = tmp_path / "suite.yml"
    suite.write_text(json.dumps({"rule_files": [str(RULES)], "tests": scenarios}))

    output_of(tool("promtool"), "check", "rules", RULES)
    assert "SUCCESS" in output_of(tool("promtool"), "test", "rules", suite)
