import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagemill_core.document.boxes import WHOLE_PAGE
from pagemill_core.document.lines import Line
from pagemill_worker.checks.loops import Ending, find_loop
from pagemill_worker.decoding.interface import TextLayer
from tests.support.documents import PROSE

LINE = "Any time signature may be used, and changed within a song."
OPENING = f"# The mill\n\n{PROSE}\n\n"


def each(count, make):
    return "".join(map(make, range(count)))


def figures(count):
    numbers = random.Random(1)
    return each(count, lambda i: f"| {i} | {numbers.randrange(9999)} | {numbers.random():.2f} |\n")


LOOPS = {
    "a line": f"{LINE}\n" * 100,
    "a phrase within a line": "3u1n 3d 9q 9i 9i 9i " * 100,
    "a paragraph": f"{PROSE}\n\n" * 30,
    "a paragraph about R&D": f"R&D... {PROSE}\n\n" * 30,
    "ideographs": "本公司董事会保证公告内容真实。" * 100,
    "one character": "!" * 4000,
    "line breaks": "\n" * 4000,
    "a formula": "$" + r"\frac{1}{x} + " * 400,
    "empty rows": "<table>" + "<tr><td></td><td></td></tr>" * 300,
    "empty cells": "<otsl>" + "<ecel>" * 3000,
    "one box": f"<text><loc_57><loc_425><loc_155><loc_424>{LINE}</text>\n" * 20,
    "one picture": "<picture><loc_57><loc_425><loc_155><loc_424></picture>\n" * 20,
    "moving boxes": each(
        80, lambda i: f"<text><loc_5><loc_{i * 7}><loc_99><loc_{i * 7 + 6}>{LINE}</text>\n"
    ),
    "moving divs": each(
        80, lambda i: f'<div data-bbox="8 {i} 92 {i * i}" data-label="Text"><p>{LINE}</p></div>\n'
    ),
    "one grounded picture": "![image](57,425,155,524) A logo\n\n" * 20,
    "moving grounded lines": each(80, lambda i: f"![text](8,{i},92,{i * i}) {LINE}\n\n"),
    "a counter": each(500, lambda i: f"{i}. See the note above.\n"),
    "bare numbers": each(900, lambda i: f"{i}, "),
}
PAGES = {
    "dot leaders": each(45, lambda i: f"Chapter {'.' * 160} {i * i}\n"),
    "spaced leaders": each(45, lambda i: f"Total{' .' * 90}\n"),
    "zeros in HTML": "<table>" + ("<tr>" + "<td>0</td>" * 24 + "</tr>") * 70,
    "zeros, a cell a line": "<table>\n" + ("<tr>\n" + "  <td>0.00</td>\n" * 30 + "</tr>\n") * 70,
    "zeros in markdown": ("| 0.00 " * 14 + "|\n") * 70,
    "zeros in OTSL": "<otsl><loc_1><loc_2><loc_3><loc_4>" + ("<fcel>0" * 20 + "<nl>") * 70,
    "n/a in every cell": ("<tr>" + "<td>n/a</td>" * 12 + "</tr>\n") * 70,
    "a zero matrix": "$$" + ("0 & " * 19 + "0 \\\\ ") * 20,
    "an empty form": "Name: ______________ Date: ________ Signature: ______________\n\n" * 60,
    "an empty grid": ("<tr>" + "<td></td>" * 31 + "</tr>") * 60,
    "a refrain": "Let it rain, let it rain, let it rain on the mill\n" * 24,
    "numbered lines": each(90, lambda i: f"Line {i}: the quick brown fox jumps over the dog.\n"),
    "address labels": each(
        30, lambda i: f"<text><loc_5><loc_{i * 9}><loc_99><loc_{i * 9 + 8}>{LINE}</text>\n"
    ),
    "grounded labels": each(30, lambda i: f"![text](5,{i * 9},99,{i * 9 + 8}) {LINE}\n\n"),
    "a layout": each(
        90, lambda i: f'{{"label": "Text", "bbox": "80 {i * 9} 920 {i * 9 + 8}", "count": 50}}, '
    ),
    "a long table of figures": figures(600),
}


@pytest.mark.parametrize("ending", Ending)
@pytest.mark.parametrize("kind", LOOPS)
def test_a_runaway_reply_is_a_loop_wherever_it_stops(kind, ending):
    for cut in range(1, 60, 7):
        reply = OPENING + LOOPS[kind][:-cut]
        trimmed = find_loop(reply, ending).trimmed(reply)
        assert trimmed.startswith(OPENING.rstrip())
        assert len(trimmed) < len(OPENING) + len(LOOPS[kind]) / 8


@pytest.mark.parametrize("kind", PAGES)
def test_a_page_that_repeats_itself_is_no_loop_at_any_point(kind):
    reply = OPENING + PAGES[kind]
    assert find_loop(reply, Ending.FINISHED) is None
    assert not any(find_loop(reply[:end], Ending.RUNNING) for end in range(0, len(reply), 211))


def test_a_reply_gets_more_benefit_of_the_doubt_the_better_it_ended():
    def endings_that_loop(copies):
        return {ending for ending in Ending if find_loop(f"{LINE}\n" * copies, ending)}

    assert endings_that_loop(10) == {Ending.CUT_OFF}
    assert endings_that_loop(45) == {Ending.CUT_OFF, Ending.RUNNING}


def test_a_loop_that_the_model_escaped_is_found_and_the_rest_is_kept():
    reply = OPENING + LOOPS["a line"] + PROSE
    assert find_loop(reply, Ending.FINISHED).trimmed(reply) == f"{OPENING}{LINE}\n{PROSE}"


def layer(copies, complete=True):
    return TextLayer((Line(LINE, WHOLE_PAGE, (), "text_layer"),) * copies, complete)


def test_the_pages_own_text_vouches_only_for_as_much_as_it_repeats():
    assert find_loop(LOOPS["a line"], Ending.FINISHED, layer(100)) is None
    assert find_loop(LOOPS["a line"], Ending.FINISHED, layer(5))


def test_a_complete_layer_exposes_a_short_loop_of_words_but_not_of_markup():
    assert find_loop(f"{LINE}\n" * 15, Ending.FINISHED, layer(1))
    assert not find_loop(f"{LINE}\n" * 15, Ending.FINISHED, layer(1, complete=False))
    assert not find_loop("![A small round icon](icon.png)\n" * 15, Ending.FINISHED, layer(1))


FRAGMENTS = st.sampled_from(
    ["a", "7", "٣", "\n", "\0", " ", "<loc_3>", "<td>", ">", "<", "|", LINE]
)
RUNS = st.tuples(st.lists(FRAGMENTS, max_size=5).map("".join), st.sampled_from([1, 2, 30, 500]))


@settings(deadline=None, max_examples=60)
@given(st.lists(RUNS, max_size=4), st.sampled_from(Ending))
def test_trimming_any_reply_only_ever_shortens_it(runs, ending):
    reply = "".join(unit * copies for unit, copies in runs)
    if loop := find_loop(reply, ending):
        assert loop.trimmed(reply).startswith(reply[: loop.first_copy_end])
        assert len(loop.trimmed(reply)) < len(reply)
