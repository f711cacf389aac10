"""What a RunPod job returns."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from pagemill_core.errors import AllPagesFailed, TooLarge
from pagemill_core.exports.job_page import JobPage
from pagemill_core.exports.json import page_resource
from pagemill_core.exports.markdown.document import markdown_document
from pagemill_core.resources import PageSummary, Reason, Usage
from pagemill_core.structure.document import structured
from pagemill_worker.reading.outcome import PageOutcome

# RunPod takes no more, and would lose the reply without a word to the caller.
MOST_REPLY_BYTES = 20_000_000

_LEFT_OUT = {"blocks", "retry_error", "worker"}


class ReadPage(NamedTuple):
    number: int
    part: str | None
    outcome: PageOutcome
    usage: Usage
    seconds: float


def reply_of(pages: Sequence[ReadPage], model: str, seconds: float) -> dict[str, Any]:
    errors = [page.outcome.error for page in pages if page.outcome.error]
    if len(errors) == len(pages):
        cause = f"Page {pages[0].number} failed with {errors[0].code}: {errors[0].sentence}"
        raise AllPagesFailed(f"No page could be read. {cause}")
    joined = list(structured(JobPage(_summary(page, model), page.outcome.page) for page in pages))
    sums = {name: sum(getattr(x.usage, name) for x in pages) for name in Usage.model_fields}
    reply = {
        "status": "partial" if errors else "succeeded",
        "model": model,
        "markdown": b"".join(markdown_document(joined)).decode(),
        "pages": [
            page_resource(each).model_dump(mode="json", exclude=_LEFT_OUT)
            | {"seconds": round(page.seconds, 3)}
            for each, page in zip(joined, pages, strict=True)
        ],
        "usage": Usage(**sums).model_dump(),
        "seconds": round(seconds, 3),
    }
    if len(json.dumps(reply, ensure_ascii=False).encode()) > MOST_REPLY_BYTES:
        raise TooLarge("The text is past RunPod's 20 MB for a reply. Ask for it in `pages` ranges.")
    return reply


def _summary(read: ReadPage, model: str) -> PageSummary:
    outcome, page, error = read.outcome, read.outcome.page, read.outcome.error
    return PageSummary(
        number=read.number,
        status="failed" if error else "succeeded",
        part=read.part,
        error=Reason(code=error.code, detail=error.sentence) if error else None,
        retry_error=None,
        warnings=[] if error else outcome.warnings,
        method=None if error else outcome.method,
        model=model,
        attempts=outcome.attempts,
        rotation=page.rotation,
        agreement=outcome.agreement,
        checked_by=page.checked_by,
        confidence=page.confidence,
        worker=None,
        original_size=list(page.size) if page.size else None,
        sent_size=list(outcome.sent_size) if outcome.sent_size else None,
        usage=read.usage,
    )
