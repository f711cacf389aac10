import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagemill_worker.profiles.parsers.otsl import read_otsl
from pagemill_worker.profiles.parsers.tables import Cell, table_markdown


def shape(otsl):
    return [
        [(cell.spans[0].content, cell.rowspan, cell.colspan) for cell in row]
        for row in read_otsl(otsl)
    ]


def test_a_grid_without_spans_is_a_pipe_table_padded_to_its_widest_row():
    rows = [[Cell("a")], [Cell("x|y"), Cell("two\nlines")]]
    assert table_markdown(rows) == "| a |  |\n| --- | --- |\n| x\\|y | two<br>lines |"


def test_a_grid_with_spans_is_html():
    rows = [[Cell("a<b", colspan=2, header=True)], [Cell("$5"), Cell("$5 to $6")]]
    assert table_markdown(rows) == (
        '<table>\n<tr><th colspan="2">a&lt;b</th></tr>\n'
        "<tr><td>$5</td><td>&#36;5 to &#36;6</td></tr>\n</table>"
    )


def test_absurd_spans_are_clamped():
    markdown = table_markdown([[Cell("a", rowspan=10**9, colspan=10**9)], [Cell("b")]])
    assert '<td rowspan="2" colspan="200">a</td>' in markdown


def test_one_wide_row_does_not_pad_a_thousand_narrow_ones():
    assert len(table_markdown([[Cell("a")] * 1000, *[[Cell("b")]] * 1000])) < 50_000


def test_no_cells_are_no_table():
    assert table_markdown([[], []]) == ""


@pytest.mark.parametrize(
    ("otsl", "expected"),
    [
        ("<fcel>a<lcel><nl><fcel>b<ecel><nl>", [[("a", 1, 2)], [("b", 1, 1), ("", 1, 1)]]),
        (
            "<fcel>a<lcel><fcel>b<nl><ucel><xcel><fcel>c<nl>",
            [[("a", 2, 2), ("b", 1, 1)], [("c", 1, 1)]],
        ),
        ("<lcel><ucel><fcel>a", [[("", 1, 1), ("", 1, 1), ("a", 1, 1)]]),
        ("a<nl>b<lcel>c", [[("a", 1, 1)], [("b", 1, 1), ("c", 1, 1)]]),
        ("<fcel>a<lcel><nl><ucel><fcel>b", [[("a", 1, 2)], [("", 1, 1), ("b", 1, 1)]]),
    ],
    ids=["columns", "both ways", "extends nothing", "no cell opened", "no rectangle"],
)
def test_otsl_extensions_become_spans(otsl, expected):
    assert shape(otsl) == expected


@settings(deadline=None)
@given(st.lists(st.sampled_from(["<fcel>x", "<ecel>", "<lcel>", "<ucel>", "<xcel>", "<nl>"])))
def test_every_otsl_position_belongs_to_exactly_one_cell(tags):
    cells = [cell for row in shape("".join(tags)) for cell in row]
    assert sum(rows * columns for _, rows, columns in cells) == len(tags) - tags.count("<nl>")
    assert sum(text == "x" for text, _, _ in cells) == tags.count("<fcel>x")
