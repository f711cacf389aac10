"""A document in pieces for a search index."""

import itertools
import re
from collections import Counter
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from pagemill_core.document.blocks import (
    Cell,
    Code,
    Figure,
    Group,
    Heading,
    Item,
    List,
    Paragraph,
    Table,
)
from pagemill_core.document.page import Page
from pagemill_core.document.spans import Link, Span
from pagemill_core.exports.chunks.packing import chunks
from pagemill_core.exports.job_page import JobPage

BOX = (0.1, 0.1, 0.9, 0.9)


def text(words):
    return Paragraph((Span(words),), bbox=BOX)


def heading(level, words):
    return Heading(level, (Span(words),))


def table(*rows):
    return Table(tuple(tuple(Cell((Span(cell),)) for cell in row) for row in rows))


def cut(*pages, limit=2000, warned=()):
    def summary(n):
        facts = {"part": None, "error": None, "original_size": [1, 1]}
        return SimpleNamespace(number=n, warnings=["disagrees"] * (n in warned), **facts)

    return list(
        chunks((JobPage(summary(n), Page(tuple(x))) for n, x in enumerate(pages, 1)), limit)
    )


def test_a_chunk_stays_within_its_section_and_names_it():
    found = cut(
        [heading(1, "Mill"), heading(2, "Wheel"), text("It turns.")],
        [text("Slowly."), heading(2, "Press"), text("It presses."), heading(1, "People")],
        warned=[1],
    )
    assert [(x.index, x.headings, x.markdown, x.pages, x.warnings) for x in found] == [
        (0, ["Mill", "Wheel"], "# Mill\n\n## Wheel\n\nIt turns.\n\nSlowly.", [1, 2], ["disagrees"]),
        (1, ["Mill", "Press"], "## Press\n\nIt presses.", [2], []),
        (2, ["People"], "# People", [2], []),
    ]
    assert [(box.page, box.bbox) for box in found[0].boxes] == [(1, BOX), (2, BOX)]


def test_a_notes_label_starts_no_section_unless_it_ranks_with_the_others():
    page = [heading(2, "Oiling"), text("Weekly."), heading(4, "WARNING:"), text("Stop the wheel.")]
    page += [text("Use linseed."), heading(2, "Warning"), text("Keep children away.")]
    assert [chunk.headings for chunk in cut(page)] == [["Oiling"], ["Warning"]]


def test_a_paragraph_is_joined_across_a_page_break_and_its_running_heads():
    foot, head = Group("footer", (text("7"),)), Group("header", (text("Manual"),))
    (chunk,) = cut([text("The fore-"), foot], [head, text("man walked."), text("then this")])
    assert chunk.markdown == "The foreman walked.\n\n7\n\nManual\n\nthen this"


def test_a_long_table_is_joined_and_then_cut_by_rows_under_its_head():
    head, rows = ("Day", "Sheets"), [(f"Day {n}", f"{n}00") for n in range(1, 10)]
    found = cut([table(head, *rows[:3])], [table(head, *rows[3:])], limit=100)
    assert [
        (x.markdown.count("| Day | Sheets |"), x.markdown.count("00"), x.pages) for x in found
    ] == [
        (1, 4, [1, 2]),
        (1, 4, [2]),
        (1, 1, [2]),
    ]


@st.composite
def documents(draw):
    """Every word is its own, and those of a table's head begin with `h`."""
    numbers = itertools.count()

    def words(most, letter="w"):
        ends = draw(st.lists(st.sampled_from(["", "", "", ".", "*"]), min_size=1, max_size=most))
        return " ".join(f"{letter}{next(numbers)}x{end}" for end in ends)

    def spans(most, letter="w"):
        link = draw(st.sampled_from([None, None, Link("https://example.com/" + "a" * 150)]))
        return Span(words(most, letter) + " "), Span(words(3, letter), styles=("bold",), link=link)

    def several(make, most):
        return tuple(make() for _ in range(draw(st.integers(1, most))))

    def row(letter):
        return several(
            lambda: Cell(
                spans(4, letter), draw(st.sampled_from([1, 1, 1, 2])) if letter == "w" else 1
            ),
            3,
        )

    def block(depth=0):
        makers = [
            lambda: Paragraph(spans(60)),
            lambda: Heading(draw(st.integers(1, 4)), spans(8)),
            lambda: Code("\n".join(several(lambda: words(30), 5))),
            lambda: Table((row("h"), *several(lambda: row("w"), 6))),
            lambda: List(several(lambda: Item(several(lambda: block(depth + 1), 2), "1."), 3)),
            lambda: Group(draw(st.sampled_from(["footer", "quotation"])), (block(depth + 1),)),
            lambda: Figure((block(depth + 1),)),
        ]
        return draw(st.sampled_from(makers if depth < 2 else makers[:4]))()

    return several(lambda: several(block, 3), 3), next(numbers)


@given(documents(), st.sampled_from([100, 250, 2000]))
def test_every_word_is_in_exactly_one_chunk(document, limit):
    pages, total = document
    found = cut(*pages, limit=limit)
    words = Counter(word for chunk in found for word in re.findall(r"[wh]\d+x", chunk.markdown))
    assert sorted(int(word[1:-1]) for word in words) == list(range(total))
    assert {word[0] for word, count in words.items() if count > 1} <= {"h"}
    assert all(0 < len(chunk.markdown) <= limit and chunk.pages for chunk in found)
