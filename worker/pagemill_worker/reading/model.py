"""Reads a page with the model, which may say that the page must be turned first."""

from dataclasses import replace

from pagemill_worker.decoding.interface import RenderedPage
from pagemill_worker.reading.attempts import ImageReader, Transcription
from pagemill_worker.reading.page_run import PageRun
from pagemill_worker.reading.parts import read_tiles
from pagemill_worker.reading.regions import read_regions


def read_with_model(run: PageRun, rendered: RenderedPage) -> tuple[RenderedPage, Transcription]:
    """With the page as it stood for the reading that counts."""
    read = _read(run, rendered, run.attempts_spent)
    by_rotation = {rendered.rotation: (rendered, read)}
    while read.attempts < len(run.profile.temperatures):
        rotation = (rendered.rotation + read.turn_clockwise) % 360
        if rotation in by_rotation:
            # Sent back the way it came, the model disowns this reading more than that one.
            earlier_page, earlier = by_rotation[rotation]
            if earlier.error is None:
                return earlier_page, replace(earlier, attempts=read.attempts)
            break
        if not (turned := run.render(rotation)).images:
            break
        rendered, read = by_rotation[rotation] = turned, _read(run, turned, read.attempts)
    return rendered, read


def _read(run: PageRun, rendered: RenderedPage, attempts_spent: int) -> Transcription:
    reader, layout = ImageReader(run, rendered, attempts_spent), run.profile.layout
    return read_regions(reader, layout) if layout else read_tiles(reader)
