"""A model that first finds the page's regions and then reads each from a crop."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from pagemill_core.document.blocks import Box
from pagemill_worker.decoding.interface import PageImage, RenderedPage
from pagemill_worker.model_client.cancellation import Cancellation
from pagemill_worker.profiles.profile import LayoutPass, Reading, Region
from pagemill_worker.reading import parts
from pagemill_worker.reading.attempts import Answer, Asker, Question


def read_regions(
    asker: Asker,
    layout: LayoutPass,
    page: RenderedPage,
    crop: Callable[[Sequence[Box]], list[PageImage]],
    cancellation: Cancellation,
) -> Answer:
    surveys, found = _survey(asker, layout, page, cancellation)
    if (survey := parts.combine(surveys)).retry_later:
        return survey
    with_text = [region for region, _ in found if region.has_text]
    images = crop([region.bbox for region in with_text]) if with_text else []
    questions = [
        Question(
            image=image,
            prompt=asker.prompt,
            parse=partial(layout.parse_region, region),
            expects_text=partial(asker.shows_writing, image),
            max_tokens=min(region.max_tokens, asker.max_tokens),
            fields=asker.profile.request_fields,
            may_be_marks=True,
        )
        for region, image in zip(with_text, images, strict=True)
    ]
    replies = iter(parts.ask_all(asker, questions, cancellation))
    answers = [survey]
    for region, tile in found:
        answer = (
            next(replies) if region.has_text else Answer(layout.parse_region(region, "").blocks, 0)
        )
        placed = (replace(block, bbox=region.bbox) for block in answer.blocks)
        blocks = tuple(parts.without_false_running_head(block, tile) for block in placed)
        answers.append(replace(answer, blocks=blocks))
    return parts.combine(answers)


def _survey(
    asker: Asker, layout: LayoutPass, page: RenderedPage, cancellation: Cancellation
) -> tuple[list[Answer], list[tuple[Region, Box]]]:
    """How each tile's layout request fared, and the regions on the page, each with its tile."""
    regions: dict[Box, tuple[Region, ...]] = {}

    def parse(tile: Box, reply: str) -> Reading:
        found = layout.find_regions(reply)
        regions[tile] = found or ()
        return Reading((), "it lists no regions" if found is None else None)

    def expects_regions(image: PageImage) -> bool:
        return not regions[image.bbox] and asker.shows_writing(image)

    questions = [
        Question(
            image=image,
            prompt=layout.prompt,
            parse=partial(parse, image.bbox),
            expects_text=partial(expects_regions, image),
            max_tokens=layout.max_tokens,
            fields=layout.request_fields,
        )
        for image in page.images
    ]
    answers = parts.ask_all(asker, questions, cancellation)
    return answers, [
        (replace(region, bbox=parts.on_page(region.bbox, image.bbox)), image.bbox)
        for image, answer in zip(page.images, answers, strict=True)
        if answer.error is None
        for region in regions[image.bbox]
    ]
