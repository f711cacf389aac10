import textwrap

import pytest

from pagemill_core.document.blocks import Figure
from pagemill_core.document.lines import Line
from pagemill_worker.checks.agreement import compare
from pagemill_worker.decoding.interface import TextLayer
from pagemill_worker.profiles.parsers.markdown_blocks import read_markdown
from tests.support.documents import PROSE

SECOND = "Paper left by barge on Fridays, and the clerk kept a copy of every bill of lading."
CHINESE = "本公司董事会及全体董事保证本公告内容不存在任何虚假记载误导性陈述或者重大遗漏"


def layer(*lines, complete=True, extra=()):
    body = [Line(text, (0.1, 0.4, 0.9, 0.42), (), "text_layer") for text in lines]
    return TextLayer((*body, *extra), complete)


def read(*markdowns):
    return [block for markdown in markdowns for block in read_markdown(markdown)]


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
    agreement = compare(read(markdown), layer(*own))
    assert (agreement.score, agreement.disagrees) == (1, False)


def test_reading_order_makes_no_difference():
    assert compare(read(SECOND, PROSE), PAGE).score == 1


def test_running_heads_and_a_figures_labels_may_be_left_out():
    head = Line(
        "Journal of the History of Papermaking and Allied Trades, 1887",
        (0, 0, 1, 0.1),
        (),
        "text_layer",
    )
    ticks = [Line(str(tick), (0.5, 0.7, 0.6, 0.72), (), "text_layer") for tick in range(0, 100, 10)]
    blocks = [*read(SECOND), Figure(bbox=(0.2, 0.6, 0.8, 0.8))]
    agreement = compare(blocks, layer(SECOND, extra=[head, head, *ticks]))
    assert (agreement.score, agreement.disagrees) == (1, False)


def test_a_head_that_repeats_a_numbered_heading_may_be_left_out():
    head = Line("24.11 Memory binding", (0.1, 0.04, 0.5, 0.06), (), "text_layer")
    assert not compare(read(f"## {head.text}"), layer(head.text, extra=[head])).disagrees


def test_a_misspelt_word_lowers_the_score_without_a_warning():
    agreement = compare(read(PROSE.replace("foreman", "forernan"), SECOND), PAGE)
    assert 0.9 < agreement.score < 1
    assert not agreement.disagrees


@pytest.mark.parametrize(
    "misread",
    ["1,837.50", "1,887.5", "18,887.50", "1,878.50", "188,750", "1,88750", "1,887.SO", ""],
)
def test_a_misread_or_lost_amount_disagrees(misread):
    agreement = compare(read(SECOND, f"Total: {misread}"), layer(SECOND, "Total: 1,887.50"))
    assert agreement.numbers_differ


def test_a_wrong_digit_is_caught_although_the_number_occurs_elsewhere():
    assert compare(read("12 of 13 or 13"), layer("12 of 12 or 13")).numbers_differ


def test_a_dropped_paragraph_disagrees_in_any_script():
    assert compare(read(PROSE), PAGE).passage_missing
    assert compare(read(SECOND), layer(SECOND, CHINESE[:19], CHINESE[19:])).passage_missing


def test_a_dropped_paragraph_disagrees_although_its_twin_was_read():
    assert compare(read(SECOND), layer(SECOND, SECOND)).passage_missing


def test_text_in_the_margin_counts_once_it_is_read_or_when_it_is_all_there_is():
    total = Line("Amount due: 25", (0.1, 0.94, 0.9, 0.96), (), "text_layer")
    assert compare(read(SECOND, "Amount due: 26"), layer(SECOND, extra=[total])).numbers_differ
    assert compare(read("Something else"), layer(extra=[total])).score == 0


def test_invented_text_disagrees_unless_the_layer_may_lack_it():
    assert compare(read(SECOND, PROSE), layer(SECOND)).passage_invented
    assert compare(read(PROSE, SECOND, PROSE), PAGE).passage_invented
    assert not compare(read(SECOND, PROSE), layer(SECOND, complete=False)).disagrees


def test_a_layer_without_words_gives_no_opinion():
    assert compare(read(PROSE), layer("•", "—")) is None
