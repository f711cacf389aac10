import textwrap
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagemill_core.document.blocks import Figure, Paragraph
from pagemill_core.document.lines import Line
from pagemill_core.document.page import Page
from pagemill_core.document.spans import Span
from pagemill_worker.checks.verification import verified
from pagemill_worker.decoding.interface import RenderedPage, TextLayer
from pagemill_worker.markup.markdown_blocks import read_markdown
from tests.support.documents import PROSE

SECOND = "Paper left by barge on Fridays, and the clerk kept a copy of every bill of lading."
CHINESE = "本公司董事会及全体董事保证本公告内容不存在任何虚假记载误导性陈述或者重大遗漏"


def layer(*lines, complete=True, extra=()):
    body = [Line(text, (0.1, 0.4, 0.9, 0.42), (), "text_layer") for text in lines]
    return TextLayer((*body, *extra), complete)


def read(*markdowns):
    return [block for markdown in markdowns for block in read_markdown(markdown)]


def check(blocks, own):
    return verified(Page(tuple(blocks)), RenderedPage((), (1700, 2200), 0, own), "off", None)


def found(blocks, own):
    return [(finding.read, finding.expected) for finding in check(blocks, own).page.findings]


def grid(*rows):
    """A line for each cell, where a table would print it."""
    cells = [
        Line(
            text, (0.1 + 0.2 * x, 0.3 + 0.04 * y, 0.25 + 0.2 * x, 0.32 + 0.04 * y), (), "text_layer"
        )
        for y, row in enumerate(rows)
        for x, text in enumerate(row)
    ]
    return TextLayer(tuple(cells), True)


def table(*rows):
    lines = ["|".join(("", *row, "")) for row in (rows[0], ["-"] * len(rows[0]), *rows[1:])]
    return read("\n".join(lines))


PAGE = layer(*textwrap.wrap(PROSE, 60), *textwrap.wrap(SECOND, 60))


@pytest.mark.parametrize(
    ("own", "markdown"),
    [
        (
            ["an eﬃcient distri-", "bution of oﬁce paper"],
            "An efficient distribution of ofice paper",
        ),
        (["“Café” – R&D <b> 5 * 3"], '"Café" - R&amp;D &lt;b> 5 \\* 3'),
        (["Pears", "Plums", "12.5", "1,300"], "| Pears | 12.5 |\n|---|---|\n| Plums | 1,300 |"),
        (["Pears", "12", "7"], '<table><tr><td colspan="2">Pears</td><td>12</td><td>7</td></tr>'),
        (["sin α = 102 x² for 1 000 rows"], r"$\sin\alpha = 10^{2} x^2$ for $1{,}000$ rows"),
        (["as shown [1,2] in 2019¹"], "as *shown* [1, 2] in 2019<sup>1</sup>"),
        (["See the manual."], "See [the manual](https://example.org/2). ![A mill](page_1_2.png)"),
        (["1. Soak", "2. Beat"], "1. Soak\n2. Beat"),
        (["Type \\section or <td class=x>"], "```tex\nType \\section or <td class=x>\n```"),
        (["1. Soak", "2. Beat"], "1\\. Soak\n\n2\\. Beat"),
        ([CHINESE[:20], CHINESE[20:] + "，共１２项"], CHINESE + ", 共 12 项"),
    ],
)
def test_the_same_text_in_another_notation_agrees_fully(own, markdown):
    result = check(read(markdown), layer(*own))
    assert (result.agreement, result.page.findings) == (1, ())
    assert (result.page.checked_by, result.page.confidence) == ("text_layer", 1)


def test_reading_order_makes_no_difference():
    assert check(read(SECOND, PROSE), PAGE).agreement == 1


def test_paragraphs_that_end_in_like_numbers_may_change_places():
    one, two = f"{SECOND} (Figure 3.7)", "Absences grew longer in the winter months (Figure 3.8)"
    three, four = PROSE[:87], PROSE[88:200]
    for order in permutations([one, three, two, four]):
        assert not found(read(*order), layer(one, three, two, four))


def test_running_heads_and_a_figures_labels_may_be_left_out():
    head = Line(
        "Journal of the History of Papermaking and Allied Trades, 1887",
        (0, 0, 1, 0.1),
        (),
        "text_layer",
    )
    ticks = [Line(str(tick), (0.5, 0.7, 0.6, 0.72), (), "text_layer") for tick in range(0, 100, 10)]
    blocks = [*read(SECOND), Figure(bbox=(0.2, 0.6, 0.8, 0.8))]
    result = check(blocks, layer(SECOND, extra=[head, head, *ticks]))
    assert (result.agreement, result.page.findings) == (1, ())


def test_a_head_that_repeats_a_numbered_heading_may_be_left_out():
    head = Line("24.11 Memory binding", (0.1, 0.04, 0.5, 0.06), (), "text_layer")
    assert not found(read(f"## {head.text}"), layer(head.text, extra=[head]))


def test_a_misspelt_word_lowers_the_score_without_a_warning():
    result = check(read(PROSE.replace("foreman", "forernan"), SECOND), PAGE)
    assert 0.9 < result.agreement < 1
    assert not result.page.findings


@pytest.mark.parametrize(
    "misread",
    ["1,837.50", "1,887.5", "18,887.50", "1,878.50", "188,750", "1,88750", "1,887.SO", ""],
)
def test_a_misread_or_lost_amount_disagrees(misread):
    findings = found(read(SECOND, f"Total: {misread}"), layer(SECOND, "Total: 1,887.50"))
    assert findings == [(misread.removesuffix(".SO") or None, "1,887.50")]


def test_a_wrong_digit_is_caught_although_the_number_occurs_elsewhere():
    assert found(read("12 of 13 or 13"), layer("12 of 12 or 13")) == [("13", "12")]


def test_a_dropped_paragraph_disagrees_in_any_script():
    assert found(read(PROSE), PAGE) == [(None, SECOND)]
    assert found(read(SECOND), layer(SECOND, CHINESE)) == [(None, CHINESE)]


def test_a_dropped_paragraph_disagrees_although_its_twin_was_read():
    assert found(read(SECOND), layer(SECOND, SECOND)) == [(None, SECOND)]


def test_text_in_the_margin_counts_once_it_is_read_or_when_it_is_all_there_is():
    total = Line("Amount due: 25", (0.1, 0.94, 0.9, 0.96), (), "text_layer")
    assert found(read(SECOND, "Amount due: 26"), layer(SECOND, extra=[total])) == [("26", "25")]
    assert check(read("Something else"), layer(extra=[total])).agreement == 0


def test_invented_text_disagrees_unless_the_layer_may_lack_it():
    assert found(read(PROSE, SECOND), layer(PROSE)) == [(SECOND.rstrip("."), None)]
    assert found(read(SECOND, PROSE, SECOND), PAGE) == [(SECOND.rstrip("."), None)]
    assert not found(read(SECOND, PROSE), layer(SECOND, complete=False))


def test_a_layer_without_words_gives_no_opinion():
    result = check(read("• —"), layer("•", "—"))
    assert (result.agreement, result.page.checked_by, result.page.findings) == (None, None, ())


@pytest.mark.parametrize(
    ("invention", "quoted"),
    [
        ("Pay 98,500.00 EUR", "Pay 98,500.00 EUR"),
        ("| Ash | Oak |\n|-|-|\n| 7 | 9 |", "Ash Oak 7 9"),
    ],
)
def test_a_short_invention_disagrees_if_it_has_an_amount_or_is_a_table(invention, quoted):
    assert found(read(PROSE, invention, SECOND), PAGE) == [(quoted, None)]


def test_an_amount_slipped_into_a_sentence_disagrees():
    assert found(read(PROSE, SECOND.replace("copy", "copy, 4,200.00,")), PAGE) == [
        ("4,200.00", None)
    ]


def test_a_lost_amount_disagrees_beside_a_logo():
    own = layer(SECOND, "Total", "1,887.50", complete=False)
    assert found([Figure(), *read(SECOND, "Total")], own) == [(None, "1,887.50")]


@pytest.mark.parametrize(
    ("own", "misread", "quoted"),
    [
        ("-1,204.50", "1,204.50", None),
        ("−12", "12", ("12", "-12")),
        ("-$40.00", "$40.00", ("40.00", "-$40.00")),
        ("1,204.50-", "1,204.50", None),
        ("(1,204.50)", "1,204.50", None),
        ("12", "-12", None),
        ("12,50", "1250", None),
        ("1250", "12.50", None),
        ("1,500", "1.500", None),
    ],
)
def test_a_sign_or_a_decimal_mark_counts(own, misread, quoted):
    findings = found(read(f"Balance {misread} today"), layer(f"Balance {own} today"))
    assert findings == [quoted or (misread, own)]


@pytest.mark.parametrize(
    ("own", "reading"),
    [
        ("−12", "-12"),
        ("1,500", "1500"),
        ("12,50", "12.50"),
        ("10–12", "10 - 12"),
        ("(3.50)", "-3.50"),
    ],
)
def test_another_way_to_write_a_number_passes(own, reading):
    assert not found(read(f"Balance {reading} today"), layer(f"Balance {own} today"))


def test_a_dash_that_opens_an_item_is_no_minus():
    assert not found(read("- 12 reams\n- 40 quires"), layer("-12 reams", "-40 quires"))


STOCK = [
    ["Grade", "Reams", "Price"],
    ["Laid", "120", "14.50"],
    ["Wove", "85", "17.25"],
    ["Bond", "310", "9.75"],
]


@pytest.mark.parametrize(("a", "b"), [((1, 1), (2, 1)), ((2, 1), (2, 2)), ((1, 2), (3, 2))])
def test_cells_that_have_changed_places_disagree(a, b):
    rows = [list(row) for row in STOCK]
    first, second = rows[a[0]][a[1]], rows[b[0]][b[1]]
    rows[a[0]][a[1]], rows[b[0]][b[1]] = second, first
    assert found(table(*rows), grid(*STOCK)) == [(f"{second} | {first}", f"{first} | {second}")]


def test_a_cell_that_slid_into_an_empty_one_disagrees():
    printed = [*STOCK, ["Tissue", "", "6.20"]]
    assert not found(table(*printed), grid(*printed))
    assert found(table(*STOCK, ["Tissue", "6.20", ""]), grid(*printed)) == [("6.20", "6.20")]


def test_a_table_may_be_read_as_it_is_or_turned_over_its_diagonal():
    assert not found(table(*STOCK), grid(*STOCK))
    assert not found(table(*zip(*STOCK, strict=True)), grid(*STOCK))


@pytest.mark.parametrize("box", [None, (0, 0, 1, 1)])
@pytest.mark.parametrize("own", [PAGE, grid(*STOCK)])
def test_a_written_page_is_not_one_figure(own, box):
    assert check([Figure(bbox=box)], own).page.is_contradicted


def test_findings_and_blocks_get_their_place_and_a_contradicted_block_less_confidence():
    stock = grid(*STOCK)
    own = TextLayer((*layer(SECOND).lines, *stock.lines), True)
    page = check([*read(SECOND), *table(*STOCK[:3], ["Bond", "370", "9.75"])], own).page
    prose, grades = page.blocks
    assert [finding.bbox for finding in page.findings] == [(0.3, 0.42, 0.45, 0.44)]
    assert (prose.bbox, prose.confidence) == ((0.1, 0.4, 0.9, 0.42), 1)
    assert grades.bbox == (0.1, 0.3, 0.65, 0.44)
    assert max(grades.confidence, page.confidence) < 0.5


WORDS = st.lists(
    st.text("abcdefghé本公司", min_size=1, max_size=9) | st.integers(0, 99_999).map(str),
    min_size=1,
    max_size=12,
).map(" ".join)


@given(st.lists(WORDS, min_size=1, max_size=8), st.lists(st.text(max_size=60), max_size=6))
def test_any_reading_gets_a_verdict_and_a_copy_of_the_page_a_clean_one(lines, noise):
    assert not found([Paragraph((Span(line),)) for line in lines], layer(*lines))
    page = check(read(*noise, *lines[1:]), layer(*lines, *noise[1:])).page
    assert all(0 <= each.confidence <= 1 for each in (page, *page.blocks) if each.confidence)
