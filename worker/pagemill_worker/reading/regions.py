"""A model that first finds the page's regions and then reads each from a crop."""

from dataclasses import replace
from functools import partial

from pagemill_core.document.boxes import on_page
from pagemill_worker.profiles.profile import LayoutPass, Reading
from pagemill_worker.reading.attempts import ImageReader, ImageRequest, Transcription
from pagemill_worker.reading.parts import combine, read_all, without_false_running_heads


def read_regions(reader: ImageReader, layout: LayoutPass) -> Transcription:
    run, tiles = reader.run, reader.rendered.images
    parse = partial(_parse_layout, layout)
    requests = [
        ImageRequest(tile, layout.prompt, layout.max_tokens, layout.request_fields, parse)
        for tile in tiles
    ]
    layouts = read_all(reader, requests)
    if (survey := combine(layouts)).retry_later:
        return survey
    found = [
        (replace(region, bbox=on_page(region.bbox, tile.bbox)), tile.bbox)
        for tile, read in zip(tiles, layouts, strict=True)
        if read.error is None
        for region in read.reading.regions
    ]
    with_text = [region for region, _ in found if region.has_text]
    boxes = [region.bbox for region in with_text]
    images = run.crop(boxes, reader.rendered.rotation, run.image_rule, layout.padding_pixels)
    requests = [
        ImageRequest(
            image=image,
            prompt=run.prompt,
            max_tokens=min(region.max_tokens, run.max_tokens),
            fields=run.profile.request_fields,
            parse=partial(layout.parse_region, region),
            may_be_marks=True,
        )
        for region, image in zip(with_text, images, strict=True)
    ]
    replies, parts = iter(read_all(reader, requests)), [survey]
    for region, tile in found:
        read = (
            next(replies) if region.has_text else Transcription(layout.parse_region(region, ""), 0)
        )
        placed = (replace(block, bbox=region.bbox) for block in read.reading.blocks)
        parts.append(replace(read, reading=Reading(without_false_running_heads(placed, tile))))
    return combine(parts)


def _parse_layout(layout: LayoutPass, reply: str) -> Reading:
    regions = layout.find_regions(reply)
    return Reading((), "it lists no regions" if regions is None else None, regions=regions or ())
