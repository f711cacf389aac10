"""What must hold after a run. Each check yields what it finds wrong."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench.chaos.bar_pages import bar_pdf, expected_markdown, text_of
from bench.chaos.cluster import SLOTS
from bench.chaos.model import FIRST_UNANSWERED
from bench.chaos.orders import Clients, Document, Order
from bench.chaos.receiver import Receiver
from pagemill_core.database import Database
from pagemill_worker.pages.worker import pages_at_once
from tests.support.tenant import Tenant

_LEDGER_FAULTS = {
    "its counters differ from its pages": """
        SELECT public_id FROM jobs j, LATERAL (
            SELECT count(*) AS pages, count(*) FILTER (WHERE status = 'succeeded') AS succeeded,
                   sum(prompt_tokens) AS prompt, sum(completion_tokens) AS completion
            FROM pages WHERE job_id = j.id) p
        WHERE (pages_total, pages_succeeded, pages_pending + pages_running + pages_failed,
               prompt_tokens, completion_tokens)
              IS DISTINCT FROM (pages, succeeded, 0, prompt, completion)""",
    "its events are not numbered from 1 to its last": """
        SELECT public_id FROM jobs j JOIN events e ON e.job_id = j.id GROUP BY j.id
        HAVING (min(number), max(number), count(*)) <> (1, last_event, last_event)""",
    "its own events are not queued, running and, after all others, succeeded": """
        SELECT public_id FROM jobs j JOIN events e ON e.job_id = j.id AND e.page IS NULL
        GROUP BY j.id HAVING max(number) <> last_event OR
            string_agg(type, ' ' ORDER BY number) <> 'job.queued job.running job.succeeded'""",
    "a page's events are not claims that were each ended once, the last by its success": """
        SELECT DISTINCT public_id FROM jobs j JOIN pages p ON p.job_id = j.id LEFT JOIN (
            SELECT job_id, page, string_agg(type, ' ' ORDER BY number) AS story
            FROM events GROUP BY job_id, page) e ON e.job_id = j.id AND e.page = p.number
        WHERE story IS DISTINCT FROM
            repeat('page.running page.pending ', p.fence - 1) || 'page.running page.succeeded'""",
    "a page spent an attempt on a fault that was not its own": """
        SELECT DISTINCT public_id FROM jobs j JOIN pages p ON p.job_id = j.id WHERE attempts > 1""",
}

# Celery reports each loss of Redis with a traceback, and then reconnects.
_EXPECTED_TRACEBACK = re.compile(r"consumer: Connection to broker lost")
# Two workers may offer a sidecar a suspect at once. The index refuses one, as it is meant to.
_EXPECTED_POSTGRES_ERROR = re.compile(r"pages_one_suspect_per_sidecar|canceling autovacuum")


def check_results(clients: Clients, orders: Sequence[Order]) -> Iterator[str]:
    for order in orders:
        route, check = {"job": ("jobs", _check_job), "batch": ("batches", _check_batch)}[order.kind]
        state = clients.tenants[order.tenant].read(f"/v1/{route}/{order.id}")
        counts, pages = state["page_counts"], sum(len(each.serials) for each in order.documents)
        if (state["status"], counts["total"], counts["succeeded"]) != ("succeeded", pages, pages):
            yield f"{order.id}, of {pages} pages, is {state['status']}: {counts}, {state['error']}"
            continue
        yield from check(clients, order)
        if (replayed := clients.submit(order)) != order.id:
            yield f"a replay of {order.id} gave {replayed}"


def _check_job(clients: Clients, order: Order) -> Iterator[str]:
    tenant = clients.tenants[order.tenant]
    result = tenant.read(f"/v1/jobs/{order.id}/json")
    yield from check_text(order.id, order.documents[0], tenant.markdown(order.id), result)


def _check_batch(clients: Clients, order: Order) -> Iterator[str]:
    bucket, folder = clients.bucket, order.folder("out")
    stems = {folder + document.name: document for document in order.documents}
    written = {key for key, _ in bucket.list(folder)}
    if odd := written ^ {stem + ending for stem in stems for ending in (".md", ".json")}:
        yield f"{order.id}: these outputs are missing or should not be there: {sorted(odd)}"
        return
    for stem, document in stems.items():
        markdown, result = bucket.get(f"{stem}.md").decode(), json.loads(bucket.get(f"{stem}.json"))
        yield from check_text(stem, document, markdown, result)


def check_text(name: str, document: Document, markdown: str, result: dict) -> Iterator[str]:
    if markdown != expected_markdown(document.serials):
        yield f"{name}: the markdown does not hold each page once and in order"
    expected = [(number, text_of(serial)) for number, serial in enumerate(document.serials, 1)]
    if [(page["number"], page["markdown"]) for page in result["pages"]] != expected:
        yield f"{name}: the JSON does not hold each page once and in order"


def check_ledger(database: Database, orders: Sequence[Order]) -> Iterator[str]:
    wanted = sum(len(order.documents) for order in orders)
    if (jobs := database.one("SELECT count(*) AS jobs FROM jobs").jobs) != wanted:
        yield f"{wanted} documents made {jobs} jobs"
    for fault, query in _LEDGER_FAULTS.items():
        yield from (f"{job.public_id}: {fault}" for job in database.rows(query))


def check_webhooks(receiver: Receiver, orders: Sequence[Order]) -> Iterator[str]:
    yield from receiver.forgeries
    for order in orders:
        types = [delivery.type for delivery in set(receiver.deliveries.get(order.id, ()))]
        if types != [f"{order.kind}.succeeded"]:
            yield f"{order.id} sent the webhooks {types}"
    for stranger in receiver.deliveries.keys() - {order.id for order in orders}:
        yield f"{stranger} should have sent no webhook"


def check_capacity(tenant: Tenant, workers: int) -> Iterator[str]:
    """The others would hide a worker that a fault has left with fewer slots, or with none."""
    pages = workers * pages_at_once(SLOTS)
    job_id = tenant.submit(bar_pdf(range(FIRST_UNANSWERED, FIRST_UNANSWERED + pages)))
    try:
        tenant.wait_for_counts(job_id, running=pages)
    except TimeoutError:
        yield f"the workers no longer take {pages} pages: {tenant.job(job_id)['page_counts']}"


def check_logs(folder: Path) -> Iterator[str]:
    for log in sorted(folder.iterdir()):
        for number, line in enumerate(log.read_text(errors="replace").splitlines(), start=1):
            if ("Traceback" in line and not _EXPECTED_TRACEBACK.search(line)) or (
                log.name.startswith("postgres")
                and re.search(r" (ERROR|PANIC): ", line)
                and not _EXPECTED_POSTGRES_ERROR.search(line)
            ):
                yield f"{log.name}:{number}: {_gist(line)}"


def _gist(line: str) -> str:
    try:
        entry = json.loads(line)
        return f"{entry['event'][:100]}: {entry['exception'].splitlines()[-1]}"
    except (ValueError, KeyError):
        return line[:200]
