"""The verdict on one reply."""

from collections.abc import Callable
from dataclasses import dataclass

from pagemill_core.document.blocks import Block
from pagemill_core.errors import BadReply, EmptyReply, Looped, PageError, Truncated
from pagemill_worker.checks.loops import Ending, find_loop
from pagemill_worker.decoding.interface import TextLayer
from pagemill_worker.model_client.chat import ABANDONED, Reply
from pagemill_worker.profiles.parsers.plain import plain_text
from pagemill_worker.profiles.profile import Reading

_ENDINGS = {"stop": Ending.FINISHED, ABANDONED: Ending.RUNNING}


@dataclass(frozen=True, slots=True)
class Verdict:
    reading: Reading
    """With an error, what could be saved."""
    error: PageError | None = None


def judge(
    reply: Reply,
    parse: Callable[[str], Reading],
    *,
    expects_text: Callable[[], bool],
    layer: TextLayer | None,
    may_be_marks: bool = False,
) -> Verdict:
    """`expects_text` is asked only of an empty reply."""
    loop = find_loop(reply.text, _ENDINGS.get(reply.finish_reason, Ending.CUT_OFF), layer)
    reading = parse(loop.trimmed(reply.text) if loop else reply.text)
    error: PageError | None = None
    if loop or reply.finish_reason == "repetition":
        error = Looped(
            "The model kept repeating itself. Retry the page with a higher temperature or another "
            "model."
        )
    elif reply.finish_reason == "length":
        error = Truncated(
            f"The reply was cut off after {reply.completion_tokens} tokens. Retry the page with a "
            "higher max_tokens; if it stops as early again, the server's context is too small."
        )
    elif reply.finish_reason != "stop":
        error = BadReply(
            f"The model server ended the reply early ({reply.finish_reason:.40}). Retry the page "
            "with another model."
        )
    elif reading.fault and reply.text.strip():
        error = BadReply(
            f"The reply was not in the model's format: {reading.fault.rstrip('.')}. Retry the page "
            "with another model; if every page fails so, check the server's version and flags."
        )
    elif not any(_has_content(block, may_be_marks) for block in reading.blocks) and expects_text():
        error = EmptyReply(
            "The model returned no text, although the page shows writing. Retry the page with a "
            "larger image_size or another model."
        )
    return Verdict(reading, error)


def _has_content(block: Block, may_be_marks: bool) -> bool:
    if block.type == "figure":
        return True
    text = plain_text(block.markdown)
    return bool(text.strip()) if may_be_marks else any(map(str.isalnum, text))
