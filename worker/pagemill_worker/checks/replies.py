"""Why a reply is refused, so that the image is sent again."""

from collections.abc import Callable

from pagemill_core.document.blocks import Block
from pagemill_core.errors import BadReply, EmptyReply, Looped, PageError, Truncated
from pagemill_core.exports.text import block_text
from pagemill_worker.checks.loops import Ending, Repetition, find_loop
from pagemill_worker.decoding.interface import TextLayer
from pagemill_worker.model_client.chat import ABANDONED, Reply
from pagemill_worker.profiles.profile import Reading

_ENDINGS = {"stop": Ending.FINISHED, ABANDONED: Ending.RUNNING}


def loop_in(reply: Reply, layer: TextLayer | None) -> Repetition | None:
    return find_loop(reply.text, _ENDINGS.get(reply.finish_reason, Ending.CUT_OFF), layer)


def fault_of(
    reply: Reply,
    reading: Reading,
    *,
    has_looped: bool,
    shows_writing: Callable[[], bool],
    may_be_marks: bool,
) -> PageError | None:
    """`shows_writing` is asked only after an empty reply."""
    if has_looped or reply.finish_reason == "repetition":
        return Looped(
            "The model kept repeating itself. Retry the page with a higher temperature or another "
            "model."
        )
    if reply.finish_reason == "length":
        return Truncated(
            f"The reply was cut off after {reply.completion_tokens} tokens. Retry the page with a "
            "higher max_tokens; if it stops as early again, the server's context is too small."
        )
    if reply.finish_reason != "stop":
        return BadReply(
            f"The model server ended the reply early ({reply.finish_reason:.40}). Retry the page "
            "with another model."
        )
    if reading.fault and reply.text.strip():
        return BadReply(
            f"The reply was not in the model's format: {reading.fault.rstrip('.')}. Retry the page "
            "with another model; if every page fails so, check the server's version and flags."
        )
    is_empty = not any(_has_content(block, may_be_marks) for block in reading.blocks)
    if is_empty and not reading.regions and shows_writing():
        return EmptyReply(
            "The model returned no text, although the page shows writing. Retry the page with a "
            "larger image_size or another model."
        )
    return None


def _has_content(block: Block, may_be_marks: bool) -> bool:
    if block.type == "figure":
        return True
    text = block_text(block)
    return bool(text.strip()) if may_be_marks else any(map(str.isalnum, text))
