"""A page as the two objects that hold it. Both are gzipped JSON, which gives them a checksum.

Any release must open a page of any other, since an upgrade replaces processes in any order and
may be rolled back. So beside the typed page lie its `markdown` and `blocks`, which all can read.
"""

import gzip
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from pagemill_core.document.lines import Line, PlacedLine
from pagemill_core.document.page import VERSION, Page
from pagemill_core.document.written import WrittenBlock
from pagemill_core.document.written_pages import page_as_written

Value = TypeVar("Value")

MEDIA_TYPE = "application/gzip"


class Unreadable(ValueError):
    pass


@dataclass(frozen=True, slots=True)
class PageObject:
    page: Page
    """Without its lines."""
    has_lines: bool = False
    figure_digests: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class LinesObject:
    lines: tuple[Line, ...] = ()
    placed: tuple[PlacedLine, ...] = ()


class _Envelope(BaseModel):
    version: int = 1
    markdown: str
    blocks: list[WrittenBlock]
    page: Any = None
    has_lines: bool = False
    figure_digests: Mapping[str, str] = {}


_ENVELOPE, _PAGE, _LINES = TypeAdapter(_Envelope), TypeAdapter(Page), TypeAdapter(LinesObject)


def encode_page(stored: PageObject, markdown: str, blocks: list[WrittenBlock]) -> bytes:
    envelope = _Envelope.model_construct(
        version=VERSION,
        markdown=markdown,
        blocks=blocks,
        page=_PAGE.dump_python(replace(stored.page, lines=(), placed=()), exclude_none=True),
        has_lines=stored.has_lines,
        figure_digests=stored.figure_digests,
    )
    return compress(_ENVELOPE.dump_json(envelope))


def decode_page(data: bytes) -> PageObject:
    envelope = decode(data, _ENVELOPE)
    if envelope.version == VERSION:
        page = _PAGE.validate_python(envelope.page)
    else:
        page = page_as_written(envelope.markdown, envelope.blocks)
    return PageObject(page, envelope.has_lines, envelope.figure_digests)


def encode_lines(lines: LinesObject) -> bytes:
    return compress(_LINES.dump_json(lines, exclude_none=True))


def decode_lines(data: bytes) -> LinesObject:
    return decode(data, _LINES)


def compress(json: bytes) -> bytes:
    return gzip.compress(json, compresslevel=6, mtime=0)


def decode(data: bytes, shape: TypeAdapter[Value]) -> Value:
    try:
        return shape.validate_json(gzip.decompress(data))
    except (gzip.BadGzipFile, EOFError, zlib.error, ValidationError):
        raise Unreadable from None
