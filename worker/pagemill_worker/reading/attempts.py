"""Sends one image to the model, and parses and checks the reply, until one passes."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import structlog

from pagemill_core.document.blocks import Block
from pagemill_core.errors import EmptyReply, ModelError, PageError, Timeout, Truncated
from pagemill_core.exports.text import blocks_text
from pagemill_worker.cancellation import Cancellation
from pagemill_worker.checks.certainty import with_certainty
from pagemill_worker.checks.loops import Ending, find_loop
from pagemill_worker.checks.replies import fault_of, loop_in
from pagemill_worker.decoding.interface import PageImage, RenderedPage
from pagemill_worker.model_client.chat import ChatRequest, Reply
from pagemill_worker.model_client.errors import Rejected
from pagemill_worker.profiles.profile import Reading
from pagemill_worker.reading.page_run import PageRun

log = structlog.get_logger()

LEAST_ATTEMPTS_AT_A_FAILING_SERVER = 3
SHORTENED = 0.7


@dataclass(frozen=True, slots=True)
class ImageRequest:
    """For a page, a tile or a region."""

    image: PageImage
    prompt: str | None
    max_tokens: int
    fields: Mapping[str, Any]
    parse: Callable[[str], Reading]
    may_be_marks: bool = False
    """A region may rightly hold no letter or digit, as a row of stars does."""


@dataclass(frozen=True, slots=True)
class Transcription:
    reading: Reading
    """With an error, the most that any attempt gave."""
    attempts: int
    error: PageError | None = None
    retry_later: bool = False
    turn_clockwise: int = 0
    is_shortened: bool = False
    """An earlier reply was much longer when it was cut off: it rambled, or this one omits."""


@dataclass(frozen=True, slots=True)
class ImageReader:
    run: PageRun
    rendered: RenderedPage
    attempts_spent: int

    def read(
        self, request: ImageRequest, cancellation: Cancellation, *, is_part: bool
    ) -> Transcription:
        """A part outlasts one server error, since to retry later is to read every part again."""
        ladder_length = len(self.run.profile.temperatures)
        attempts, saved, may_repeat = self.attempts_spent, Reading(()), is_part
        refusals = longest_cut_off = 0
        while True:
            attempts += 1
            is_last = attempts >= ladder_length
            try:
                reply = self._send(request, refusals, cancellation, is_last=is_last)
            except Rejected as rejection:
                return Transcription(saved, attempts, rejection)
            except (ModelError, Timeout) as failure:
                remain = attempts < max(ladder_length, LEAST_ATTEMPTS_AT_A_FAILING_SERVER)
                if not (remain and may_repeat):
                    return Transcription(saved, attempts, failure, retry_later=remain)
                may_repeat = False
                continue
            reading, error = self._parse_and_check(request, reply)
            length, turn = text_length(reading.blocks), reading.turn_clockwise
            if error is None:
                is_short = length < SHORTENED * longest_cut_off
                return Transcription(reading, attempts, turn_clockwise=turn, is_shortened=is_short)
            log.info("reply refused", code=error.code, attempt=attempts)
            refusals += 1
            saved = reading if length > text_length(saved.blocks) or not saved.blocks else saved
            if is_last or (turn and not is_part and isinstance(error, EmptyReply)):
                return Transcription(saved, attempts, error, turn_clockwise=turn)
            if isinstance(error, Truncated):
                longest_cut_off = max(longest_cut_off, length)
                request = replace(request, max_tokens=self._budget_after(request.max_tokens))

    def _send(
        self, request: ImageRequest, refusals: int, cancellation: Cancellation, *, is_last: bool
    ) -> Reply:
        """Only a refused reply raises the temperature: a server's error says nothing about it."""
        profile, options = self.run.profile, self.run.options
        temperature = profile.temperatures[refusals]
        if not refusals and options.temperature is not None:
            temperature = options.temperature
        chat = ChatRequest(
            model=profile.weights,
            image=request.image,
            prompt=request.prompt,
            prompt_first=profile.prompt_first,
            max_tokens=request.max_tokens,
            temperature=temperature,
            top_p=options.top_p or (profile.retry_top_p if refusals else None) or profile.top_p,
            fields=request.fields,
            wants_logprobs=options.verify == "full",
        )
        # The last attempt runs to its end: the page may really repeat that much.
        watcher = self._is_looping if profile.can_loop and not is_last else None
        return self.run.client.complete(chat, cancellation, self.run.meter, watcher)

    def _parse_and_check(
        self, request: ImageRequest, reply: Reply
    ) -> tuple[Reading, PageError | None]:
        with self.run.meter.timing("judge"):
            loop = loop_in(reply, self.rendered.text_layer) if self.run.profile.can_loop else None
            reading = request.parse(loop.trimmed(reply.text) if loop else reply.text)
            if reply.tokens:
                reading = replace(reading, blocks=with_certainty(reading.blocks, reply.tokens))
            return reading, fault_of(
                reply,
                reading,
                has_looped=loop is not None,
                shows_writing=partial(
                    self.run.shows_writing, self.rendered.rotation, request.image
                ),
                may_be_marks=request.may_be_marks,
            )

    def _is_looping(self, text: str) -> bool:
        return find_loop(text, Ending.RUNNING, self.rendered.text_layer) is not None

    def _budget_after(self, too_small: int) -> int:
        """A region's is only the layout's estimate, and the profile's only what most pages need."""
        if too_small < self.run.max_tokens:
            return self.run.max_tokens
        return max(too_small, self.run.options.max_tokens or self.run.profile.context_size)


def text_length(blocks: Iterable[Block]) -> int:
    return len(blocks_text(blocks))
