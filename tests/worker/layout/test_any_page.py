import random
import re
import sys
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagemill_core.document.lines import Line
from pagemill_core.exports.markdown.blocks import blocks_markdown
from pagemill_worker.layout.arrange import arrange
from tests.worker.layout.typesetting import Sheet, box, prose

FORMS = [
    "{}",
    "• {}",
    "3. {}",
    "Table 1: {}",
    "{} and on it goes to the",
    "{}.",
    "水车{}",
    "2.1 A{}",
]
FILLERS = ["-", "•", "1.", "$", "12", "(3)", "x = 1", "a-"]


def random_page(chance):
    """Snapped to a coarse grid, so that columns, tables and frames arise by themselves."""
    sheet = Sheet()
    across, down = chance.choice([30, 70, 140]), chance.choice([7, 13, 20])
    top, rows = chance.choice([10, 300, 640]), chance.randint(1, 12)

    def place():
        return 20 + across * chance.randrange(4), top + down * chance.randrange(rows)

    count = chance.randint(0, 40)
    for number in range(count):
        text = chance.choice(FORMS).format(f"q{number}z")
        sheet.write(text, *place(), chance.choice([8, 10, 10, 10, 20]), chance.random() < 0.1)
        if chance.random() < 0.2:
            sheet.write(chance.choice(FILLERS), *place())
    for _ in range(chance.choice([0, 4, 20])):
        (left, right), (y1, y2) = map(sorted, zip(place(), place(), strict=True))
        sheet.rule(
            left - 3, y1 - 2, *chance.choice([(right + across, y1 - 2), (left - 3, y2 + down)])
        )
        if chance.random() < 0.05:
            sheet.pictures.append(box(left, y1, right, y2))
    return sheet, count


@settings(max_examples=600, deadline=None)
@given(st.integers())
def test_every_line_comes_out_exactly_once_and_in_the_order_of_the_blocks(seed):
    sheet, count = random_page(random.Random(seed))
    blocks, lines = sheet.arranged()
    found = re.findall(r"q(\d+)z", blocks_markdown(blocks))
    assert sorted(map(int, found)) == list(range(count))
    assert Counter(lines) == Counter(sheet.lines)
    assert re.findall(r"q(\d+)z", " ".join(line.text for line in lines)) == found


BOXES = st.tuples(*[st.floats(0, 1) | st.floats()] * 4)
LINES = st.builds(Line, st.text(), BOXES, st.just(()), st.just("text_layer"))


@settings(max_examples=60, deadline=None)
@given(st.lists(LINES), st.lists(BOXES), st.lists(BOXES))
def test_any_text_and_any_boxes_give_blocks_on_the_page(lines, rulings, pictures):
    for block in arrange(lines, (600, 800), rulings=rulings, pictures=pictures)[0]:
        left, top, right, bottom = block.bbox
        assert 0 <= left <= right <= 1
        assert 0 <= top <= bottom <= 1


def calls_made(kind, count):
    chance, calls = random.Random(1), 0
    texts = {"table": "12", "columns": prose("a", 1)[:30]}
    lines = []
    for n in range(count):
        x, y = (
            (chance.random(), chance.random()) if kind == "scatter" else (n % 5 / 5, n // 5 / 400)
        )
        text = texts.get(kind, "Word")
        lines.append(Line(text, (x, y, x + len(text) / 200, y + 0.002), (), "text_layer"))

    def count_call(*_):
        nonlocal calls
        calls += 1

    sys.setprofile(count_call)
    try:
        arrange(lines, (1000, 5000))
    finally:
        sys.setprofile(None)
    return calls


@pytest.mark.parametrize("kind", ["table", "columns", "scatter"])
def test_the_work_grows_far_more_slowly_than_the_square_of_the_lines(kind):
    assert calls_made(kind, 800) < 24 * calls_made(kind, 100)
