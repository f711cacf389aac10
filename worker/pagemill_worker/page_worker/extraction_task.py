"""One ticket: claim a job's extraction, fill its schema, and give the job back to its assembly."""

import json
import random
from collections.abc import Iterator

import structlog

from pagemill_core.document.page import Page
from pagemill_core.errors import ExtractionFailed, ModelError, PagemillError, Timeout, Unavailable
from pagemill_core.ledger.jobs import extractions, stages
from pagemill_core.ledger.jobs.extractions import ExtractionClaim
from pagemill_core.resources import Reason
from pagemill_core.results import placed_pages
from pagemill_core.services import Services
from pagemill_core.storage.errors import ObjectMissing
from pagemill_core.storage.field_objects import write_fields
from pagemill_core.storage.object_keys import fields_key
from pagemill_core.tracing import span
from pagemill_worker.cancellation import Cancellation, Cancelled
from pagemill_worker.extraction.asking import Question
from pagemill_worker.extraction.extract import extract
from pagemill_worker.model_client.client import ModelClient
from pagemill_worker.model_client.errors import Rejected, ServerCrashed
from pagemill_worker.page_worker.readiness import Readiness
from pagemill_worker.profiles.profile import Profile
from pagemill_worker.runtime import metrics
from pagemill_worker.runtime.leases import Leases
from pagemill_worker.runtime.lifetime import despite_outages
from pagemill_worker.runtime.setbacks import show_outage
from pagemill_worker.runtime.unrecorded_objects import discard_unrecorded

log = structlog.get_logger()

RETRY_SECONDS = (1, 2, 4)
OUTAGE_SECONDS = 1


class ExtractionTask:
    def __init__(
        self, services: Services, profile: Profile, client: ModelClient, readiness: Readiness
    ) -> None:
        self._services, self._database = services, services.database
        self._profile, self._client, self._readiness = profile, client, readiness
        self.leases = Leases[ExtractionClaim](services, stages.renew)

    def run(self) -> None:
        claim = extractions.claim_extraction(
            self._database,
            self._profile.name,
            lease_seconds=self._services.settings.lease_seconds,
            present=[held.tenant_id for held in self.leases.claims()],
        )
        if claim is None:
            return
        with (
            self.leases.holding(claim) as cancellation,
            structlog.contextvars.bound_contextvars(job=claim.job_id, stage="extract"),
            span("extract", claim.trace_parent, job=claim.job_id),
            metrics.JOB_STAGE_SECONDS.labels("extract").time(),
        ):
            self._settle(claim, cancellation)

    def _settle(self, claim: ExtractionClaim, cancellation: Cancellation) -> None:
        try:
            with cancellation.branch() as own:
                self._extract(claim, own)
            log.info("stage done")
        except Cancelled:
            self._postpone(claim, 0)
        except (Unavailable, OSError) as outage:
            self._readiness.doubt(str(outage))
            show_outage(self._database, claim.job_row, outage)
            self._postpone(claim, OUTAGE_SECONDS)
        except (ExtractionFailed, Rejected) as error:
            self._fail(claim, error)
        except ServerCrashed as crash:
            self._readiness.doubt(str(crash))
            self._retry_or_fail(claim, ExtractionFailed("The model server kept crashing on it."))
        except (ModelError, Timeout) as error:
            self._retry_or_fail(claim, error)
        except ObjectMissing:
            lost = "Storage lost a page. Read the job's markdown to have it made again, and retry."
            self._retry_or_fail(claim, ExtractionFailed(lost))
        except Exception:
            log.exception("extraction failed unexpectedly")
            detail = "Pagemill itself failed on it. The worker's log has the cause."
            self._retry_or_fail(claim, ExtractionFailed(detail))

    def _extract(self, claim: ExtractionClaim, cancellation: Cancellation) -> None:
        question = Question(json.loads(claim.schema), self._profile, self._client, cancellation)
        # Slots serve in order of arrival, so a long document fills idle ones and starves nobody.
        at_once = 1 if claim.is_limited else self._client.slots.size
        try:
            fields = extract(question, self._pages(claim), parts_at_once=at_once)
        finally:
            usage = question.meter.usage
            metrics.TOKENS.labels(self._profile.name, "prompt").inc(usage.prompt_tokens)
            metrics.TOKENS.labels(self._profile.name, "completion").inc(usage.completion_tokens)
            despite_outages(extractions.spend, self._database, claim, usage, question.attempts)
        key = fields_key(claim.job_id, claim.fence)
        write_fields(self._services.storage, key, fields)
        warned = len(fields.findings)
        if not despite_outages(extractions.record_fields, self._database, claim, key, warned):
            discard_unrecorded(self._services, [key])

    def _pages(self, claim: ExtractionClaim) -> Iterator[tuple[int, Page | None]]:
        storage = self._services.storage
        for stored, page in placed_pages(self._database, storage, claim.job_row, claim.pages_total):
            yield stored.summary.number, page if stored.summary.status == "succeeded" else None

    def _retry_or_fail(self, claim: ExtractionClaim, error: PagemillError) -> None:
        if claim.failures < len(RETRY_SECONDS):
            delay = RETRY_SECONDS[claim.failures] * random.uniform(0.5, 1)
            self._postpone(claim, delay, is_failure=True)
        else:
            self._fail(claim, error)

    def _fail(self, claim: ExtractionClaim, error: PagemillError) -> None:
        # A page's error goes on to advise on the page.
        is_own = isinstance(error, ExtractionFailed)
        cause = error.sentence if is_own else f"{error.sentence.rpartition('. ')[0]}."
        reason = Reason(code=ExtractionFailed.code, detail=cause)
        log.warning("extraction failed", code=error.code)
        give_up = extractions.give_up
        despite_outages(give_up, self._database, claim.job_row, reason, fence=claim.fence)

    def _postpone(self, claim: ExtractionClaim, delay: float, *, is_failure: bool = False) -> None:
        despite_outages(stages.postpone, self._database, claim, delay=delay, is_failure=is_failure)
