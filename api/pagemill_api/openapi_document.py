"""What FastAPI cannot know of the API, and a generated client needs: webhooks and error codes."""

import json
import re
from typing import Any, Literal, get_args

from pydantic import Field

from pagemill_api.problems import Problem
from pagemill_core import errors
from pagemill_core.resources import Batch, Job, JobStatus, Resource, Time

_SCHEMAS = "#/components/schemas/"
_FINAL = [status for status in get_args(JobStatus) if status not in ("queued", "running")]
# For a route or a method that does not exist.
_ROUTING_CODES = {"not_found", "method_not_allowed"}
_SIGNING_HEADERS = {
    "webhook-id": "The same on every attempt.",
    "webhook-timestamp": "Seconds since 1970.",
    "webhook-signature": "By Standard Webhooks, with the secret of `/v1/webhook-secret`.",
}


class JobWebhook(Resource):
    type: Literal["job"]
    timestamp: Time
    data: Job
    warnings: dict[str, str] = Field(description="Each warning's pages. Absent if there are none.")


class BatchWebhook(Resource):
    type: Literal["batch"]
    timestamp: Time
    data: Batch


def completed(generated: dict[str, Any]) -> dict[str, Any]:
    # Inside, `Block` and `Cell` name the typed page's classes. Users know only these.
    document: dict[str, Any] = json.loads(
        re.sub(r"\bWritten(Block|Cell)\b", r"\1", json.dumps(generated))
    )
    schemas = document["components"]["schemas"]
    schemas["Problem"] = Problem.model_json_schema()
    _add_error_codes(schemas)
    document["webhooks"] = {
        subject: _webhook(subject, model, schemas)
        for subject, model in (("job", JobWebhook), ("batch", BatchWebhook))
    }
    return document


def _add_error_codes(schemas: dict[str, Any]) -> None:
    def codes(*bases: type[errors.PagemillError]) -> set[str]:
        kinds = (kind for kind in vars(errors).values() if isinstance(kind, type))
        return {kind.code for kind in kinds if issubclass(kind, bases) and hasattr(kind, "code")}

    # A request's refusal also ends a job, when it is met in a download.
    of_document = errors.UnsupportedType, errors.EmptyFile, errors.TooLarge, errors.UrlNotAllowed
    of_request = codes(errors.RequestError, errors.InternalError) | _ROUTING_CODES
    by_name = {
        "ProblemCode": of_request - {errors.AlreadyConverted.code},
        "JobErrorCode": codes(errors.JobError, errors.PageError, *of_document),
        "PageErrorCode": codes(errors.PageError),
    }
    for name, found in by_name.items():
        schemas[name] = {"type": "string", "enum": sorted(found), "title": name}
    schemas["Problem"]["properties"]["code"] = {"$ref": f"{_SCHEMAS}ProblemCode"}
    for name, holders in {"JobError": ("Job", "Batch"), "PageError": ("Page",)}.items():
        properties = schemas["Reason"]["properties"] | {"code": {"$ref": f"{_SCHEMAS}{name}Code"}}
        schemas[name] = schemas["Reason"] | {"properties": properties, "title": name}
        for holder, schema in schemas.items():
            if holder.startswith(holders) and "error" in schema.get("properties", ()):
                schema["properties"]["error"]["anyOf"][0] = {"$ref": f"{_SCHEMAS}{name}"}


def _webhook(subject: str, model: type[Resource], schemas: dict[str, Any]) -> dict[str, Any]:
    payload = model.model_json_schema(ref_template=_SCHEMAS + "{model}", mode="serialization")
    del payload["$defs"]
    payload["properties"]["type"] = {"type": "string", "enum": [f"{subject}.{x}" for x in _FINAL]}
    payload["required"] = ["type", "timestamp", "data"]
    schemas[model.__name__] = payload
    content = {"application/json": {"schema": {"$ref": _SCHEMAS + model.__name__}}}
    headers = [
        {"name": name, "in": "header", "required": True, "description": text}
        | {"schema": {"type": "string"}}
        for name, text in _SIGNING_HEADERS.items()
    ]
    operation = {
        "operationId": f"{subject}_webhook",
        "summary": f"Sent to a {subject}'s `webhook_url` when it ends",
        "parameters": headers,
        "requestBody": {"required": True, "content": content},
        "responses": {"2XX": {"description": "Anything else is tried again."}},
    }
    return {"post": operation}
