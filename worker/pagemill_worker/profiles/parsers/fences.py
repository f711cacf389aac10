"""The code fence that a model sometimes puts around its whole reply."""

import re
from collections.abc import Container

_OPENING = re.compile(r"(`{3,}+)[ \t]*+(\w*+)[ \t]*+(?:\n|\Z)")


def without_fence(reply: str, languages: Container[str]) -> str:
    """A fence without a language counts only if it is the only one, or it may be the page's."""
    reply = reply.strip()
    opening = _OPENING.match(reply)
    if not opening:
        return reply
    fence, language = opening[1], opening[2].lower()
    lines = reply[opening.end() :].split("\n")
    fences = [index for index, line in enumerate(lines) if line.lstrip().startswith(fence)]
    if language not in languages and (language or fences not in ([], [len(lines) - 1])):
        return reply
    # Fences inside come in pairs, and the last is missing where the reply was cut off.
    if len(fences) % 2 and lines[fences[-1]].strip() == fence:
        lines[fences[-1]] = ""
    return "\n".join(lines)
