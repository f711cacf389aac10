import itertools
import textwrap

import numpy as np
import pytest

from pagemill_worker.decoding.interface import ImageRule
from pagemill_worker.decoding.tiles import MAX_TILES
from tests.support.documents import PROSE, drawn_pdf, image_file, text_pdf, text_picture
from tests.support.pictures import opened

BROADSHEET = (1300, 2000)
RECEIPT = text_picture(PROSE * 30, (500, 5000), font_size=20)


def newspaper(canvas):
    canvas.setFont("Helvetica", 70)
    canvas.drawString(50, 1880, "A headline across all three columns")
    for column in range(3):
        block = canvas.beginText(50 + column * 410, 1800)
        block.setFont("Helvetica", 9, leading=12)
        block.textLines([f"C{column} {line}" for line in textwrap.wrap(PROSE * 50, 85)[:140]])
        canvas.drawText(block)


def tile_of(line, tiles):
    left, top, right, bottom = line.bbox
    x, y = (left + right) / 2, (top + bottom) / 2
    (index,) = (
        n for n, t in enumerate(tiles) if t.bbox[0] <= x < t.bbox[2] and t.bbox[1] <= y < t.bbox[3]
    )
    return index


def has_clean_edges(tile):
    values = np.array(opened(tile).convert("L"))
    return min(values[[0, -1]].min(), values[:, [0, -1]].min()) > 150


@pytest.mark.slow
def test_a_broadsheet_is_cut_between_lines_and_columns_in_reading_order(render):
    page = render(drawn_pdf(newspaper, size=BROADSHEET))
    order = [tile_of(line, page.images) for line in page.text_layer.lines]
    assert order == sorted(order)
    assert 9 <= len(page.images) <= 16
    assert all(max(tile.size) <= 1540 and has_clean_edges(tile) for tile in page.images)


@pytest.mark.parametrize("turn", [0, 90])
def test_a_long_receipt_is_cut_between_lines_at_full_resolution(render, turn):
    page = render(image_file(RECEIPT.rotate(turn, expand=True)))
    assert page.rotation == turn
    assert 4 <= len(page.images) <= 6
    assert {tile.size[0] for tile in page.images} == {RECEIPT.width}
    assert all(above.bbox[3] == below.bbox[1] for above, below in itertools.pairwise(page.images))
    assert (page.images[0].bbox[1], page.images[-1].bbox[3]) == (0, 1)
    assert all(map(has_clean_edges, page.images))


def test_one_small_line_on_a_huge_page_is_found_and_legible(render, shows_writing):
    page = render(data := text_pdf(["Detail B, scale 1:50"], size=(9000, 6000)))
    (tile,) = page.images
    assert (tile.bbox[2] - tile.bbox[0]) * 9000 < tile.size[0] * 1.5
    assert shows_writing(data)


def test_the_tiles_are_bounded_in_number(render):
    assert 1 < len(render(image_file(RECEIPT), ImageRule(64)).images) <= MAX_TILES


def test_tiles_can_be_declined(render):
    assert [image.size for image in render(image_file(RECEIPT), tiles=False).images] == [
        (154, 1540)
    ]


def test_a_poster_with_big_letters_stays_whole(render):
    assert len(render(image_file(text_picture(PROSE, (2400, 3400), font_size=110))).images) == 1


def test_an_ordinary_page_stays_whole_under_a_small_rule(render):
    assert len(render(text_pdf([PROSE * 6]), ImageRule(400)).images) == 1
