import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagemill_core.exports.text import spans_text
from pagemill_worker.profiles.parsers.otsl import read_otsl


def shape(otsl):
    return [
        [(spans_text(cell.spans), cell.rowspan, cell.colspan) for cell in row]
        for row in read_otsl(otsl).rows
    ]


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
