"""OpenAI's POST /v1/chat/completions: an image or a PDF in, its markdown as the answer."""

import json
from collections.abc import AsyncIterator
from typing import Any, Literal

from anyio import to_thread
from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from pagemill_api.body_schemas import json_body
from pagemill_api.context import Context
from pagemill_api.options import JobOptions, parse_options
from pagemill_api.problems import error_member, problems
from pagemill_api.protocols import streamed_json
from pagemill_api.protocols.conversion import Conversion, RequestConversion
from pagemill_api.protocols.documents import Document, Inline, document_at, document_in_file
from pagemill_api.protocols.foreign_options import profile_named
from pagemill_api.protocols.openai.chat_request import ChatFile, DocumentChat
from pagemill_api.uploads.submission import submitting
from pagemill_core.errors import RequestError
from pagemill_core.exports.job_page import JobPage
from pagemill_core.exports.markdown.document import marked_page, page_markdown
from pagemill_core.ledger.fleet.registry import registered_models
from pagemill_core.resources import Job

router = APIRouter()

IGNORED_HEADER = "Pagemill-Ignored"
_EVENT_STREAM = "text/event-stream"


class ChatAnswer(BaseModel):
    role: Literal["assistant"] = "assistant"
    content: str


class ChatChoice(BaseModel):
    index: int = 0
    message: ChatAnswer
    finish_reason: Literal["stop"] = "stop"


class ChatUsage(BaseModel):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int


class ChatCompletion(BaseModel):
    id: str = Field(description="The job's.")
    object: Literal["chat.completion"] = "chat.completion"
    created: int
    model: str
    choices: list[ChatChoice]
    usage: ChatUsage


@router.post(
    "/v1/chat/completions",
    response_model=ChatCompletion,
    responses={200: {"content": {_EVENT_STREAM: {}}}, **problems(408, 409, 410, 413, 415, 429)},
    openapi_extra=json_body(DocumentChat),
)
async def chat_completion(conversion: RequestConversion) -> Response:
    """OpenAI's chat call, for one document. A client that disconnects cancels the job."""
    async with conversion.context.json_body() as body:
        asked = await _start(parse_options(DocumentChat, body), conversion)
    if asked.stream:
        events = _events(conversion, include_usage=asked.stream_options.include_usage)
        headers = conversion.headers | {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
        return StreamingResponse(events, 200, headers, _EVENT_STREAM)
    pages, job = await conversion.whole(), conversion.job
    choice = ChatChoice(message=ChatAnswer(content=streamed_json.HOLE))
    reply = ChatCompletion(**_identity(job), choices=[choice], usage=_usage(job))
    content = streamed_json.string(_text(job, page) for page in pages)
    return conversion.reply(streamed_json.filled(reply.model_dump(), content))


async def _start(asked: DocumentChat, conversion: Conversion) -> DocumentChat:
    """Returns the request without its document, which need not be kept during the wait."""
    context = conversion.context
    model, prompt = profile_named(asked.model, context.settings), asked.text()
    registered = (await to_thread.run_sync(registered_models, context.database)).get(model)
    # Chat clients send some text whether or not their user wants to: refusing it would shut
    # them out of every model that only transcribes.
    if prompt and registered and not registered.takes_prompt:
        prompt, conversion.headers[IGNORED_HEADER] = "", "text"
    options = parse_options(
        JobOptions,
        asked.model_dump(include={"temperature", "top_p", "metadata"})
        | asked.checks()
        | {"model": model, "prompt": prompt}
        | {"max_tokens": asked.max_completion_tokens or asked.max_tokens},
    )
    document = await _document(asked, context)
    async with submitting(context) as submission:
        await conversion.follow(await document.submit(submission, options))
    return asked.model_copy(update={"messages": []})


async def _document(asked: DocumentChat, context: Context) -> Document:
    attached = asked.attachment()
    if not isinstance(attached, ChatFile):
        return await document_at(context, attached.url)
    if attached.file_id is not None:
        return await document_in_file(context, attached.file_id)
    return Inline(attached.file_data or "", attached.filename)


async def _events(conversion: Conversion, *, include_usage: bool) -> AsyncIterator[str]:
    head = _identity(conversion.job) | {"object": "chat.completion.chunk"}

    def chunk(finish_reason: str | None = None, **delta: str) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return _event(head | {"choices": [choice]})

    yield chunk(role="assistant", content="")
    try:
        async for page in conversion.as_they_finish():
            job = conversion.job
            if page:
                yield chunk(content=_text(job, page))
            else:
                yield f": {job.waiting_for.code if job.waiting_for else job.status}\n\n"
    except RequestError as error:
        yield _event(error_member(error.status, error.code, error.detail))
        return
    yield chunk("stop")
    if include_usage:
        yield _event(head | {"choices": [], "usage": _usage(conversion.job).model_dump()})
    yield "data: [DONE]\n\n"


def _event(data: dict[str, Any]) -> str:
    return f"data: {json.dumps(data)}\n\n"


def _identity(job: Job) -> dict[str, Any]:
    return {"id": job.id, "created": int(job.created_at.timestamp()), "model": job.model}


def _text(job: Job, page: JobPage) -> str:
    return page_markdown(page) if job.page_counts.total == 1 else marked_page(page)


def _usage(job: Job) -> ChatUsage:
    read, written = job.usage.prompt_tokens, job.usage.completion_tokens
    return ChatUsage(prompt_tokens=read, completion_tokens=written, total_tokens=read + written)
