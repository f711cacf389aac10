"""Asks the model about one image until the reply passes or the attempts run out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import structlog

from pagemill_core.document.blocks import Block
from pagemill_core.errors import EmptyReply, ModelError, PageError, Timeout, Truncated
from pagemill_core.page_options import PageOptions
from pagemill_worker.checks.loops import Ending, find_loop
from pagemill_worker.checks.replies import Verdict, judge
from pagemill_worker.decoding.interface import PageImage, TextLayer
from pagemill_worker.model_client.cancellation import Cancellation
from pagemill_worker.model_client.chat import ChatRequest
from pagemill_worker.model_client.client import ModelClient
from pagemill_worker.model_client.errors import Rejected
from pagemill_worker.model_client.meter import Meter
from pagemill_worker.profiles.profile import Profile, Reading

log = structlog.get_logger()

LEAST_ATTEMPTS_AT_A_FAILING_SERVER = 3
SHORTENED = 0.7


@dataclass(frozen=True, slots=True, kw_only=True)
class Question:
    image: PageImage
    prompt: str | None
    parse: Callable[[str], Reading]
    expects_text: Callable[[], bool]
    max_tokens: int
    fields: Mapping[str, Any]
    may_be_marks: bool = False
    """A region may rightly hold no letter or digit, as a row of stars does."""


@dataclass(frozen=True, slots=True)
class Answer:
    blocks: tuple[Block, ...]
    """With an error, the most that any attempt gave."""
    attempts: int
    error: PageError | None = None
    retry_later: bool = False
    turn_clockwise: int = 0
    is_shortened: bool = False
    """An earlier reply was much longer when it was cut off: it rambled, or this one omits."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Asker:
    profile: Profile
    server: ModelClient
    options: PageOptions
    meter: Meter
    text_layer: TextLayer | None
    shows_writing: Callable[[PageImage], bool]
    attempts_spent: int

    @property
    def prompt(self) -> str | None:
        return (self.options.prompt if self.profile.takes_prompt else None) or self.profile.prompt

    @property
    def max_tokens(self) -> int:
        return self.options.max_tokens or self.profile.max_tokens

    def ask(self, question: Question, cancellation: Cancellation, *, is_part: bool) -> Answer:
        """A part outlasts one server error, since to retry later is to read every part again."""
        ladder_length = len(self.profile.temperatures)
        attempts, saved, may_repeat = self.attempts_spent, tuple[Block, ...](), is_part
        refusals = longest_cut_off = 0
        while True:
            attempts += 1
            is_last = attempts >= ladder_length
            try:
                verdict = self._attempt(question, refusals, cancellation, is_last=is_last)
            except Rejected as error:
                return Answer(saved, attempts, error)
            except (ModelError, Timeout) as error:
                remain = attempts < max(ladder_length, LEAST_ATTEMPTS_AT_A_FAILING_SERVER)
                if not (remain and may_repeat):
                    return Answer(saved, attempts, error, retry_later=remain)
                may_repeat = False
                continue
            blocks, turn = verdict.reading.blocks, verdict.reading.turn_clockwise
            if verdict.error is None:
                is_shortened = text_length(blocks) < SHORTENED * longest_cut_off
                return Answer(blocks, attempts, turn_clockwise=turn, is_shortened=is_shortened)
            log.info("reply refused", code=verdict.error.code, attempt=attempts)
            refusals, saved = refusals + 1, max(saved, blocks, key=text_length)
            if is_last or (turn and not is_part and isinstance(verdict.error, EmptyReply)):
                return Answer(saved, attempts, verdict.error, turn_clockwise=turn)
            if isinstance(verdict.error, Truncated):
                longest_cut_off = max(longest_cut_off, text_length(blocks))
                question = replace(question, max_tokens=self._budget_after(question.max_tokens))

    def _budget_after(self, too_small: int) -> int:
        """A region's is only the layout's estimate, and the profile's only what most pages need."""
        if too_small < self.max_tokens:
            return self.max_tokens
        return max(too_small, self.options.max_tokens or self.profile.context_size)

    def _attempt(
        self, question: Question, refusals: int, cancellation: Cancellation, *, is_last: bool
    ) -> Verdict:
        """Only a refused reply raises the temperature: a server's error says nothing about it."""
        profile, options = self.profile, self.options
        temperature = profile.temperatures[refusals]
        if not refusals and options.temperature is not None:
            temperature = options.temperature
        request = ChatRequest(
            model=profile.weights,
            image=question.image,
            prompt=question.prompt,
            prompt_first=profile.prompt_first,
            max_tokens=question.max_tokens,
            temperature=temperature,
            top_p=options.top_p or (profile.retry_top_p if refusals else None) or profile.top_p,
            fields=question.fields,
        )
        # The last attempt runs to its end: the page may really repeat that much.
        watcher = None if is_last else self._is_looping
        reply = self.server.complete(request, cancellation, self.meter, watcher)
        with self.meter.timing("judge"):
            return judge(
                reply,
                question.parse,
                expects_text=question.expects_text,
                may_be_marks=question.may_be_marks,
                layer=self.text_layer,
            )

    def _is_looping(self, text: str) -> bool:
        return find_loop(text, Ending.RUNNING, self.text_layer) is not None


def text_length(blocks: tuple[Block, ...]) -> int:
    return sum(len(block.markdown) for block in blocks)
