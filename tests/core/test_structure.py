"""What spans pages."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagemill_core.document.blocks import Cell, Group, Heading, Paragraph, Table
from pagemill_core.document.page import Page
from pagemill_core.document.spans import Span
from pagemill_core.exports.job_page import JobPage
from pagemill_core.exports.outline import outline
from pagemill_core.exports.text import block_text, blocks_text
from pagemill_core.structure.document import structured
from pagemill_core.structure.running_heads import REACH

DRAWN = {"part": None, "status": "succeeded", "original_size": [1700, 2200]}


def at(y, bottom=None):
    return None if y is None else (0.1, y, 0.9, bottom or y + 0.01)


def text(words, y=None, bottom=None):
    return Paragraph((Span(words),), bbox=at(y, bottom))


def heading(words, size=None, level=2, **facts):
    return Heading(level, (Span(words),), size=size and size / 800, **facts)


def table(*rows, y=0.1, bottom=0.9):
    cells = (tuple(Cell((Span(x),), header=not n) for x in row) for n, row in enumerate(rows))
    return Table(tuple(cells), bbox=at(y, bottom))


def job_pages(pages):
    return (
        JobPage(SimpleNamespace(number=n, **DRAWN), Page(tuple(x))) for n, x in enumerate(pages, 1)
    )


def document(*pages):
    return [page.blocks for _, page in structured(job_pages(pages))]


def levels(*headings):
    return [block.level for (block,) in document(*([each] for each in headings))]


def test_one_size_of_type_has_one_level_whatever_its_page_guessed():
    sizes_and_guesses = [(24, 1), (16, 1), (12, 2), (12.3, 3), (16, 3), (12, 1)]
    assert levels(*(heading("Title", *each) for each in sizes_and_guesses)) == [1, 2, 3, 3, 2, 3]


def test_numbering_overrules_a_models_levels():
    titles = ["1 Water", "1.1 The weir", "1.1.1 Sluices", "1.2 The race", "2 Rags", "2.1 Sorting"]
    assert levels(*(heading(title, level=1) for title in titles)) == [1, 2, 3, 2, 1, 2]


def test_a_small_note_takes_no_numbered_section_for_its_own():
    headings = [heading("Chapter 1 Water", 20, 1), heading("1.1 Weir", 14), heading("Note", 10)]
    assert levels(*headings, heading("1.1.1 Gates", 10), heading("1.2 Race", 14)) == [1, 2, 3, 3, 2]


def test_a_heading_without_a_bookmark_never_holds_one_that_has():
    first, second = (heading("A", 12, level, is_bookmarked=True) for level in (1, 2))
    assert levels(first, heading("Warning", 30, 1), second) == [1, 2, 2]


def test_the_outline_is_a_tree_with_pages():
    pages = [
        [heading("Mill", level=1), heading("Wheel")],
        [heading("Loft"), heading("Index", level=1)],
    ]
    mill, index = outline(job_pages(pages)).sections
    assert [(each.title, each.page) for each in mill.sections] == [("Wheel", 1), ("Loft", 2)]
    assert (index.level, index.sections) == (1, [])


@pytest.mark.parametrize("placed", [True, False], ids=["with boxes", "without"])
def test_what_repeats_at_an_edge_is_a_running_head(placed):
    ys = (0.05, 0.4, 0.93) if placed else (None,) * 3
    pages = [
        map(text, ("Mill Gazette", f"Story {'abcd'[n]}", f"Page {n + 7}"), ys) for n in range(4)
    ]
    assert {tuple(b.type for b in page) for page in document(*pages)} == {
        ("header", "text", "footer")
    }


@pytest.mark.parametrize(
    "last",
    [lambda n: f"Total {17 * n}.50", lambda n: f"Invoice {4100 + n}"],
    ids=["totals", "serials"],
)
def test_figures_that_differ_from_page_to_page_are_body_text(last):
    pages = [[text(f"Customer {'abcde'[n]}", 0.4), text(last(n), 0.9)] for n in range(5)]
    assert {block.type for page in document(*pages) for block in page} == {"text"}


def test_a_slides_title_is_no_running_head():
    pages = [[heading("Results", 28, bbox=at(0.05)), text(words, 0.5)] for words in "abcd"]
    assert {page[0].type for page in document(*pages)} == {"heading"}


@pytest.mark.parametrize(("y", "kind"), [(0.88, "text"), (0.96, "footer")])
def test_a_lone_footer_is_text_where_the_other_pages_have_their_body(y, kind):
    guess = Group("footer", (text("make install"),), bbox=at(y))
    pages = [[text("a", 0.1, 0.8), guess], *([text(words, 0.1, 0.9)] for words in "bcd")]
    assert document(*pages)[0][1].type == kind


def test_a_table_that_goes_on_gets_its_own_head():
    first = table(("Paper", "Reams"), ("Laid", "140"))
    pages = document([first], [table(("Wove", "265"), ("Card", "12"))], [table(("Felt", "7"))])
    assert [block_text(page[0]) for page in pages[1:]] == [
        "Paper\tReams\nWove\t265\nCard\t12",
        "Paper\tReams\nFelt\t7",
    ]
    assert [row[0].header for row in pages[1][0].rows] == [True, False, False]


@pytest.mark.parametrize(
    "following",
    [
        [table(("Paper", "Reams"), ("Wove", "265"))],
        [table(("Mill", "2029"), ("Upper", "265"))],
        [text("Table 2", 0.05), table(("Wove", "265"), ("Card", "12"))],
    ],
    ids=["its head repeated", "another head", "under a caption"],
)
def test_a_table_with_a_head_or_a_caption_of_its_own_is_left(following):
    assert document([table(("Paper", "Reams"), ("Laid", "140"))], following)[1] == tuple(following)


BLOCKS = st.builds(
    lambda kind, words, y: {"text": text(words, y), "heading": heading(words, 9, bbox=at(y))}.get(
        kind, Group(kind, (text(words),), bbox=at(y))
    ),
    st.sampled_from(["text", "heading", "header", "footer"]),
    st.sampled_from(["Mill", "1", "2", "3", "2.1 Wheel", ""]),
    st.sampled_from([None, 0.05, 0.5, 0.95]),
)


@given(st.lists(st.lists(BLOCKS, max_size=4), max_size=12))
def test_every_page_keeps_its_own_text(pages):
    assert list(map(blocks_text, document(*pages))) == list(map(blocks_text, pages))


def test_only_a_few_pages_are_held_at_a_time():
    pages = job_pages([text("Body", 0.5)] for _ in range(100))
    next(structured(pages))
    assert next(pages).summary.number == REACH + 2
