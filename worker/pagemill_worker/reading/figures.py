"""Crops of a page's figures."""

from dataclasses import replace

from pagemill_core.document.blocks import Figure
from pagemill_core.errors import RenderFailed
from pagemill_worker.decoding.interface import FIGURE_RULE, figure_name
from pagemill_worker.reading.outcome import PageOutcome
from pagemill_worker.reading.page_run import PageRun


def with_figures(run: PageRun, outcome: PageOutcome) -> PageOutcome:
    """A figure whose place the model did not give stays as it is."""
    blocks = list(outcome.page.blocks)
    placed = [(n, b, b.bbox) for n, b in enumerate(blocks) if isinstance(b, Figure) and b.bbox]
    try:
        images = run.crop([box for _, _, box in placed], outcome.page.rotation, FIGURE_RULE)
    except RenderFailed as error:
        detail = f"A figure could not be cropped: {error.detail}. Submit it without figures."
        return replace(outcome, error=outcome.error or RenderFailed(detail))
    crops: dict[str, bytes] = {}
    for (index, figure, _), image in zip(placed, images, strict=True):
        name = figure_name(run.number, len(crops) + 1)
        crops[name], blocks[index] = image.data, replace(figure, image=name)
    return replace(outcome, page=replace(outcome.page, blocks=tuple(blocks)), figures=crops)
