"""Confidences in Mistral's shape. Pagemill has them for blocks, so a word gets its block's."""

import re
from collections.abc import Sequence

from pydantic import BaseModel

from pagemill_core.document.written import WrittenBlock

_WORD = re.compile(r"\S*[^\W_]\S*")


class WordScore(BaseModel):
    text: str
    confidence: float
    start_index: int


class BlockScores(BaseModel):
    average_content_confidence_score: float | None
    minimum_content_confidence_score: float | None


class PageScores(BaseModel):
    average_page_confidence_score: float
    minimum_page_confidence_score: float
    word_confidence_scores: list[WordScore]


def block_scores(block: WrittenBlock) -> BlockScores:
    return BlockScores(
        average_content_confidence_score=block.confidence,
        minimum_content_confidence_score=block.confidence,
    )


def page_scores(page: float, blocks: Sequence[WrittenBlock], words: list[WordScore]) -> PageScores:
    return PageScores(
        average_page_confidence_score=page,
        minimum_page_confidence_score=min([page, *(_of(block, page) for block in blocks)]),
        word_confidence_scores=words,
    )


def word_scores(page: float, blocks: Sequence[WrittenBlock], text: str) -> list[WordScore]:
    """`text` ends with the blocks' markdown, and may open with warnings."""
    start, scores = len(text) - len("\n\n".join(block.markdown for block in blocks)), []
    for block in blocks:
        scores += [
            WordScore(text=word[0], confidence=_of(block, page), start_index=start + word.start())
            for word in _WORD.finditer(block.markdown)
        ]
        start += len(block.markdown) + 2
    return scores


def _of(block: WrittenBlock, page: float) -> float:
    return page if block.confidence is None else block.confidence
