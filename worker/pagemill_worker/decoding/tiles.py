"""Cuts a large page into tiles through its white space, in reading order."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from pagemill_core.document.boxes import Box
from pagemill_worker.decoding import geometry, pixels
from pagemill_worker.decoding.inspection.marks import Marks
from pagemill_worker.decoding.interface import Size
from pagemill_worker.decoding.pixels import Pixels

MAX_TILES = 48

Cells = tuple[int, int, int, int]

# Lengths are in cells, of a third of a glyph each.
_CELLS_PER_GLYPH = 3
_GUTTER = 5
_NARROWEST_COLUMN = 90  # anything narrower is a table's column, which stays with its rows
_SHORTEST_GUTTER = 90
_STRETCH = 1.4  # how much wider a tile may be, to spare its lines a cut
_TRACE_CONTRAST = 12
_STRAY_GLYPHS = 12
_STRAY_INK = 24  # of 255, for a cell full of ink


def cut(marks: Marks, glyph_size: float, side: float, rotation: int) -> list[Box]:
    """Boxes of the turned page, up to about `side` pixels of `marks` each way.

    They cover all but bare paper. Where more than MAX_TILES would be needed, they grow.
    """
    grid = geometry.scaled(marks.size, min(1.0, _CELLS_PER_GLYPH / glyph_size))
    ink = pixels.turn(pixels.resize(_without_rules(marks.mask, glyph_size), grid), rotation)
    ink[ink < _STRAY_INK] = 0
    traces = cv2.threshold(marks.contrast, _TRACE_CONTRAST, 255, cv2.THRESH_BINARY)[1]
    traces = pixels.turn(pixels.resize(traces, grid), rotation)
    small_print = pixels.turn(_small_glyphs(marks, glyph_size, grid), rotation)
    size = pixels.size_of(ink)
    limit = max(side * max(grid) / max(marks.size), math.sqrt(ink.size / MAX_TILES) / 2, 8)
    while True:
        pieces = _split(ink, small_print, int(limit))
        tiles = _merged([piece for piece in pieces if _within(traces, piece).any()], limit)
        if len(tiles) <= MAX_TILES:
            return [geometry.fraction_box(tile, size) for tile in tiles]
        limit *= 1.2


def _without_rules(mask: Pixels, glyph_size: float) -> Pixels:
    """A cut may run along a rule or across it."""
    length = round(6 * glyph_size) | 1
    for shape in ((1, length), (length, 1)):
        mask = cv2.morphologyEx(mask, cv2.MORPH_TOPHAT, np.ones(shape, np.uint8))
    return mask


def _small_glyphs(marks: Marks, glyph_size: float, grid: Size) -> Pixels:
    """True in the cells where a glyph of about the page's usual size begins."""
    sizes = marks.boxes[:, 2:4].min(axis=1)
    corners = marks.boxes[(sizes > glyph_size / 3) & (sizes < 2 * glyph_size), :2]
    columns, rows = (corners * np.divide(grid, marks.size)).astype(int).T
    cells = np.zeros(grid[::-1], np.uint8)
    cells[rows, columns] = True
    return cells


def _within(grid: Pixels, cells: Cells) -> Pixels:
    return grid[cells[1] : cells[3], cells[0] : cells[2]]


def _split(ink: Pixels, small_print: Pixels, limit: int) -> Iterator[Cells]:
    waiting = [(0, 0, *pixels.size_of(ink))]
    while waiting:
        cells = left, top, right, bottom = waiting.pop()
        longest = max(right - left, bottom - top)
        # A headline or a picture is legible at a smaller scale, and is better left in one piece.
        is_coarse = _within(small_print, cells).sum() < _STRAY_GLYPHS
        if longest <= (3 * limit if is_coarse else limit):
            yield cells
            continue
        match _choose_cut(_within(ink, cells), limit):
            case ("down", at):
                waiting += [(left + at, top, right, bottom), (left, top, left + at, bottom)]
            case ("across", at):
                waiting += [(left, top + at, right, bottom), (left, top, right, top + at)]
            case _:
                yield cells


def _choose_cut(ink: Pixels, limit: int) -> tuple[str, int] | None:
    height, width = ink.shape
    rows, columns = ink.sum(axis=1), ink.sum(axis=0)
    used = np.flatnonzero(columns)
    if not len(used):
        return None
    if gutter := _longest_gutter(ink, used[0] + _NARROWEST_COLUMN, used[-1] - _NARROWEST_COLUMN):
        x, top, bottom = gutter
        # What spans the columns, such as a headline, is cut off first.
        if top > 0:
            return "across", _whitest(rows, top, top + _SHORTEST_GUTTER // 4)
        if bottom < height:
            return "across", _whitest(rows, bottom - _SHORTEST_GUTTER // 4, bottom)
        return "down", x
    if width > limit:
        margin = 3 * _CELLS_PER_GLYPH
        if used[0] > 2 * margin:
            return "down", used[0] - margin
        if used[-1] < width - 2 * margin:
            return "down", used[-1] + margin
    if width > _STRETCH * limit:
        return "down", _next_cut(columns, int(_STRETCH * limit))
    return ("across", _next_cut(rows, limit)) if height > limit else None


def _longest_gutter(ink: Pixels, start: int, stop: int) -> tuple[int, int, int] | None:
    """The middle, top and bottom of the longest white channel that has text on both sides."""
    if stop <= start:
        return None
    blocked = cv2.dilate(ink, np.ones((1, _GUTTER), np.uint8))[:, start:stop] > 0
    rows = np.arange(1, len(ink) + 1, dtype=np.int32)[:, None]
    runs = rows - np.maximum.accumulate(blocked * rows, axis=0)
    lengths = runs.max(axis=0)
    first = int(lengths.argmax())
    length, bottom = int(lengths[first]), int(runs[:, first].argmax()) + 1
    if length < min(len(ink), max(_SHORTEST_GUTTER, len(ink) / 8)):
        return None
    breadth = int(np.argmin(np.append(runs[bottom - 1, first:] == length, False)))
    x, beside = start + first + breadth // 2, ink[bottom - length : bottom]
    return (x, bottom - length, bottom) if beside[:, :x].any() and beside[:, x:].any() else None


def _next_cut(profile: Pixels, limit: int) -> int:
    """Aims at equal parts, so that the last is no sliver."""
    even = len(profile) / math.ceil(len(profile) / limit)
    return _whitest(profile, max(1, int(even * 0.75)), min(limit, int(even * 1.25)))


def _whitest(profile: Pixels, start: int, stop: int) -> int:
    """The middle of the widest stretch with the least ink."""
    part = profile[start : max(stop, start + 1)]
    edges = np.flatnonzero(np.diff(np.concatenate([[False], part == part.min(), [False]])))
    begins, ends = edges[::2], edges[1::2]
    widest = int((ends - begins).argmax())
    return start + int(begins[widest] + ends[widest]) // 2


def _merged(pieces: list[Cells], limit: float) -> list[Cells]:
    """Joins each piece to the one before, where the two make a rectangle that fits."""
    tiles: list[Cells] = []
    for piece in pieces:
        left, top, right, bottom = piece
        below_last = tiles and tiles[-1][::2] == (left, right) and tiles[-1][3] == top
        if below_last and bottom - tiles[-1][1] <= limit:
            top = tiles.pop()[1]
        tiles.append((left, top, right, bottom))
    return tiles
