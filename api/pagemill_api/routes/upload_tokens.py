"""POST /v1/upload-tokens."""

import json
from datetime import timedelta

from anyio import to_thread
from fastapi import APIRouter
from pydantic import Field

from pagemill_api.body_schemas import json_body
from pagemill_api.context import RequestContext
from pagemill_api.job_specs import new_job_spec
from pagemill_api.options import JobOptions, parse_options
from pagemill_api.problems import problems
from pagemill_core.errors import InvalidOption
from pagemill_core.ledger.tenants.upload_tokens import create_token
from pagemill_core.resources import Resource, Time

router = APIRouter(tags=["jobs"])


class UploadTokenRequest(JobOptions):
    """The options of the job, which the token's user cannot change."""

    expires_in: int = Field(3600, ge=1, le=86_400, description="Seconds.")
    max_bytes: int | None = Field(None, ge=1, description="The largest file that it takes.")


class UploadToken(Resource):
    id: str = Field(description="As the audit lines name it.")
    token: str = Field(description="It takes the place of a key in `Authorization`.")
    expires_at: Time


@router.post(
    "/v1/upload-tokens",
    status_code=201,
    responses=problems(408, 413),
    openapi_extra=json_body(UploadTokenRequest, required=False),
)
async def create_upload_token(context: RequestContext) -> UploadToken:
    """A token with which a browser submits one file to `POST /v1/jobs`, and follows that job."""

    def create(body: dict[str, object]) -> UploadToken:
        asked, most = parse_options(UploadTokenRequest, body), context.settings.max_document_bytes
        if (asked.max_bytes or 0) > most:
            raise InvalidOption(f"max_bytes: this deployment allows at most {most:,}.")
        # So that the maker hears of a wrong option, and not the browser after its upload.
        new_job_spec(context, asked, public_id="", idempotency_key=None, documents=None)
        options = {name: v for name, v in body.items() if name not in ("expires_in", "max_bytes")}
        id, token, expires_at = create_token(
            context.database,
            context.caller,
            context.vault.seal(json.dumps(options)),
            max_bytes=asked.max_bytes,
            lifetime=timedelta(seconds=asked.expires_in),
        )
        context.audit(201, token=id)
        return UploadToken(id=id, token=token, expires_at=expires_at)

    async with context.json_body() as body:
        return await to_thread.run_sync(create, body)
