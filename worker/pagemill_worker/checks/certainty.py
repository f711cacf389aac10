"""How sure the model was of what it wrote, from its tokens' log-probabilities."""

import math
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from statistics import fmean

from pagemill_core.document.blocks import Block
from pagemill_core.exports.text import block_text

_WORD = re.compile(r"[^\W_]{1,24}")


def with_certainty(
    blocks: Sequence[Block], tokens: Sequence[tuple[str, float]]
) -> tuple[Block, ...]:
    """A block's confidence is the mean chance of its words. Markup does not count."""
    chances = _word_chances(tokens)
    known = ([chances[w] for w in _WORD.findall(block_text(b)) if w in chances] for b in blocks)
    return tuple(
        replace(block, confidence=round(fmean(words), 3)) if words else block
        for block, words in zip(blocks, known, strict=True)
    )


def _word_chances(tokens: Sequence[tuple[str, float]]) -> dict[str, float]:
    """A word is as sure as its least sure token. Equal words are one: parsers keep no offsets."""
    ends, seen = list(accumulate(len(text) for text, _ in tokens)), defaultdict(list)
    for word in _WORD.finditer("".join(text for text, _ in tokens)):
        first, last = bisect_right(ends, word.start()), bisect_right(ends, word.end() - 1)
        seen[word[0]].append(
            math.exp(min(0, *(logprob for _, logprob in tokens[first : last + 1])))
        )
    return {word: fmean(each) for word, each in seen.items()}
