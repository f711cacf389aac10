"""For the tests of an application: a job and a signed webhook, made without a service."""

import json
import secrets
from datetime import UTC, datetime
from typing import Any

import standardwebhooks

from pagemill.resources import FINAL, Batch, Job

SECRET = "whsec_Zm9yIHRlc3RzIG9ubHksIG5ldmVyIGEgc2VydmljZSdz"


def make_job(status: str = "succeeded", **fields: Any) -> Job:
    """A job of one page, or of two if it is `partial`. Any field can be given instead."""
    if unknown := fields.keys() - Job.model_fields.keys():
        raise TypeError(f"A job has no field {', '.join(sorted(unknown))}.")
    if status not in {"queued", "running", *FINAL}:
        raise ValueError(f"A job has no status {status!r}.")
    pages = {"queued": {"pending": 1}, "partial": {"succeeded": 1, "failed": 1}}
    counts, now = pages.get(status, {status: 1}), datetime.now(UTC)
    failure = {"code": "all_pages_failed", "detail": "No page could be read."}
    usual = {
        "id": f"job_{secrets.token_hex(12)}",
        "status": status,
        "revision": 1,
        "model": "cpu",
        "priority": "normal",
        "metadata": {},
        "error": failure if status == "failed" else None,
        "page_counts": counts | {"total": sum(counts.values())},
        "usage": {},
        "exports": [],
        "created_at": now,
        "started_at": None if status == "queued" else now,
        "finished_at": now if status in FINAL else None,
    }
    return Job.model_validate(dict.fromkeys(Job.model_fields) | usual | fields)


def signed_webhook(
    work: Job | Batch, secret: str = SECRET, *, warnings: dict[str, str] | None = None
) -> tuple[bytes, dict[str, str]]:
    """The body and the headers that the service sends when this job or batch has ended."""
    if not work.is_final:
        raise ValueError(f"The service sends no webhook for work that is {work.status}.")
    subject, data = "batch" if isinstance(work, Batch) else "job", work.model_dump(mode="json")
    event = {"type": f"{subject}.{work.status}", "timestamp": data["finished_at"], "data": data}
    if warnings:
        event["warnings"] = warnings
    body, id, now = json.dumps(event).encode(), f"msg_{secrets.token_hex(12)}", datetime.now(UTC)
    return body, {
        "content-type": "application/json",
        "webhook-id": id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": standardwebhooks.Webhook(secret).sign(id, now, body),
    }
