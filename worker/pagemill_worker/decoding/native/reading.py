"""Reads a page from its file's structure, and the writing in its logos and screenshots."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2

from pagemill_core.document.blocks import Block, Figure, Group, Heading, Paragraph
from pagemill_core.document.page import UNREADABLE, Finding, Page
from pagemill_core.errors import RenderFailed
from pagemill_worker.decoding import geometry, pixels
from pagemill_worker.decoding.inspection.marks import Marks
from pagemill_worker.decoding.inspection.orientation import has_writing
from pagemill_worker.decoding.interface import FIGURE_RULE, Document, NativeReading, figure_name
from pagemill_worker.decoding.native.file import PICTURE, NativeFile, descendants
from pagemill_worker.decoding.open_files import OpenFiles, bad_data_as
from pagemill_worker.decoding.own_text.page import LINES_IN_A_LOGO
from pagemill_worker.decoding.own_text.pictured_text import SURE
from pagemill_worker.decoding.rendering import Page as DrawnPage
from pagemill_worker.layout.arrange import arrange
from pagemill_worker.lines.detection import shared_detector
from pagemill_worker.lines.illegible import illegible
from pagemill_worker.lines.recognition import shared_recogniser
from pagemill_worker.lines.scripts import with_other_scripts
from pagemill_worker.lines.words import as_line
from pagemill_worker.markup.html_blocks import html_blocks
from pagemill_worker.markup.tree import Element, Node

SIDE = 1540
DETECTOR_SIDE = 736
LEAST_SIDE = 12

_MARGINS = ("header", "footer")

Blocks = tuple[Block, ...]


class _Picture(NamedTuple):
    blocks: Blocks
    figure: str | None


def read_native(
    files: OpenFiles,
    document: Document,
    number: int,
    known: Mapping[int, Blocks],
    keeps_figures: bool,
    languages: Sequence[str],
) -> NativeReading | None:
    file, own_number = files.locate(document, number)
    if not isinstance(file, NativeFile):
        return None
    source = file.pages[own_number - 1]
    with bad_data_as(RenderFailed, "the page"):
        nodes, findings = source.nodes(), list(source.findings)
    shown = (each.attributes for each in descendants(nodes) if isinstance(each, Element))
    pictures, figures, unread = dict[int, _Picture](), dict[str, bytes](), []
    for index in dict.fromkeys(int(each[PICTURE]) for each in shown if PICTURE in each):
        try:
            with files.page(document.inner(index, 1), 1) as drawn:
                blocks = known[index] if index in known else _writing_in(drawn, languages)
                if name := figure_name(number, len(figures) + 1) if keeps_figures else None:
                    size = geometry.fit(drawn.size, FIGURE_RULE)
                    figures[name] = pixels.encode(drawn.draw(size), FIGURE_RULE).data
        except RenderFailed:
            findings.append(_undrawn(file.members[index].name))
        else:
            pictures[index] = _Picture(tuple(_in_running_text(blocks or ())), name)
            unread += [index] * (blocks is None)
    nodes = [_with_pictures(node, pictures) for node in nodes] if pictures else nodes
    page = Page(tuple(html_blocks(nodes)), findings=tuple(dict.fromkeys(findings)))
    return NativeReading(page, figures, tuple(unread))


def _in_running_text(blocks: Blocks) -> Iterator[Block]:
    """A picture's places, margins and titles are not those of the page."""
    for block in blocks:
        if isinstance(block, Figure) or (isinstance(block, Group) and block.type in _MARGINS):
            yield from _in_running_text(block.blocks)
        elif isinstance(block, Heading):
            yield Paragraph(block.spans, confidence=block.confidence)
        else:
            yield replace(block, bbox=None)


def _writing_in(picture: DrawnPage, languages: Sequence[str]) -> Blocks | None:
    """None if it takes the model."""
    if min(picture.size) < LEAST_SIDE:
        return ()
    size = geometry.scaled(picture.size, min(1, SIDE / max(picture.size)))
    grey = pixels.grey(picture.draw(size))
    drawn = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
    if not (strips := shared_detector().find(drawn, DETECTOR_SIDE)):
        return ()
    if len(strips) > LINES_IN_A_LOGO and has_writing(Marks(grey)):
        return None
    transcripts = [shared_recogniser().read_best(drawn, strip, "up") for strip in strips]
    transcripts = with_other_scripts(drawn, transcripts, languages, searches=False)
    sure = (t for t in transcripts if t.confidence >= SURE and sum(map(str.isalnum, t.text)) > 1)
    lines = [as_line(each, size) for each in sure]
    if illegible(transcripts, lines, size, is_whole_page=False):
        return None
    return arrange(lines, size)[0]


def _undrawn(name: str) -> Finding:
    kind = name.rpartition(".")[2].upper()
    which = f"A picture in {kind}" if kind in ("EMF", "WMF", "SVG", "PICT") else "A picture"
    return Finding(UNREADABLE, f"{which} could not be drawn, so any writing in it is left out.")


def _with_pictures(node: Node, pictures: Mapping[int, _Picture]) -> Node:
    if isinstance(node, str):
        return node
    if (picture := pictures.get(int(node.attributes.get(PICTURE, -1)))) is None:
        return replace(node, children=[_with_pictures(child, pictures) for child in node.children])
    figure = Figure(tuple(html_blocks(node.children)), picture.figure)
    is_shown = figure.image or not picture.blocks or (figure.blocks and " " in node.own_text())
    return replace(node, blocks=(figure, *picture.blocks) if is_shown else picture.blocks)
