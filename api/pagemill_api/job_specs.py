"""From options to what the ledger stores, through the checks that need the deployment."""

import json
from typing import Any
from urllib.parse import unquote

from pydantic import BaseModel

from pagemill_api.context import Context
from pagemill_api.options import NO_FALLBACK, JobOptions, RetryOptions, SubmissionOptions
from pagemill_core.errors import InvalidOption, SetupError, TooLarge
from pagemill_core.field_schemas import plain_schema
from pagemill_core.ledger.fleet.registry import RegisteredModel, model_loads, registered_models
from pagemill_core.ledger.jobs.job_controls import JobSpec
from pagemill_core.ledger.jobs.retries import Retry
from pagemill_core.ledger.tenants.accounts import require_grant
from pagemill_core.page_options import PageOptions, ReadingOptions, SamplingOptions
from pagemill_core.resources import PRIORITIES
from pagemill_core.sealed_urls import seal_url
from pagemill_core.services import Services
from pagemill_core.storage.s3_urls import S3Url
from pagemill_core.tracing import current_trace_parent


def new_job_spec(
    context: Context,
    options: SubmissionOptions,
    *,
    public_id: str,
    idempotency_key: str | None,
    documents: object,
) -> JobSpec:
    """`documents` identifies the input, so that a replay can be told from a key used twice."""
    model = _find_model(context.services, options.model or context.settings.default_model)
    _check_sampling(context, model, options)
    fallback = _fallback(context, model, options.fallback_model, context.settings.fallback_model)
    schema = None if options.fields_schema is None else plain_schema(options.fields_schema)
    if options.extraction_model and not schema:
        raise InvalidOption("extraction_model: it has no effect without a `schema`.")
    if options.webhook_url:
        context.services.outbound.check(options.webhook_url)
    output = S3Url.parse(options.output).as_folder() if options.output else None
    if output:
        check_grant(context, output, write=True)
    # Without defaults, so that a replay still matches after a release adds an option.
    given = options.model_dump(include=set(JobOptions.model_fields), exclude_defaults=True)
    request = json.dumps([documents, given], sort_keys=True)
    return JobSpec(
        public_id=public_id,
        tenant_id=context.tenant_id,
        model=model.name,
        options=_page_options({"has_schema": bool(schema)}, options, fallback),
        priority=PRIORITIES.index(options.priority),
        use_cache=options.cache,
        page_selection=options.pages,
        password=context.vault.seal(options.password) if options.password else None,
        reference=options.reference,
        metadata=_metadata_text(options.metadata, context.settings.max_metadata_bytes),
        webhook_url=seal_url(context.vault, options.webhook_url) if options.webhook_url else None,
        output=str(output) if output else None,
        idempotency_key=idempotency_key,
        request_digest=context.vault.digest("request", request) if idempotency_key else None,
        trace_parent=current_trace_parent(),
        fields_schema=schema,
        extraction_model=schema and _extraction_model(context, options.extraction_model, model),
    )


def retry_spec(
    context: Context, options: RetryOptions, submitted_model: str, submitted: dict[str, Any]
) -> Retry:
    context.storage.admit()
    model = _find_model(context.services, options.model or submitted_model)
    _check_sampling(context, model, options)
    extraction_model = options.extraction_model
    if extraction_model and not submitted.get("has_schema"):
        raise InvalidOption("extraction_model: it has no effect, as no `schema` was submitted.")
    # A prompt was written for one model.
    kept = {k: v for k, v in submitted.items() if k != "prompt" or model.name == submitted_model}
    fallback = _fallback(context, model, options.fallback_model, kept.pop("fallback_model", None))
    return Retry(
        model=model.name,
        options=_page_options(kept, options, fallback),
        pages=options.pages,
        max_waiting_pages=context.max_waiting_pages,
        extraction_model=extraction_model and _extraction_model(context, extraction_model, model),
        password=context.vault.seal(options.password) if options.password else None,
    )


def check_grant(context: Context, url: S3Url, *, write: bool) -> None:
    bucket = context.settings.s3_bucket
    require_grant(context.database, context.tenant_id, url, write=write, own_bucket=bucket)


def check_source_url(context: Context, url: str) -> str:
    """Returns the document's name: an object's whole key, or the last part of a web path."""
    if not url.startswith("s3://"):
        path = context.services.outbound.check(url).path_and_query.partition("?")[0]
        return unquote(path.rpartition("/")[2])
    place = S3Url.parse(url)
    if not place.key or place.key.endswith("/"):
        raise InvalidOption(
            f"url: {place} is a folder. POST /v1/batches converts all that is in one."
        )
    check_grant(context, place, write=False)
    return place.key


def _page_options(kept: dict[str, Any], given: BaseModel, fallback: str | None) -> dict[str, Any]:
    chosen = given.model_dump(include=set(ReadingOptions.model_fields), exclude_defaults=True)
    options = PageOptions.model_validate(kept | chosen | {"fallback_model": fallback})
    verify = getattr(given, "verify", None) if "verify" in given.model_fields_set else None
    if options.exports_places and verify not in (None, "full"):
        raise InvalidOption(
            f"verify: exports={options.exports} needs every line read. Leave `verify` out."
        )
    # Each line is read for its place anyway, and a field is only as right as its digits.
    if verify or (options.needs_places and "verify" not in kept):
        options = options.model_copy(update={"verify": verify or "full"})
    return options.model_dump(exclude_defaults=True)


def _fallback(
    context: Context, model: RegisteredModel, given: str | None, otherwise: str | None
) -> str | None:
    if given is None:
        return None if otherwise in (model.name, NO_FALLBACK) else otherwise
    if given == NO_FALLBACK:
        return None
    if given == model.name:
        raise InvalidOption(
            f"fallback_model: {given} is the job's own model. Choose another, or `{NO_FALLBACK}`."
        )
    return _find_model(context.services, given, "fallback_model").name


def _extraction_model(context: Context, given: str | None, reader: RegisteredModel) -> str:
    if name := given or context.settings.extraction_model:
        return _find_model(context.services, name, "extraction_model", extracts=True).name
    if reader.extracts:
        return reader.name
    for load in model_loads(context.database):
        if load.extracts and load.workers:
            return str(load.name)
    raise InvalidOption(
        "schema: no model that can extract is running. Start one with "
        "`pagemill worker --model extract`, or `pagemill up --extraction-model extract`. "
        "To wait for one that will come, name it in `extraction_model`."
    )


def _find_model(
    services: Services, name: str, option: str = "model", *, extracts: bool = False
) -> RegisteredModel:
    models = registered_models(services.database)
    able = [x.name for x in models.values() if (x.extracts if extracts else x.reads_pages)]
    if name in able:
        return models[name]
    task = "fill a schema" if extracts else "read pages"
    fault = f"{name} cannot {task}" if name in models else f"there is no {name!r}"
    raise InvalidOption(f"{option}: {fault}. Choose one of: {', '.join(able)}.")


def check_default_models(services: Services) -> None:
    settings = services.settings
    try:
        _find_model(services, settings.default_model, "PAGEMILL_DEFAULT_MODEL")
        if settings.fallback_model and settings.fallback_model != NO_FALLBACK:
            _find_model(services, settings.fallback_model, "PAGEMILL_FALLBACK_MODEL")
        if name := settings.extraction_model:
            _find_model(services, name, "PAGEMILL_EXTRACTION_MODEL", extracts=True)
    except InvalidOption as unknown:
        raise SetupError(
            f"{unknown.detail} `pagemill migrate` adds those of PAGEMILL_PROFILES_FILE."
        ) from None


def _check_sampling(context: Context, model: RegisteredModel, options: SamplingOptions) -> None:
    if options.prompt is not None and not model.takes_prompt:
        raise InvalidOption(
            f"prompt: the model {model.name} takes none. Leave it out, or choose a model "
            "that has `takes_prompt` in /v1/models."
        )
    for name, value, limit in (
        ("max_tokens", options.max_tokens, context.settings.max_tokens),
        ("image_size", options.image_size, context.settings.max_image_size),
    ):
        if value is not None and value > limit:
            raise InvalidOption(f"{name}: this deployment allows at most {limit}.")


def _metadata_text(metadata: dict[str, Any], limit: int) -> str:
    try:
        text = json.dumps(metadata, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    except ValueError:
        raise InvalidOption("metadata: a number in it is too large for JSON.") from None
    if len(text.encode()) > limit:
        raise TooLarge(f"metadata: it is larger than the limit of {limit:,} bytes.")
    return text
