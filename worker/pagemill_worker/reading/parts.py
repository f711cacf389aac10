"""A page read in tiles or regions: asks about them at once, and puts the answers together."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from functools import partial

from pagemill_core.document.blocks import WHOLE_PAGE, Block, Box
from pagemill_worker.decoding.interface import RenderedPage, Size
from pagemill_worker.model_client.cancellation import Cancellation
from pagemill_worker.model_client.errors import Cancelled, ServerDown
from pagemill_worker.profiles.profile import Reading
from pagemill_worker.reading.attempts import Answer, Asker, Question

MOST_THREADS_PER_PAGE = 16
EDGE = 0.001


def read_tiles(asker: Asker, page: RenderedPage, cancellation: Cancellation) -> Answer:
    """Most pages are a single tile, and only then can the model ask to have the page turned."""

    def parse(size: Size, reply: str) -> Reading:
        return asker.profile.parse(reply, asker.prompt).on_image(size)

    questions = [
        Question(
            image=image,
            prompt=asker.prompt,
            parse=partial(parse, image.size),
            expects_text=partial(asker.shows_writing, image),
            max_tokens=asker.max_tokens,
            fields=asker.profile.request_fields,
        )
        for image in page.images
    ]
    answers = ask_all(asker, questions, cancellation)
    placed = [
        _from_tile(answer, image.bbox) for answer, image in zip(answers, page.images, strict=True)
    ]
    return placed[0] if len(placed) == 1 else combine(placed)


def ask_all(
    asker: Asker, questions: Sequence[Question], cancellation: Cancellation
) -> list[Answer]:
    if len(questions) <= 1:
        return [asker.ask(question, cancellation, is_part=False) for question in questions]
    server_down = threading.Event()

    def ask(question: Question) -> Answer:
        if server_down.is_set():
            raise Cancelled
        try:
            return asker.ask(question, siblings, is_part=True)
        except ServerDown:
            # Requests in flight run on: if the server has crashed under them, that must be told.
            server_down.set()
            raise
        except BaseException:
            siblings.cancel()
            raise

    threads = min(max(asker.server.slots.size, 1), MOST_THREADS_PER_PAGE)
    with cancellation.branch() as siblings, ThreadPoolExecutor(threads, "part") as pool:
        futures = [pool.submit(copy_context().run, ask, question) for question in questions]
    cancellation.raise_if_cancelled()
    errors = [error for future in futures if (error := future.exception())]
    if errors:
        raise min(
            errors, key=lambda error: (isinstance(error, Cancelled), type(error) is ServerDown)
        )
    return [future.result() for future in futures]


def combine(answers: Sequence[Answer]) -> Answer:
    """A part that failed fails the page, and the text of the others is kept."""
    failed = [answer for answer in answers if answer.error]
    worst = min(failed, key=lambda answer: answer.retry_later, default=None)
    return Answer(
        tuple(block for answer in answers for block in answer.blocks),
        max(answer.attempts for answer in answers),
        worst.error if worst else None,
        retry_later=bool(worst and worst.retry_later),
        is_shortened=any(answer.is_shortened for answer in answers),
    )


def _from_tile(answer: Answer, tile: Box) -> Answer:
    if tile == WHOLE_PAGE:
        return answer
    return replace(answer, blocks=tuple(_block_from_tile(block, tile) for block in answer.blocks))


def on_page(box: Box, tile: Box) -> Box:
    left, top, right, bottom = tile
    width, height = right - left, bottom - top
    return (
        left + box[0] * width,
        top + box[1] * height,
        left + box[2] * width,
        top + box[3] * height,
    )


def without_false_running_head(block: Block, tile: Box) -> Block:
    """The model takes a tile for a page, and its first line for a head that `omit` would drop."""
    if (block.type == "header" and tile[1] > EDGE) or (
        block.type == "footer" and tile[3] < 1 - EDGE
    ):
        return replace(block, type="text")
    return block


def _block_from_tile(block: Block, tile: Box) -> Block:
    placed = replace(block, bbox=on_page(block.bbox, tile) if block.bbox else None)
    return without_false_running_head(placed, tile)
