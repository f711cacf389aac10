"""Laying a reading's words on the page."""

from hypothesis import given
from hypothesis import strategies as st

from pagemill_core.document.blocks import Paragraph
from pagemill_core.document.lines import Line, Word
from pagemill_core.document.spans import Span
from pagemill_worker.checks.word_places import placed_lines

SIZE = (1000, 1000)


def line(text, row):
    """Each character is a hundredth of the page wide."""
    top, words, at = 0.1 + row * 0.05, [], 0
    for word in text.split():
        words.append(
            Word(word, (0.1 + at / 100, top, 0.1 + (at + len(word)) / 100, top + 0.02), 0.99)
        )
        at += len(word) + 1
    return Line(text, (0.1, top, 0.1 + len(text) / 100, top + 0.02), tuple(words), "line_reader")


def laid(spans, *texts):
    spans = (Span(spans),) if isinstance(spans, str) else spans
    lines = [line(text, row) for row, text in enumerate(texts)]
    return [word for each in placed_lines([Paragraph(spans)], lines, SIZE) for word in each.words]


def test_the_models_words_stand_where_the_reader_saw_its_own():
    spans = Span("The mill st"), Span("ood", styles=("bold",)), Span(" beside the river, alone.")
    words = {x.text: x for x in laid(spans, "The mil1 stood xxxxxx the", "river, alone.")}
    assert words["stood"].bbox == (0.19, 0.1, 0.24, 0.12)
    assert words["river,"].bbox == (0.1, 0.15, 0.16, 0.17)
    left, top, right, _ = words["beside"].bbox
    assert (0.24 <= left < right <= 0.32, top) == (True, 0.1)
    assert (words["beside"].confidence < 0.5, words["stood"].confidence) == (True, 1)


def test_a_script_without_spaces_is_cut_where_its_lines_end():
    first, second = "工厂建在河流变窄的地方，", "九十年来把破布变成纸。"
    assert [x.text for x in laid(first + second, first, second)] == [first, second]


texts = st.lists(st.sampled_from(["mill", "river", "12.5", "-", "纸", "נייר", "ﬁne"]), max_size=30)


@given(texts.filter(bool), st.lists(texts.filter(bool).map(lambda x: " ".join(x[:8])), max_size=4))
def test_every_word_gets_a_place_on_the_page(read, printed):
    words = laid(" ".join(read), *printed)
    assert [word.text for word in words] == read
    assert all(0 <= x.bbox[0] < x.bbox[2] <= 1 and 0 <= x.bbox[1] < x.bbox[3] <= 1 for x in words)
