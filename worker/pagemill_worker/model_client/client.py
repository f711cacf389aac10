"""One model server, and what its failures mean for a page."""

import copy
import json
import re
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from http.client import HTTPResponse

from pagemill_core.errors import ModelError, SetupError, Timeout
from pagemill_worker.cancellation import Cancellation
from pagemill_worker.model_client import chat
from pagemill_worker.model_client.chat import ChatRequest, ErrorReply, Reply, TextRequest
from pagemill_worker.model_client.errors import ContextExceeded, Rejected, ServerCrashed, ServerDown
from pagemill_worker.model_client.meter import Meter
from pagemill_worker.model_client.server_info import ServerInfo, info_by_model
from pagemill_worker.model_client.slots import Slots
from pagemill_worker.model_client.transport import Transport
from pagemill_worker.profiles.profile import Profile

PROBE_SECONDS = 10.0

# Fewer events spare both sides' CPU, and a running count prices a reply that is abandoned.
_VLLM_STREAMING = {
    "stream_interval": 32,
    "stream_options": {"include_usage": True, "continuous_usage_stats": True},
}
_NEVER_RAN = frozenset({401, 403, 404, 429, 503})
_ABOUT_CONTEXT = re.compile(r"max_model_len|context (length|size)|maximum model length", re.I)
_ENGINE_DEAD = re.compile(r"EngineDead|EngineCore encountered")
# Validation errors go on to echo the request, image and all.
_ECHO = re.compile(r"""(data:|['"]input['"]|input_value).*""", re.S)


class ModelClient:
    """Safe to share between threads. `timeout_seconds` bounds a request once it has its slot."""

    def __init__(
        self, url: str, *, api_key: str | None = None, timeout_seconds: float, slots: Slots
    ) -> None:
        self._transport = Transport(url, api_key)
        self.url, self.slots = self._transport.url, slots
        self._timeout_seconds = timeout_seconds
        self.info = ServerInfo()
        self._has_passed_check = self._is_stuck = False
        self._answered_at = float("-inf")

    def check(self, profile: Profile) -> ServerInfo:
        """Raises ServerDown while waiting may help, and SetupError when it will not."""
        self._check_health()
        served = self._served_models()
        if profile.weights not in served:
            raise SetupError(
                f"The model server at {self.url} serves {', '.join(served) or 'no model'}, but the "
                f"profile {profile.name} needs {profile.weights}. Choose the matching profile, or "
                "serve the model under that name (vLLM: --served-model-name; llama.cpp: --alias)."
            )
        info = served[profile.weights]
        if (context_size := info.context_size) and context_size < profile.context_size:
            raise SetupError(
                f"The model server at {self.url} has a context of {context_size} tokens, but the "
                f"profile {profile.name} needs {profile.context_size}. Raise it (vLLM: "
                "--max-model-len; llama.cpp: --ctx-size, which its slots divide between them)."
            )
        if self._is_stuck and not self._engine_answers(profile.weights):
            raise ServerDown(f"The model server at {self.url} is up, but its engine is stuck.")
        self.info, self._has_passed_check, self._is_stuck = info, True, False
        return info

    def beside_its_slots(self) -> "ModelClient":
        """A client for one request at a time, which does not wait for this one's."""
        other = copy.copy(self)
        other.slots = Slots(1)
        return other

    def is_healthy(self) -> bool:
        try:
            self._check_health()
        except ServerDown:
            return False
        return True

    def complete(
        self,
        request: ChatRequest | TextRequest,
        cancellation: Cancellation,
        meter: Meter,
        is_hopeless: Callable[[str], bool] | None = None,
    ) -> Reply:
        """Waits for a slot and returns the reply, abandoning it once `is_hopeless` says so.

        Raises ServerDown, ServerCrashed or Cancelled; from a healthy server, ModelError (Rejected
        if it is final) or Timeout.
        """
        if self.info.is_vllm:
            request = replace(request, fields={**_VLLM_STREAMING, **request.fields})
        if request.max_tokens and request.max_tokens < (self.info.context_size or float("inf")):
            try:
                return self._post(request, cancellation, meter, is_hopeless)
            except ContextExceeded:
                pass
        # Only the server knows how many tokens the image takes. What they leave of the context is
        # less than was asked for, and is what a request without a limit gets.
        return self._post(replace(request, max_tokens=None), cancellation, meter, is_hopeless)

    def close(self) -> None:
        """Closes idle connections."""
        self._transport.close()

    def _post(
        self,
        request: ChatRequest | TextRequest,
        cancellation: Cancellation,
        meter: Meter,
        is_hopeless: Callable[[str], bool] | None,
    ) -> Reply:
        body, read = request.body(), partial(self._read, is_hopeless=is_hopeless)
        queued_at = time.monotonic()
        try:
            with self.slots.hold(cancellation):
                meter.add_seconds("slot_wait", time.monotonic() - queued_at)
                with meter.timing("inference"):
                    reply = self._transport.exchange(
                        chat.PATH, body, read, self._timeout_seconds, cancellation
                    )
        except TimeoutError:
            self._require_alive()
            self._require_progress(request.model)
            raise Timeout(
                f"The model did not finish within {self._timeout_seconds:g} seconds. Retry the "
                "page, with a lower max_tokens or image_size if it happens again."
            ) from None
        except ErrorReply as error:
            raise self._meaning_of(error) from None
        meter.add_tokens(reply.prompt_tokens, reply.completion_tokens)
        return reply

    def _read(self, response: HTTPResponse, is_hopeless: Callable[[str], bool] | None) -> Reply:
        if response.status in _NEVER_RAN:
            raise ServerDown(
                f"The model server at {self.url} takes no requests (HTTP {response.status})."
            )
        reply = chat.read_reply(response, is_hopeless, self._note_life)
        if reply.finish_reason in ("abort", "error"):
            raise ErrorReply(500)
        return reply

    def _note_life(self) -> None:
        self._answered_at, self._is_stuck = time.monotonic(), False

    def _meaning_of(self, error: ErrorReply) -> Exception:
        if 400 <= error.status < 500 and error.status != 408:
            if _ABOUT_CONTEXT.search(error.message):
                return ContextExceeded(
                    "The page's image and prompt do not fit the model's context. Retry with a "
                    "lower image_size or a shorter prompt."
                )
            reason = _ECHO.sub("…", error.message)[:200].strip() or "it gave no reason"
            return Rejected(
                f"The model server refused the request (HTTP {error.status}: {reason}). Check the "
                "job's options, or retry with another model."
            )
        if _ENGINE_DEAD.search(error.message):
            return ServerCrashed("The model server's engine died.")
        self._require_alive()
        # The server's own words stay out: llama.cpp quotes the text that it was generating.
        what = "sent no chat completion" if error.status == 200 else f"failed (HTTP {error.status})"
        return ModelError(
            f"The model server {what}. Retry the page; the server's log has the cause."
        )

    def _require_alive(self) -> None:
        if not self.is_healthy():
            raise ServerCrashed("The model server failed a request and is no longer healthy.")

    def _require_progress(self, model: str) -> None:
        """/health is answered by the web server, which outlasts an engine that is stuck."""
        is_silent = time.monotonic() - self._answered_at > self._timeout_seconds
        if is_silent and not self._engine_answers(model):
            self._is_stuck = True
            raise ServerCrashed("The model server's engine has stopped answering.")

    def _engine_answers(self, model: str) -> bool:
        """Any reply will do: some models refuse a request without an image."""
        try:
            self._transport.probe(chat.PATH, PROBE_SECONDS, chat.one_token_request(model))
        except ServerDown:
            return False
        return True

    def _check_health(self) -> None:
        status, _ = self._transport.probe("/health", PROBE_SECONDS)
        # Not every server has the route; one that says so is alive.
        if status >= 500:
            raise ServerDown(
                f"The model server at {self.url} is loading or unwell (HTTP {status})."
            )

    def _served_models(self) -> dict[str, ServerInfo]:
        status, body = self._transport.probe("/v1/models", PROBE_SECONDS)
        if status in (401, 403):
            raise SetupError(
                f"The model server at {self.url} refused the key (HTTP {status}). Give the worker "
                "the key that the server was started with."
            )
        if status == 429 or status >= 500:
            raise ServerDown(f"The model server at {self.url} is not ready (HTTP {status}).")
        try:
            return info_by_model(json.loads(body)["data"])
        except (ValueError, TypeError, KeyError, AttributeError):
            # At an address that has been right, this is a proxy whose backend is away.
            raise (ServerDown if self._has_passed_check else SetupError)(
                f"{self.url}/v1/models gave no list of models (HTTP {status}). Check that the "
                "address is that of an OpenAI-compatible server."
            ) from None
