"""Ways to spoil a faithful reading. Each returns None where the page offers no chance."""

import itertools
import random
import re
from dataclasses import fields, is_dataclass, replace

from pagemill_core.document.blocks import Block, Paragraph, Table
from pagemill_core.document.spans import Span
from pagemill_core.exports.text import block_text, blocks_text

PARAGRAPH_CHARACTERS = 80
"""Letters and digits. On a receipt, a paragraph is as many lines in a row as have that many."""


def edited(node, change):
    """Blocks, with `change` made to each of them and to each item, cell and span within."""
    if isinstance(node, tuple | list):
        return tuple(edited(part, change) for part in node)
    if not is_dataclass(node):
        return node
    parts = {field.name: edited(getattr(node, field.name), change) for field in fields(node)}
    return change(replace(node, **parts))


def another_page(blocks, other, chance: random.Random):
    return other


def without_half(blocks, other, chance: random.Random):
    """The first half or the second. A paragraph or a table at the middle is cut there."""
    kept, left, keeps_start = [], sum(map(_size, blocks)) / 2, chance.random() < 0.5
    for block in blocks if keeps_start else blocks[::-1]:
        if _size(block) > left:
            share = left / _size(block)
            parts = block.rows if isinstance(block, Table) else block_text(block)
            count = round(share * len(parts))
            part = parts[:count] if keeps_start else parts[len(parts) - count :]
            kept.append(Table(part) if isinstance(block, Table) else Paragraph((Span(part),)))
            break
        kept.append(block)
        left -= _size(block)
    return kept if keeps_start else kept[::-1]


def without_paragraph(blocks, other, chance: random.Random):
    chosen = _paragraph(blocks, chance)
    return chosen and [*blocks[: chosen.start], *blocks[chosen.stop :]]


def with_invented_paragraph(blocks, other, chance: random.Random):
    chosen, at = _paragraph(other, chance), chance.randrange(len(blocks) + 1)
    invented = [replace(other[index], bbox=None) for index in chosen or ()]
    return chosen and [*blocks[:at], *invented, *blocks[at:]]


def with_wrong_digit(blocks, other, chance: random.Random):
    if not (digits := re.findall("[0-9]", blocks_text(blocks))):
        return None
    chosen, seen = chance.randrange(len(digits)), itertools.count()

    def misread(digit: re.Match[str]) -> str:
        shift = chance.randrange(1, 10) if next(seen) == chosen else 0
        return str((int(digit[0]) + shift) % 10)

    def change(node):
        texts = {name: getattr(node, name, None) for name in ("text", "latex", "number")}
        return replace(node, **{k: re.sub("[0-9]", misread, v) for k, v in texts.items() if v})

    return list(edited(blocks, change))


def _size(block: Block) -> int:
    return sum(map(str.isalnum, block_text(block)))


def _paragraph(blocks, chance: random.Random) -> range | None:
    sizes = [_size(block) if block.type == "text" else None for block in blocks]
    found = [range(n, n + 1) for n, size in enumerate(sizes) if (size or 0) >= PARAGRAPH_CHARACTERS]
    for start in range(len(blocks)) if not found else ():
        totals = itertools.accumulate(itertools.takewhile(lambda s: s is not None, sizes[start:]))
        ends = (start + n + 1 for n, total in enumerate(totals) if total >= PARAGRAPH_CHARACTERS)
        found += (range(start, end) for end in itertools.islice(ends, 1))
    return chance.choice(found) if found else None


FAULTS = {
    "another page's text": another_page,
    "half the page left out": without_half,
    "a paragraph left out": without_paragraph,
    "a paragraph invented": with_invented_paragraph,
    "one wrong digit": with_wrong_digit,
}
