"""The shapes in which vLLM 0.32 and llama.cpp 9222 answer, as recorded from running servers."""

from typing import ClassVar

PROMPT_TOKENS = 1000
"""What every request's image and prompt are said to take."""


class _Dialect:
    def completion(self, model, tokens, finish_reason):
        message = {"role": "assistant", "content": "".join(tokens)}
        choice = {"index": 0, "message": message, "finish_reason": finish_reason}
        return _envelope(model, "chat.completion", [choice]) | _usage(tokens)

    def chunk(self, model, delta, finish_reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason, **self.chunk_extras}
        return _envelope(model, "chat.completion.chunk", [choice])

    def usage_chunk(self, model, tokens):
        return _envelope(model, "chat.completion.chunk", []) | _usage(tokens)


class _Vllm(_Dialect):
    health = None
    joins_tokens = True
    stream_type = "text/event-stream; charset=utf-8"
    first_delta: ClassVar = {"role": "assistant", "content": ""}
    chunk_extras: ClassVar = {"logprobs": None, "token_ids": None}

    def models(self, model, context_size, *aliases):
        entry = {"object": "model", "owned_by": "vllm", "max_model_len": context_size}
        return {"object": "list", "data": [{"id": name, **entry} for name in (model, *aliases)]}

    def error(self, status, message):
        kind = {400: "BadRequestError", 404: "NotFoundError"}.get(status, "InternalServerError")
        return {"error": {"message": message, "type": kind, "param": None, "code": status}}

    def refusal(self, body, model, context_size):
        max_tokens = body.get("max_tokens") or 0
        if body["model"] != model:
            return 404, f"The model `{body['model']}` does not exist. Valid aliases: {model}."
        if max_tokens > context_size:
            return 400, (
                f"max_tokens={max_tokens} cannot be greater than max_model_len={context_size}. "
                "Please request fewer output tokens."
            )
        if PROMPT_TOKENS + max_tokens > context_size:
            return 400, f"This model's maximum context length is {context_size} tokens."
        if "mm_processor_kwargs" in body:
            return 400, "Per-request mm_processor_kwargs are not allowed."
        return None


class _LlamaCpp(_Dialect):
    health: ClassVar = {"status": "ok"}
    joins_tokens = False
    stream_type = "text/event-stream"
    first_delta: ClassVar = {"role": "assistant", "content": None}
    chunk_extras: ClassVar = {}

    def models(self, model, context_size, *aliases):
        names = sorted([model, *aliases])
        entry = {"id": names[0], "aliases": names, "object": "model", "owned_by": "llamacpp"}
        return {"object": "list", "data": [entry | {"meta": {"n_ctx": context_size}}]}

    def error(self, status, message):
        kind = {400: "invalid_request_error", 503: "unavailable_error"}.get(status, "server_error")
        return {"error": {"code": status, "message": message, "type": kind}}

    def refusal(self, body, model, context_size):
        if context_size < PROMPT_TOKENS:
            return 400, (
                f"request ({PROMPT_TOKENS} tokens) exceeds the available context size "
                f"({context_size} tokens), try increasing it"
            )
        return None


def _envelope(model, kind, choices):
    identity = {"id": "chatcmpl-882f2284f400560b", "object": kind, "created": 1798176372}
    return identity | {"model": model, "choices": choices}


def _usage(tokens):
    counts = {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": len(tokens)}
    return {"usage": counts | {"total_tokens": sum(counts.values())}}


DIALECTS = {"vllm": _Vllm(), "llamacpp": _LlamaCpp()}
