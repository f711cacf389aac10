"""Fills chunks with the pieces of one section at a time."""

from collections.abc import Iterable, Iterator
from itertools import count

from pagemill_core.exports.chunks.cutting import Piece, pieces
from pagemill_core.exports.chunks.joining import passages
from pagemill_core.exports.job_page import JobPage
from pagemill_core.exports.outline import section_of
from pagemill_core.resources import Chunk, PageBox, Section

USUAL_CHARS, LEAST_CHARS, MOST_CHARS = 2000, 100, 1_000_000
MEDIA_TYPE = "application/json"


def chunks_document(pages: Iterable[JobPage], max_chars: int = USUAL_CHARS) -> Iterator[bytes]:
    """As a listing with no more to come, and a chunk on each line."""
    yield b'{"items":['
    for chunk in chunks(pages, max_chars):
        yield (b",\n" if chunk.index else b"") + chunk.model_dump_json().encode()
    yield b'],"next_cursor":null}\n'


def chunks(pages: Iterable[JobPage], max_chars: int) -> Iterator[Chunk]:
    indexes, path, held = count(), list[Section](), list[Piece]()
    size, has_text, part = 0, False, None

    def finished() -> Iterator[Chunk]:
        nonlocal size, has_text
        if held:
            yield _chunk(next(indexes), held, path)
        held.clear()
        size, has_text = 0, False

    for passage in passages(pages):
        if passage.origins[0].part != part:
            yield from finished()
            path, part = [], passage.origins[0].part
        if section := section_of(passage.block, passage.origins[0].page, path):
            # A heading with nothing under it but the next stays with that.
            if has_text or (path and path[-1].level >= section.level):
                yield from finished()
            path = [*(each for each in path if each.level < section.level), section]
        # A heading does not stand alone just because a long block follows.
        room = max_chars - size if not has_text and 2 * size < max_chars else max_chars
        for piece in pieces(passage, room):
            if size + len(piece.markdown) > max_chars:
                yield from finished()
            held.append(piece)
            size, has_text = size + len(piece.markdown) + 2, has_text or not section
    yield from finished()


def _chunk(index: int, held: list[Piece], path: list[Section]) -> Chunk:
    origins = list(dict.fromkeys(origin for piece in held for origin in piece.origins))
    return Chunk(
        index=index,
        markdown="\n\n".join(piece.markdown for piece in held),
        headings=[section.title for section in path],
        pages=sorted({origin.page for origin in origins}),
        boxes=[PageBox(page=origin.page, bbox=origin.bbox) for origin in origins if origin.bbox],
        warnings=list(dict.fromkeys(code for origin in origins for code in origin.warnings)),
        part=origins[0].part,
    )
