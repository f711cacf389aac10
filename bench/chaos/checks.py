"""What must hold after a run. Each check yields what it finds wrong."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import requests

from bench.chaos.bar_pages import bar_pdf, expected_markdown, text_of
from bench.chaos.cluster import SLOTS
from bench.chaos.losses import Losses
from bench.chaos.model import FIRST_UNANSWERED
from bench.chaos.orders import Clients, Document, Order
from bench.chaos.receiver import Receiver
from pagemill_core.ledger.tenants.usage import usage_by_model
from pagemill_core.postgres.database import Database
from pagemill_worker.page_worker.worker import pages_at_once
from tests.support.tenant import Tenant
from tests.support.waiting import wait_until

_LEDGER_FAULTS = {
    "its counters differ from its pages": """
        SELECT public_id FROM jobs j, LATERAL (
            SELECT count(*) AS pages, count(*) FILTER (WHERE status = 'succeeded') AS succeeded,
                   count(*) FILTER (WHERE status = 'failed') AS failed,
                   sum(prompt_tokens) AS prompt, sum(completion_tokens) AS completion
            FROM pages WHERE job_id = j.id) p
        WHERE (coalesce(pages_total, 0), pages_succeeded, pages_failed,
               pages_pending + pages_running, prompt_tokens, completion_tokens)
              IS DISTINCT FROM
              (pages, succeeded, failed, 0, coalesce(prompt, 0), coalesce(completion, 0))""",
    "its last event is not its end": """
        SELECT public_id FROM jobs j JOIN events e ON e.job_id = j.id AND e.number = last_event
        WHERE type <> 'job.' || status""",
    "a page is warned of, though it could have been read again": """
        SELECT DISTINCT public_id FROM jobs j JOIN pages p ON p.job_id = j.id
        WHERE warnings <> '{}' AND retry_error_code IS DISTINCT FROM 'source_lost'""",
    "its events are not numbered from 1 to its last": """
        SELECT public_id FROM jobs j JOIN events e ON e.job_id = j.id GROUP BY j.id
        HAVING (min(number), max(number), count(*)) <> (1, last_event, last_event)""",
}
# A job that took an outage for a loss fails these.
_UNHARMED_JOBS_FAULTS = {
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
}

_PAGE_START = re.compile(r"(?=<!-- page \d)")
# Celery reports each loss of Redis with a traceback, and then reconnects.
_EXPECTED_TRACEBACK = re.compile(r"consumer: Connection to broker lost")
# Two workers may offer a sidecar a suspect at once. The index refuses one, as it is meant to.
_EXPECTED_POSTGRES_ERROR = re.compile(r"pages_one_suspect_per_sidecar|canceling autovacuum")


def check_results(clients: Clients, orders: Sequence[Order], losses: Losses) -> Iterator[str]:
    """Reading is what finds most losses, so this also waits for their healing."""
    for order in orders:
        tenant = clients.tenants[order.tenant]
        if order.kind == "job":
            job_ids = {order.documents[0].name: order.id}
        else:
            listed = tenant.read("/v1/jobs", batch=order.id)["items"]
            job_ids = {job["filename"]: job["id"] for job in listed}
        if job_ids.keys() != {document.name for document in order.documents}:
            yield f"{order.id} has jobs for {sorted(job_ids)}"
            continue
        for document in order.documents:
            yield from _check_job(tenant, job_ids[document.name], document, losses)
        if order.kind == "batch":
            sourceless = {name for name, job in job_ids.items() if job in losses.jobs("/source-")}
            yield from _check_batch(clients, order, sourceless)
        if (replayed := clients.submit(order)) != order.id:
            yield f"a replay of {order.id} gave {replayed}"


def final_state(clients: Clients, order: Order) -> dict:
    route = {"job": "jobs", "batch": "batches"}[order.kind]
    return clients.tenants[order.tenant].read(f"/v1/{route}/{order.id}", wait=100)


def _check_job(tenant: Tenant, job_id: str, document: Document, losses: Losses) -> Iterator[str]:
    is_harmed, may_lose = job_id in losses.jobs(), job_id in losses.jobs("/source-")
    job, size = tenant.wait(job_id), len(document.serials)
    if may_lose and job["page_counts"]["total"] is None and job["error"]["code"] == "source_lost":
        return
    # A healing that the last of these begins must not leave the others out of date.
    for number in range(1, size + 1) if is_harmed else ():
        _read(tenant, f"/v1/jobs/{job_id}/pages/{number}", is_harmed)
    paths = [f"/v1/jobs/{job_id}/{form}" for form in ("markdown", "json")]
    markdown, result = [_read(tenant, path, is_harmed) for path in paths * (1 + is_harmed)][-2:]
    if not (markdown.ok and result.ok):
        yield f"{job_id} cannot be read: {markdown.text[:200]} {result.text[:200]}"
        return
    yield from check_text(job_id, document, markdown.text, result.json(), may_lose=may_lose)
    job, read = tenant.wait(job_id), sum(not page.get("error") for page in result.json()["pages"])
    status = "succeeded" if read == size else "partial" if read else "failed"
    if (job["status"], job["page_counts"]["succeeded"]) != (status, read):
        yield f"{job_id}, with {read} of {size} pages, is {job['status']}: {job['page_counts']}"


def _read(tenant: Tenant, path: str, may_heal: bool) -> requests.Response:
    def settled() -> list[requests.Response]:
        try:
            reply = tenant.get(path)
        except requests.exceptions.ChunkedEncodingError:
            return []
        return [] if reply.status_code == 503 and reply.json()["code"] == "healing" else [reply]

    return wait_until(settled, what=f"{path} to heal")[0] if may_heal else tenant.get(path)


def _check_batch(clients: Clients, order: Order, sourceless: Collection[str]) -> Iterator[str]:
    state, pages = final_state(clients, order), sum(len(each.serials) for each in order.documents)
    is_whole = state["page_counts"]["succeeded"] == pages
    if (state["status"] == "succeeded") != is_whole or not (is_whole or sourceless):
        yield f"{order.id}, of {pages} pages, is {state['status']}: {state['page_counts']}"
    bucket, folder = clients.bucket, order.folder("out")
    written = {key for key, _ in bucket.list(folder)}
    # A job that could read no page writes nothing.
    stems = {
        folder + document.name: document
        for document in order.documents
        if document.name not in sourceless or f"{folder}{document.name}.md" in written
    }
    if odd := written ^ {stem + ending for stem in stems for ending in (".md", ".json")}:
        yield f"{order.id}: these outputs are missing or should not be there: {sorted(odd)}"
        return
    for stem, document in stems.items():
        markdown, result = bucket.get(f"{stem}.md").decode(), json.loads(bucket.get(f"{stem}.json"))
        yield from check_text(
            stem, document, markdown, result, may_lose=document.name in sourceless
        )


def check_text(
    name: str, document: Document, markdown: str, result: dict, *, may_lose: bool = False
) -> Iterator[str]:
    """A page may be named as lost, or keep a bad reading, only if its source was harmed."""
    lost, stranded = (_named_as_lost(result), _stranded(result)) if may_lose else (set(), set())
    found, expected = map(_PAGE_START.split, (markdown, expected_markdown(document.serials, lost)))
    if len(found) != len(expected) or not all(
        re.match(rf"<!-- page {number} (failed: |-->\s*<!-- warning: )", text)
        if number in stranded
        else text == expected[number]
        for number, text in enumerate(found)
    ):
        yield f"{name}: the markdown does not hold each page once and in order"
    texts = [
        (number, None if number in lost | stranded else text_of(serial))
        for number, serial in enumerate(document.serials, 1)
    ]
    if texts != [
        (page["number"], None if page["number"] in stranded else page["markdown"])
        for page in result["pages"]
    ]:
        yield f"{name}: the JSON does not hold each page once and in order"


def _stranded(result: dict) -> set[int]:
    """Pages that went badly on a sick server, and say that their source was then lost."""
    return {
        page["number"]
        for page in result["pages"]
        if (page.get("error") or page.get("warnings"))
        and (page.get("retry_error") or {}).get("code") == "source_lost"
    }


def _named_as_lost(result: dict) -> set[int]:
    failed = (page for page in result["pages"] if page.get("error"))
    return {page["number"] for page in failed if page["error"]["code"] == "source_lost"}


def check_ledger(
    database: Database, orders: Sequence[Order], harmed: Collection[str]
) -> Iterator[str]:
    sums = database.one(
        """SELECT count(*) AS jobs, sum(pages_succeeded) AS pages_succeeded,
                  sum(pages_failed) AS pages_failed, sum(prompt_tokens) AS prompt_tokens
           FROM jobs"""
    )
    if sums.jobs != (wanted := sum(len(order.documents) for order in orders)):
        yield f"{wanted} documents made {sums.jobs} jobs"
    used = usage_by_model(database, tenant_id=None, since=None, until=None)
    for name, total in sums._asdict().items():
        if (counted := sum(getattr(row, name) for row in used)) != total:
            yield f"usage has {counted} {name}, and the jobs have {total}"
    recalled = database.rows(
        "SELECT public_id FROM jobs j JOIN events e ON e.job_id = j.id WHERE reason = 'quarantine'"
    )
    reopened = {*harmed, *(job.public_id for job in recalled)}
    for faults, excused in ((_LEDGER_FAULTS, ()), (_UNHARMED_JOBS_FAULTS, reopened)):
        for fault, query in faults.items():
            found = (job.public_id for job in database.rows(query))
            yield from (f"{job_id}: {fault}" for job_id in found if job_id not in excused)


def check_attempts(
    retried: Iterable[tuple[str, int, int]], orders: Sequence[Order], spoilt: Counter[int]
) -> Iterator[str]:
    """Only a bad answer may cost an attempt: a server that recovers by itself gives none back.

    `retried` has a page's filename, number and attempts.
    """
    serials = {each.name: each.serials for order in orders for each in order.documents}
    for filename, number, attempts in retried:
        if attempts > 1 + (bad := spoilt[serials[filename][number - 1]]):
            yield f"{filename}: page {number} spent {attempts} attempts on {bad} bad answers"


def check_webhooks(
    receiver: Receiver, orders: Sequence[Order], states: Mapping[str, dict]
) -> Iterator[str]:
    """One for each revision, and one of them for the status that it has now."""
    yield from receiver.forgeries
    for order in orders:
        types = [delivery.type for delivery in set(receiver.deliveries.get(order.id, ()))]
        state = states[order.id]
        if len(types) != state["revision"] or f"{order.kind}.{state['status']}" not in types:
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
