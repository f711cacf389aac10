"""The markdown is also read as it stands, so it is no more escaped than it must be."""

import pytest

from pagemill_core.document.blocks import Cell, Heading, Item, List, Paragraph, Table
from pagemill_core.document.spans import LINE_BREAK, Link, Span
from pagemill_core.exports.markdown.blocks import block_markdown

WEB = Link("https://example.org/a_(b)")


def paragraph(*spans):
    return block_markdown(Paragraph(tuple(Span(s) if isinstance(s, str) else s for s in spans)))


def styled(text, *styles):
    return Span(text, styles=styles)


def cell(text, **size):
    return Cell((Span(text),), **size)


def table_markdown(rows):
    return block_markdown(Table(rows))


@pytest.mark.parametrize(
    "prose",
    [
        "R&D costs rose 3.5% (see [12]), to £4m!",
        "p < 0.05, n<30 and x > y",
        "file_name.txt is in C:\\Users, ~5 MB",
        "2 * 3 = 6 | #hashtag, C#",
        "3.14 is pi\n-5 degrees",
    ],
)
def test_ordinary_prose_is_left_alone(prose):
    assert paragraph(prose) == prose


def test_prices_do_not_become_a_formula():
    assert paragraph("$5 and $6") == r"\$5 and \$6"


@pytest.mark.parametrize(
    ("spans", "expected"),
    [
        (["5~10 and 20~30"], "5&#126;10 and 20&#126;30"),
        (["5~10 ", styled("or", "bold"), " 20~30"], "5&#126;10 **or** 20&#126;30"),
        (["5~10", LINE_BREAK, "20~30"], "5&#126;10  \n20&#126;30"),
        (["a", styled(" b ", "bold", "italic"), "c"], "a ***b*** c"),
        ([styled("a ", "bold"), styled("b", "italic", "bold")], "**a *b***"),
        ([styled("Note:", "bold"), "a"], "<b>Note:</b>a"),
        ([styled("5%", "bold"), "~a"], "<b>5%</b>~a"),
        ([styled("<0.001", "bold")], "**<0.001**"),
        ([Span("see [1]", link=WEB)], "[see [1]](https://example.org/a_(b))"),
        ([Span("https://a.org", link=Link("https://a.org"))], "<https://a.org>"),
        ([Span("a", link=Link("javascript:b"))], "a"),
        ([Span("a", "latex"), Span("b", "latex"), "$"], r"$a$ $b$\$"),
    ],
)
def test_spans_get_the_plainest_markup_that_holds_them(spans, expected):
    assert paragraph(*spans) == expected


def test_a_heading_keeps_a_closing_hash():
    assert block_markdown(Heading(9, (Span("Part\n#"),))) == r"###### Part \#"


def test_a_list_keeps_its_numbers_and_its_signs():
    text = (Paragraph((Span("a"),)),)
    items = Item(text, "7)"), Item((), "8)"), Item(text, bullet="+")
    assert block_markdown(List(items)) == "7) a\n8)\n+ a"


def test_a_double_bar_in_a_formula_ends_no_cell():
    assert table_markdown([[Cell((Span(r"\|x|", "latex"),))]]).startswith(r"| $\Vert{}x\|$ |")


def test_a_grid_without_spans_is_a_pipe_table_padded_to_its_widest_row():
    rows = [[cell("a")], [cell("x|y"), cell("two\nlines")]]
    assert table_markdown(rows) == "| a |  |\n| --- | --- |\n| x\\|y | two<br>lines |"


def test_a_grid_with_spans_is_html():
    rows = [[cell("a<b", colspan=2, header=True)], [cell("$5"), cell("$5 to $6")]]
    assert table_markdown(rows) == (
        '<table>\n<tr><th colspan="2">a&lt;b</th></tr>\n'
        "<tr><td>$5</td><td>&#36;5 to &#36;6</td></tr>\n</table>"
    )


def test_absurd_spans_are_clamped():
    markdown = table_markdown([[cell("a", rowspan=10**9, colspan=10**9)], [cell("b")]])
    assert '<td rowspan="2" colspan="200">a</td>' in markdown


def test_one_wide_row_does_not_pad_a_thousand_narrow_ones():
    assert len(table_markdown([[cell("a")] * 1000, *[[cell("b")]] * 1000])) < 50_000


def test_no_cells_are_no_table():
    assert table_markdown([[], []]) == ""
