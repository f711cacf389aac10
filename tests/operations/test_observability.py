"""One job, with a failed page, a retried page and a webhook, as its operator sees it."""

import json
import re
from collections import Counter
from types import SimpleNamespace

import promql_parser as promql
import pytest
import requests
import yaml
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from pagemill_core.ports import free_port
from pagemill_worker.runtime import metrics as worker_metrics
from tests.operations.tools import CHART, ROOT
from tests.support.deployment import Deployment
from tests.support.model_server import HttpError, ScriptedServer, in_turn
from tests.support.numbered_pages import number_of, numbered_document, read_number
from tests.support.waiting import wait_until
from tests.support.web_peer import WebPeer

pytestmark = pytest.mark.slow

TRACE, CALLER = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
TRACED = {"traceparent": f"00-{TRACE}-{CALLER}-01"}
ALERTS = yaml.safe_load((CHART / "monitoring/alerts.yml").read_text())["groups"][0]["rules"]
DASHBOARD = json.loads((CHART / "monitoring/dashboard.json").read_text())
MANUAL = (ROOT / "docs/monitoring.md").read_text()
ADDED_BY_PROMETHEUS = {"namespace", "instance"}


@pytest.fixture(scope="module")
def seen(servers, tmp_path_factory):
    second_page = in_turn(HttpError(500), "Read at the second attempt.")

    def script(request):
        answer = {2: second_page, 3: lambda _: HttpError(400)}.get(number_of(request), read_number)
        return answer(request)

    with (
        WebPeer() as peer,
        ScriptedServer(script=script) as model,
        Deployment(servers, tmp_path_factory.mktemp("seen"), otlp_endpoint=peer.url) as site,
    ):
        site.env["OTEL_BSP_SCHEDULE_DELAY"] = "50"
        ports = free_port(), free_port()
        site.start_api()
        site.start_coordinator(metrics_port=ports[0])
        worker = site.start_worker(model, metrics_port=ports[1])
        site.wait_for_api()
        tenant = site.new_tenant()
        job = tenant.convert(numbered_document(3), headers=TRACED, webhook_url=f"{peer.url}/hook")
        assert job["status"] == "partial"
        wait_until(lambda: '"delivered"' in site.coordinator.log, what="the webhook")
        wait_until(lambda: worker.log.count('"event": "page"') == 4, what="the last page's line")
        yield SimpleNamespace(
            site=site, worker=worker, peer=peer, job=job["id"], ports=(site.port, *ports)
        )


@pytest.fixture(scope="module")
def scraped(seen):
    texts = (requests.get(f"http://127.0.0.1:{port}/metrics").text for port in seen.ports)
    return [family for text in texts for family in text_string_to_metric_families(text)]


@pytest.fixture(scope="module")
def labels_of(scraped):
    labels = {sample.name: set(sample.labels) for family in scraped for sample in family.samples}
    # No page of this job is warned of, and a counter with labels shows none until it has counted.
    labels["pagemill_page_warnings_total"] = set(worker_metrics.PAGE_WARNINGS._labelnames)
    assert "pagemill_page_warnings" in {family.name for family in scraped}
    # Nor is a server quarantined. tests/faults/test_sick_servers.py sees this one's labels.
    labels["pagemill_server_quarantined"] = {"model", "server", "reason"}
    assert "pagemill_server_quarantined" in {family.name for family in scraped}
    return labels


def test_every_log_line_is_json_and_a_page_s_lines_carry_job_page_and_attempt(seen):
    lines = [json.loads(line) for p in seen.site.processes for line in p.log.splitlines()]
    assert all({"event", "level", "timestamp"} <= line.keys() for line in lines)
    about_pages = [line for line in lines if line["event"] == "page"]
    assert sorted((x["job"], x["page"], x["attempt"], x["outcome"]) for x in about_pages) == [
        (seen.job, 1, 1, "succeeded"),
        (seen.job, 2, 1, "backed_off"),
        (seen.job, 2, 2, "succeeded"),
        (seen.job, 3, 1, "failed"),
    ]
    stages = {line["stage"] for line in lines if line.get("job") == seen.job and "stage" in line}
    assert stages == {"split", "assemble"}
    assert "second attempt" not in seen.site.logs


def test_one_trace_runs_from_the_caller_through_submit_to_the_webhook(seen):
    def spans():
        exports = [call.body for call in seen.peer.calls if call.path == "/v1/traces"]
        return [
            span
            for export in map(ExportTraceServiceRequest.FromString, exports)
            for resource in export.resource_spans
            for scope in resource.scope_spans
            for span in scope.spans
        ]

    expected = Counter(submit=1, split=1, page=4, assemble=1, webhook=1)
    wait_until(lambda: Counter(span.name for span in spans()) >= expected, what="all spans")
    submit, *later = sorted(spans(), key=lambda span: span.name != "submit")
    assert {span.trace_id.hex() for span in spans()} == {TRACE}
    assert submit.parent_span_id.hex() == CALLER
    assert {span.parent_span_id for span in later} == {submit.span_id}


def test_nothing_is_traced_by_default(service, tenant):
    job = tenant.convert(numbered_document(1), headers=TRACED)
    query = "SELECT trace_parent FROM jobs WHERE public_id = :id"
    assert service.database.one(query, id=job["id"]) == (None,)


def test_the_metrics_count_what_happened(scraped):
    def total(name, **labels):
        samples = (sample for family in scraped for sample in family.samples)
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    assert total("pagemill_pages_total", outcome="succeeded") == 2
    assert total("pagemill_pages_total", outcome="failed") == 1
    assert total("pagemill_page_errors_total", code="model_error") == 1
    assert total("pagemill_page_stage_seconds_count", stage="inference") == 4
    assert total("pagemill_tokens_total", kind="completion") > 0
    assert total("pagemill_jobs_total", status="partial") == 1
    assert total("pagemill_webhook_attempts_total", outcome="delivered") == 1
    assert total("pagemill_sidecar_up") == 1


def labels_after(expression, labels_of):
    """The labels of an expression's result. Fails on a metric or label that does not exist."""
    match expression:
        case promql.VectorSelector(name=name, matchers=matchers):
            labels = labels_of[name] | ADDED_BY_PROMETHEUS
            assert {matcher.name for matcher in matchers.matchers} <= labels
            return labels
        case promql.AggregateExpr(expr=inner, modifier=modifier):
            kept = set(modifier.labels) if modifier else set()
            assert kept <= labels_after(inner, labels_of)
            return kept
        case promql.MatrixSelector(vector_selector=inner) | promql.ParenExpr(expr=inner):
            return labels_after(inner, labels_of)
        case promql.Call(args=[*_, inner]):
            return labels_after(inner, labels_of)
        case promql.BinaryExpr(lhs=left, rhs=promql.NumberLiteral()):
            return labels_after(left, labels_of)
        case promql.BinaryExpr(lhs=promql.NumberLiteral(), rhs=right):
            return labels_after(right, labels_of)
        case promql.BinaryExpr(lhs=left, rhs=right):
            # Sides with different labels match nowhere, and the result is silently empty.
            labels = labels_after(left, labels_of)
            assert labels == labels_after(right, labels_of)
            return labels
    raise AssertionError(f"unforeseen in {expression}")


@pytest.mark.parametrize("alert", ALERTS, ids=lambda alert: alert["alert"])
def test_an_alert_uses_only_what_is_exported_and_has_its_remedy(alert, labels_of):
    labels = labels_after(promql.parse(alert["expr"]), labels_of)
    assert set(re.findall(r"\$labels\.(\w+)", alert["annotations"]["summary"])) <= labels
    assert f"| `{alert['alert']}` |" in MANUAL


def test_the_dashboard_uses_only_what_is_exported(labels_of):
    targets = [target for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
    assert targets
    for target in targets:
        expression = promql.parse(target["expr"].replace("$__rate_interval", "1m"))
        legend = re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))
        assert set(legend) <= labels_after(expression, labels_of), target
    for metric, label in re.findall(r"label_values\((\w+), (\w+)\)", str(DASHBOARD)):
        assert label in labels_of[metric] | ADDED_BY_PROMETHEUS


def test_the_manual_lists_exactly_the_exported_metrics(scraped):
    exported = {
        family.name + ("_total" if family.type == "counter" else "")
        for family in scraped
        if family.name.startswith("pagemill_") and not family.name.endswith("_created")
    }
    assert set(re.findall(r"`(pagemill_\w+)`", MANUAL)) == exported
