from hypothesis import given
from hypothesis import strategies as st

from pagemill_worker.engines.transformers_stops import StopFilter

texts = st.text("ab<", max_size=5)


@given(st.lists(texts, max_size=8), texts)
def test_text_ends_before_the_stop_string_however_it_is_split_into_tokens(pieces, stop):
    stop_filter = StopFilter([stop])
    passed = "".join(map(stop_filter.feed, pieces)) + stop_filter.flush()
    whole = "".join(pieces)
    assert passed == (whole.partition(stop)[0] if stop else whole)
    assert stop_filter.stopped == (passed != whole)


def test_only_what_may_begin_a_stop_string_is_held_back():
    stop_filter = StopFilter(["</doc>", "END"])
    pieces = ["a </d", "iv> E", "ND </doc>", "more"]
    assert [stop_filter.feed(piece) for piece in pieces] == ["a ", "</div> ", "", ""]
