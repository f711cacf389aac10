"""Whatever a model says, and wherever it is cut off, the page is whole and harmless."""

import re
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pagemill_core.exports.json import written_block
from pagemill_core.exports.markdown.blocks import block_markdown, blocks_markdown
from pagemill_worker.profiles.catalogue import load_catalogue
from pagemill_worker.profiles.profile import Region
from tests.support.rendered_markdown import Rendered
from tests.worker.profiles.sample_replies import SAMPLES


def every_parser():
    catalogue = load_catalogue(None)
    for profile in (each for each in catalogue.values() if each.reads_pages):
        yield profile.name, lambda reply, profile=profile: profile.parse(reply, profile.prompt)
        if layout := profile.layout:
            for label in ("Text", "Figure"):
                region = Region(label, (0, 0, 1, 1), 100, has_text=True)
                yield label, lambda reply, r=region, layout=layout: layout.parse_region(r, reply)
    for task in ("Table", "Formula", "Chart"):
        parse = catalogue["paddleocr-vl"].parse
        yield task, lambda reply, task=task, parse=parse: parse(reply, f"{task} Recognition:")


PARSERS = dict(every_parser())

MARKUP = [
    *" \n$*_`|\\<>[]!#&~-:",
    *("\n\n", "    ", "\x00", "\ud800", "\r\n", "&#0;", "&#xD800;", "&lt;", "&#10;", "\\\\"),
    *("# ", "- ", "1. ", "> ", "---\n", "\n```\n", "\n~~~\n", "```markdown\n", "\n|-|-|\n"),
    *("$$", "\\(", "\\)", "\\[", "\\]", "\\$", "\\begin{align}", "\\end{align}"),
    *("![", "](javascript:x)", "](https://example.org/a.png)", "[a]: ", "[^1]: "),
    *("<script>", "</script>", "<!--", "-->", "<!-- page 3 -->", "&lt;!-- page 3 --&gt;", "<?"),
    *("<table>", "<table><tr><td>", "</table>", "<tr>", "<td colspan=99999>", "</td>", "<th>"),
    *("<b>", "</b>", "<br>", "<pre>", "</pre>", "<ul>", "<li>", "</ul>", "<h1>", "<p>", "</div>"),
    *("<math>", '<math display="block">', "</math>", "<img src=a.png onerror=x>", "<code>"),
    *('<div data-label="Figure" data-bbox="9 9999 -1 0">', '<div data-label="Equation-Block">'),
    *('<div data-label="Section-Header">', "<think>", "<doctag>", "<loc_9><loc_999><loc_1><loc_2>"),
    *("<text>", "</text>", "<otsl>", "</otsl>", "<picture>", "</picture>", "<caption>", "<title>"),
    *("<formula>", "<ordered_list>", "<list_item>", "</list_item>", "<inline>", "<form>"),
    *("![text](1,2,3,4) ", "![text+](9,9,9999,0)", "![code](1,2,3,4)", "![formula](1,2,3,4)"),
    *("![title](1,2,3,4)", "![chart](1,2,3,4)", "![page_number](1,2,3,4)"),
    *("![table](1,2,3,4)", "![table+](1,2,3,4)<tr>", "![code+](1,2,3,4)"),
    *("<fcel>", "<ecel>", "<lcel>", "<ucel>", "<xcel>", "<ched>", "<nl>"),
]
WORD = re.compile(r"Word[0-9]+é")
SAFE_TAGS = {
    *("b", "strong", "i", "em", "u", "s", "mark", "small", "sup", "sub", "code"),
    *("p", "br", "hr", "a", "pre", "blockquote", "ul", "ol", "li"),
    *("table", "thead", "tbody", "tr", "th", "td", "h1", "h2", "h3", "h4", "h5", "h6"),
}


@st.composite
def replies(draw):
    """Markup of every format, jumbled, with numbered words in between."""
    pieces = draw(st.lists(st.sampled_from(MARKUP) | st.none(), max_size=24))
    reply = "".join(piece or f"Word{n}é" for n, piece in enumerate(pieces))
    return reply[: len(reply) - draw(st.integers(0, min(len(reply), 12)))]


def markdown_of(reading):
    return blocks_markdown(reading.blocks)


def assert_whole(reply, reading):
    assert sorted(WORD.findall(markdown_of(reading))) == sorted(WORD.findall(reply))
    for block in reading.on_image((1000, 1000)).blocks:
        assert block_markdown(block) or block.type == "figure"
        if block.bbox:
            left, top, right, bottom = block.bbox
            assert 0 <= left < right <= 1
            assert 0 <= top < bottom <= 1


def assert_harmless(markdown):
    assert b"\0" not in markdown.encode()
    assert "<!-- page" not in markdown
    page = Rendered(f"<!-- page 1 -->\n\n{markdown}\n\n<!-- page 2 -->\n\nThe end.")
    assert page.comments == [" page 1 ", " page 2 "]
    assert page.text.endswith("The end.\n")
    assert set(page.tags) <= SAFE_TAGS
    assert not page.unclosed
    for name, value in page.attributes:
        assert name in ("rowspan", "colspan", "start", "class", "style", "href")
        assert name != "href" or value.startswith(("https://", "mailto:"))
    # A fence's language is the one word that is kept without being shown.
    visible = re.sub(r"(?m)^`{3,}+[^`\n]*$", "", markdown)
    assert sorted(WORD.findall(page.text)) == sorted(WORD.findall(visible))


@settings(max_examples=200, deadline=None)
@given(replies())
def test_no_parser_drops_a_word_or_lets_markup_through(reply):
    readings = [parse(reply) for parse in PARSERS.values()]
    for reading in readings:
        assert_whole(reply, reading)
        assert "WrittenBlock(" not in repr(reading)
    for markdown in set(map(markdown_of, readings)):
        assert_harmless(markdown)


@settings(deadline=None)
@given(st.text(st.characters()))
def test_no_parser_fails_on_arbitrary_characters(reply):
    for parse in PARSERS.values():
        assert b"\0" not in markdown_of(parse(reply)).encode()


@pytest.mark.parametrize("name", SAMPLES)
def test_a_reply_cut_off_anywhere_keeps_its_words(name):
    sample = SAMPLES[name]
    pages = set()
    for length in range(len(sample) + 1):
        reading = PARSERS[name](sample[:length])
        assert_whole(sample[:length], reading)
        pages.add(markdown_of(reading))
    for markdown in pages:
        assert_harmless(markdown)


@pytest.mark.parametrize(
    "unit",
    [
        *("<ul><li>", "<b>", "<table><tr><td>", "<ordered_list><list_item>", "<picture>"),
        *("![", "[a](", "\\(", "\\[ ", "$ ", "`a``", "<a b='", "- \n", "\\begin{align}", "9"),
        *("$a ", "$$a", "$^", "\\[a", "![text+](1,2,3,4)a"),
    ],
)
def test_a_runaway_reply_neither_recurses_nor_hangs(unit):
    reply = f"Word1é {unit * 1500} Word2é"
    for name in ("lightonocr-2", "lightonocr-3", "granite-docling", "surya-2", "paddleocr-vl"):
        assert_whole(reply, PARSERS[name](reply))


def cost(reply):
    """In lines of Python run and characters written, which a busy machine does not change."""
    lines = 0

    def count(frame, event, argument):
        nonlocal lines
        lines += 1
        return count

    earlier = sys.gettrace()
    sys.settrace(count)
    try:
        blocks = list(map(written_block, PARSERS["lightonocr-2"](f"{reply} Word1é").blocks))
    finally:
        sys.settrace(earlier)
    assert "Word1é" in blocks[-1].markdown
    return lines, sum(len(block.markdown) for block in blocks)


@pytest.mark.parametrize(
    ("form", "first", "second"),
    [
        *(("{}a{}", *pair) for pair in [("[", "]"), ("*a ", "a* "), ("<b>", "</b>"), ("_a ", "*")]),
        *(("{}{}", unit, "") for unit in ["> ", "- ", "> # a\nb\n", "- > a\n", "[a]: b\n", "a|\n"]),
        ('[a]: https://a.org "{}"\n\n{}', "title ", "[a] "),
        ('<a href="https://a.org/{}">{}</a>', "address/", "a<br>"),
        ("<table><tr>{}{}", "<td rowspan=999 colspan=99>", "<tr><td>"),
    ],
)
def test_a_reply_costs_in_proportion_to_its_length(form, first, second):
    short, long = (cost(form.format(first * count, second * count)) for count in (100, 300))
    assert long[0] < 4 * short[0]
    assert long[1] < 4 * short[1]
