"""A page in tiles or regions: reads them at once, and puts them together."""

import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from functools import partial

from pagemill_core.document.blocks import Block, Group
from pagemill_core.document.boxes import WHOLE_PAGE, Box, on_page
from pagemill_worker.cancellation import Cancelled
from pagemill_worker.decoding.interface import Size
from pagemill_worker.lines.words import moved
from pagemill_worker.model_client.errors import ServerDown
from pagemill_worker.profiles.profile import Reading
from pagemill_worker.reading.attempts import ImageReader, ImageRequest, Transcription

MOST_THREADS_PER_PAGE = 16
EDGE = 0.001


def read_tiles(reader: ImageReader) -> Transcription:
    """Most pages are a single tile, and only then can the model ask to have the page turned."""
    run, tiles, fields = reader.run, reader.rendered.images, reader.run.profile.request_fields
    if run.options.languages and run.profile.backend == "cpu":
        fields = {**fields, "languages": run.options.languages}

    def parse(size: Size, reply: str) -> Reading:
        return run.profile.parse(reply, run.prompt).on_image(size)

    requests = [
        ImageRequest(tile, run.prompt, run.max_tokens, fields, partial(parse, tile.size))
        for tile in tiles
    ]
    placed = [
        replace(read, reading=_from_tile(read.reading, tile.bbox))
        for read, tile in zip(read_all(reader, requests), tiles, strict=True)
    ]
    return placed[0] if len(placed) == 1 else combine(placed)


def read_all(reader: ImageReader, requests: Sequence[ImageRequest]) -> list[Transcription]:
    cancellation = reader.run.cancellation
    if len(requests) <= 1:
        return [reader.read(request, cancellation, is_part=False) for request in requests]
    server_down = threading.Event()

    def read(request: ImageRequest) -> Transcription:
        if server_down.is_set():
            raise Cancelled
        try:
            return reader.read(request, siblings, is_part=True)
        except ServerDown:
            # Requests in flight run on: if the server has crashed under them, that must be told.
            server_down.set()
            raise
        except BaseException:
            siblings.cancel()
            raise

    threads = min(max(reader.run.client.slots.size, 1), MOST_THREADS_PER_PAGE)
    with cancellation.branch() as siblings, ThreadPoolExecutor(threads, "part") as pool:
        futures = [pool.submit(copy_context().run, read, request) for request in requests]
    cancellation.raise_if_cancelled()
    if errors := [error for future in futures if (error := future.exception())]:
        raise min(errors, key=lambda e: (isinstance(e, Cancelled), type(e) is ServerDown))
    return [future.result() for future in futures]


def combine(parts: Sequence[Transcription]) -> Transcription:
    """A part that failed fails the page, and the text of the others is kept."""
    failed = [part for part in parts if part.error]
    worst = min(failed, key=lambda part: part.retry_later, default=None)
    blocks = tuple(block for part in parts for block in part.reading.blocks)
    lines = tuple(line for part in parts for line in part.reading.lines)
    findings = tuple(finding for part in parts for finding in part.reading.findings)
    return Transcription(
        Reading(blocks, lines=lines, findings=findings),
        max(part.attempts for part in parts),
        worst.error if worst else None,
        retry_later=bool(worst and worst.retry_later),
        is_shortened=any(part.is_shortened for part in parts),
    )


def without_false_running_heads(blocks: Iterable[Block], tile: Box) -> tuple[Block, ...]:
    """The model takes a tile for a page, and its first line for a head that `omit` would drop."""
    is_false = {"header": tile[1] > EDGE, "footer": tile[3] < 1 - EDGE}
    kept: list[Block] = []
    for block in blocks:
        if isinstance(block, Group) and is_false.get(block.type):
            kept += (replace(inner, bbox=block.bbox) for inner in block.blocks)
        else:
            kept.append(block)
    return tuple(kept)


def _from_tile(reading: Reading, tile: Box) -> Reading:
    if tile == WHOLE_PAGE:
        return reading
    blocks = (replace(b, bbox=b.bbox and on_page(b.bbox, tile)) for b in reading.blocks)
    lines = (moved(line, lambda box: on_page(box, tile)) for line in reading.lines)
    findings = (replace(f, bbox=f.bbox and on_page(f.bbox, tile)) for f in reading.findings)
    kept = without_false_running_heads(blocks, tile)
    return Reading(kept, lines=tuple(lines), findings=tuple(findings))
