"""Whatever a typed page holds, a renderer shows just that, and the next page is whole."""

from html.parser import HTMLParser
from urllib.parse import unquote

from hypothesis import given, settings
from hypothesis import strategies as st

from pagemill_core.document.blocks import (
    Cell,
    Code,
    Figure,
    Formula,
    Group,
    Heading,
    Item,
    List,
    Paragraph,
    Rule,
    Table,
)
from pagemill_core.document.spans import LINE_BREAK, Link, Span
from pagemill_core.exports.markdown.blocks import blocks_markdown
from pagemill_core.exports.markdown.escape import printable
from pagemill_core.exports.markdown.inline import TAGS
from tests.support.rendered_markdown import RENDERER, VOID_TAGS

STYLES = {tag: style for style, tag in TAGS.items()} | {"strong": "bold", "em": "italic"}
CONTAINERS = {"li": "item", "blockquote": "quotation", "td": "cell", "th": "cell", "code": "code"}
CONTAINERS |= {f"h{level}": "heading" for level in range(1, 7)}
OTHER_TAGS = {"p", "a", "ul", "ol", "pre", "table", "thead", "tbody", "tr", "br", "hr"}

PIECES = [
    *'\\`*_{}[]()#+-.!|<>$&~=:;@" \n\tab1é中ि€“\xa0\x00\r\ud800',
    *("<script>", "<!-- page 3 -->", "&amp;", "&#35;", "1. ", "2) ", "---", "```", "    ", " * "),
    *("](x)", "![", "<1", "@b.c>", "<http://x>", "[a]: b", "[1]", "\n\n", "word", "https://a.org/"),
]
texts = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
links = st.builds(
    Link,
    st.builds(str.__add__, st.sampled_from(["https://a.org/", "javascript:", ""]), texts),
    texts,
)
styles = st.lists(st.sampled_from([*TAGS, *["bold", "italic", "strike"] * 3]), max_size=3)


@st.composite
def spans(draw, kinds):
    link = draw(links)
    span = st.builds(
        Span, texts, st.sampled_from(kinds), styles.map(tuple), st.sampled_from([None, None, link])
    )
    return tuple(draw(st.lists(span | span | st.just(LINE_BREAK), max_size=6)))


def several(elements):
    return st.lists(elements, max_size=3).map(tuple)


def pages(*kinds):
    content = spans(("text", "text", "text", "code", *kinds))
    cells = st.builds(Cell, content, colspan=st.sampled_from([1, 1, 1, 2]), header=st.booleans())
    leaves = st.one_of(
        st.builds(Paragraph, content),
        st.builds(Heading, st.integers(1, 7), content),
        st.builds(Table, several(several(cells))),
        st.builds(Code, texts, st.none() | texts),
        st.builds(Formula, texts) if kinds else st.just(Rule()),
    )

    def around(blocks):
        numbers, bullets = st.sampled_from([None, "1.", "12)"]), st.sampled_from("-+*")
        items = st.builds(Item, several(blocks), numbers, bullets)
        return st.one_of(
            st.builds(List, several(items), st.booleans()),
            st.builds(Group, st.sampled_from(["quotation", "footer"]), several(blocks)),
            st.builds(Figure, several(blocks)),
        )

    return several(st.recursive(leaves, around, max_leaves=5))


def characters(text, marks):
    return [(each, frozenset(marks)) for each in printable(text) if not each.isspace()]


def address(url, title):
    return unquote(printable(url)), " ".join(printable(title).split())


def meant(node, marks=()):
    """Each visible character, with all that it stands in."""
    match node:
        case tuple():
            return [each for child in node for each in meant(child, marks)]
        case Span(text, kind, styles, link):
            linked = [address(link.url, link.title)] if link and link.url[:6] == "https:" else []
            return characters(text, [*marks, *styles, *linked, *{kind} & {"code"}])
        case Code():
            return characters(node.text, [*marks, "code"])
        case Paragraph():
            return meant(node.spans, marks)
        case Heading() | Cell():
            return meant(node.spans, (*marks, type(node).__name__.lower()))
        case Table():
            return meant(node.rows, marks)
        case List():
            return meant(node.items, marks)
        case Item():
            return meant(node.blocks, (*marks, "item"))
        case Group(type="quotation"):
            return meant(node.blocks, (*marks, "quotation"))
        case Group() | Figure():
            return meant(node.blocks, marks)
    return []


class Shown(HTMLParser):
    def __init__(self, blocks):
        super().__init__()
        self.characters, self._open = [], []
        markdown = blocks_markdown(blocks)
        assert "<!-- page" not in markdown
        assert b"\0" not in markdown.encode()
        html = RENDERER.render(f"{markdown}\n\n<!-- page 2 -->\n\nEnd")
        page, _, following = html.partition("<!-- page 2 -->")
        assert following == "\n<p>End</p>\n"
        self.feed(page)
        self.close()
        assert not self._open

    def handle_starttag(self, tag, attrs):
        assert tag in {*STYLES, *CONTAINERS, *OTHER_TAGS}
        values = dict(attrs)
        assert set(values) <= {"href", "title", "colspan", "start", "class"}
        mark = STYLES.get(tag) or CONTAINERS.get(tag)
        if tag == "a":
            assert values["href"].startswith("https://a.org/")
            mark = address(values["href"], values.get("title", ""))
        if tag not in VOID_TAGS:
            self._open.append((tag, mark))

    def handle_endtag(self, tag):
        if tag not in VOID_TAGS:
            self._open.pop([name for name, _ in self._open[::-1]].index(tag) * -1 - 1)

    def handle_data(self, data):
        self.characters += characters(data, [mark for _, mark in self._open if mark])

    def handle_comment(self, data):
        raise AssertionError(data)


@settings(max_examples=200, deadline=None)
@given(spans(("text", "text", "text", "code")))
def test_a_paragraph_keeps_its_text_styles_and_links(content):
    assert Shown([Paragraph(content)]).characters == meant(content)


@settings(max_examples=60, deadline=None)
@given(pages())
def test_a_page_keeps_its_text_in_its_structure(blocks):
    assert Shown(blocks).characters == meant(blocks)


@settings(max_examples=60, deadline=None)
@given(pages("latex", "latex"))
def test_latex_is_harmless_where_formulas_are_not_rendered(blocks):
    Shown(blocks)


def test_nesting_of_any_depth_keeps_its_text_and_the_next_page():
    block = Paragraph((Span("a"),))
    for _ in range(30):
        block = List((Item((Paragraph((Span("b"),)), block)),))
    assert "".join(each for each, _ in Shown([block]).characters) == "b" * 30 + "a"
