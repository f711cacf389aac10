"""Submitting so that a second run finds the jobs of the first.

The idempotency key is derived from the document and the options, so the service itself remembers
what was submitted, whenever and however the first run ended.
"""

import hashlib
import hmac
import json
from collections.abc import Mapping
from typing import Any

from pagemill.client import Client
from pagemill.errors import ApiError
from pagemill.options import JobOptions, as_sent
from pagemill.resources import Job
from pagemill.uploads import CHUNK_BYTES, Source, is_url, opened, reference_to


def submit_or_resume(client: Client, source: Source, options: JobOptions, model: str) -> Job:
    """`model` stands for the model that will do the reading, whether or not `options` name it."""
    if options.get("cache") is False:
        return client.submit(source, **options)
    if reference_to(source):
        key = _key(client, str(source), options, model)
        job = client.submit(source, idempotency_key=key, **options)
        # What the URL serves may have changed since. If not, the pages come from the cache.
        return client.submit(source, **options) if job.is_final else job
    with opened(source) as file:
        digest = hashlib.sha256()
        while chunk := file.read(CHUNK_BYTES):
            digest.update(chunk)
        key = _key(client, digest.hexdigest(), options, model)
        try:
            while True:
                file.seek(0)
                job = client.submit(file, idempotency_key=key, **options)
                # A new job cannot be final yet, so this ends with the first unused key.
                if not has_lost_source(client, job):
                    break
                key = _key(client, job.id, options, model)
        except ApiError as error:
            if error.code != "idempotency_conflict":
                raise
            # The file changed between being hashed and being sent, in this run or an earlier one.
            file.seek(0)
            return client.submit(file, **options)
    is_whole = job.status == "succeeded" and not any(each.error for each in job.exports)
    return reopened(client, job) if job.is_final and not is_whole else job


def has_lost_source(client: Client, job: Job) -> bool:
    """Whether it has ended for want of its document, which no retry can mend."""
    if not job.is_final:
        return False
    errors = [job.error, job.retry_error]
    if job.page_counts.failed:
        errors += [page.error for page in client.page_summaries(job, status="failed")]
    return any(error and error.code == "source_lost" for error in errors)


def reopened(client: Client, job: Job) -> Job:
    try:
        return client.retry(job)
    except ApiError as error:
        if error.code != "invalid_state":
            raise
        return client.job(job)  # Another run was quicker.


def shaping_the_text(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the options that can change the markdown."""
    incidental = ("password", "priority", "webhook_url", "reference", "metadata", "cache")
    return {name: value for name, value in as_sent(options).items() if name not in incidental}


def _key(client: Client, document: str, options: JobOptions, model: str) -> str:
    # The service stores the key in the clear, so passwords and signed URLs must not be guessable
    # from it. Only then does it depend on the API key, which may be replaced between two runs.
    is_secret = bool(options.get("password")) or is_url(document)
    request = json.dumps([document, as_sent(options), model], sort_keys=True).encode()
    return hmac.new(client.api_key.encode() if is_secret else b"", request, "sha256").hexdigest()
