import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pagemill_core.exports.markdown.escape import escape_text, printable
from pagemill_worker.profiles.parsers.compose import heading
from pagemill_worker.profiles.parsers.plain import plain_text
from pagemill_worker.profiles.parsers.tables import Cell, table_markdown
from tests.support.rendered_markdown import Rendered

PIECES = [
    *"\\`*_{}[]()#+-.!|<>$&~=:;@ \n\tab1é中\x00\r\ud800",
    *("<script>", "<!-- page 3 -->", "&amp;", "&#35;", "1. ", "2) ", "---", "```", "    "),
    *("](x)", "<a@b.c>", "<1@b.c>", "<http://x>", "[a]: b", "$5 and $6", "\n\n"),
]
texts = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
examples = settings(max_examples=100, deadline=None)


def words(text):
    return printable(text).split()


@examples
@given(texts)
def test_escaped_text_renders_as_exactly_that_text(text):
    page = Rendered(escape_text(text))
    assert page.text.split() == words(text)
    assert set(page.tags) <= {"p"}


@examples
@given(texts)
@example("a * ")
def test_plain_text_undoes_escaping(text):
    assert plain_text(escape_text(text)).split() == words(text)


@examples
@given(texts)
def test_escaped_text_is_whole_as_a_heading(text):
    assert Rendered(heading(2, escape_text(text))).text.split() == words(text)


@examples
@given(texts, st.sampled_from([1, 2]))
@example("-", 1)
def test_a_cell_shows_exactly_its_text_in_either_kind_of_table(text, colspan):
    markdown = table_markdown([[Cell("head")], [Cell(text, colspan=colspan)]])
    page = Rendered(markdown)
    assert "".join(page.text.split()) == "".join(["head", *words(text)])
    assert page.tags.count("th") + page.tags.count("td") == 2
    assert plain_text(markdown).split() == ["head", *words(text)]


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
    assert escape_text(prose) == prose


def test_prices_do_not_become_a_formula():
    assert escape_text("$5 and $6") == r"\$5 and \$6"


def test_plain_text_is_the_words_of_every_kind_of_block():
    markdown = (
        "<!-- page 1 -->\n\n## A **bold** _title_\n\n- one\n- H<sub>2</sub>O\n\n1. $x_1$\n\n"
        "> [link](https://example.org) `a*b`\n\n---\n\n```sh\n# ls *\n```"
    )
    assert plain_text(markdown) == "A bold title\none\nH2O\n1. x_1\nlink a*b\n# ls *"
