import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagemill_core.errors import InvalidOption, PageOutOfRange
from pagemill_core.page_ranges import parse_ranges, select_pages


@given(st.lists(st.tuples(st.integers(1, 30), st.integers(0, 10) | st.none()), min_size=1))
def test_ranges_in_any_order_select_each_of_their_pages_once(ranges):
    text = ", ".join(f"{first}-{'' if more is None else first + more}" for first, more in ranges)
    wanted = {
        n for first, more in ranges for n in range(first, 41 if more is None else first + more + 1)
    }

    assert [number for run in select_pages(text, 40) for number in run] == sorted(wanted)


@pytest.mark.parametrize(
    "text", ["1—3,7", "1-3,7,", " 1 – 3, 7, \r", "\ufeff1−3,\xa07", "１～３，７", "1‑3、7"]
)
def test_a_selection_is_read_as_people_type_it(text):
    assert parse_ranges(text) == [(1, 3), (7, 7)]


def test_the_cost_grows_no_faster_than_the_text():
    """At a cost that grew with the square, this would take hours."""
    with pytest.raises(InvalidOption) as refusal:
        parse_ranges("1-" + " " * 2_000_000 + "x")

    assert len(refusal.value.detail) < 200


@pytest.mark.parametrize(
    "text", [",", "1²", "0", "3-1", "-3", "1,,2", "1;2", "one", "1.5", "٣", "9" * 12]
)
def test_what_is_no_selection_is_refused_by_name(text):
    with pytest.raises(InvalidOption, match=r"^pages: "):
        parse_ranges(text)


@pytest.mark.parametrize("text", ["4", "1-4", "4-"])
def test_a_page_past_the_end_is_never_dropped_in_silence(text):
    with pytest.raises(PageOutOfRange, match="ends at page 3"):
        select_pages(text, 3)
