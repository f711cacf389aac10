"""Valid markdown renders the same before Pagemill has read it and after it has written it."""

import re
from textwrap import indent

from hypothesis import given, settings
from hypothesis import strategies as st

from pagemill_core.exports.markdown.blocks import blocks_markdown
from pagemill_worker.markup.markdown_blocks import read_markdown
from tests.support.rendered_markdown import RENDERER

SYNONYMS = {"b": "strong", "i": "em"}
WORDS = [
    *("pear", "中文", "a_b", "3.5%", "(so)", "[1]", "a < b", "AT&T", "&copy;", "5~10", r"\*"),
    *(r"\$5", r"\# a", "`a*b`", "``a`b``", "`<b>`", "H<sub>2</sub>O", "<https://a.org/b_c>"),
]
WRAPPERS = [
    *("**a {} b**", "_a {} b_", "~~a {} b~~", "<small>a {} b</small>"),
    *("[a {} b](https://a.org/(b))", '[a {} b](https://a.org "A title")'),
]


@st.composite
def phrases(draw):
    wrappers = draw(st.lists(st.sampled_from(WRAPPERS), max_size=3, unique_by=lambda w: w[0]))
    has_link = any(wrapper.startswith("[") for wrapper in wrappers)
    text = draw(st.sampled_from(WORDS[:-1] if has_link else WORDS))
    for wrapper in wrappers:
        text = wrapper.format(text)
    return text


def around(blocks):
    def item(marker, body):
        return f"{marker} Item\n\n{indent(body, ' ' * (len(marker) + 1))}"

    quotations = blocks.map(lambda body: indent(body, "> ", lambda line: True))
    return quotations | st.builds(item, st.sampled_from(["-", "*", "7.", "1)"]), blocks)


def several(blocks):
    return st.lists(blocks, min_size=1, max_size=3).map("\n\nThen\n\n".join)


lines = st.lists(phrases(), min_size=1, max_size=3).map(" ".join)
code = st.sampled_from(["a = *b*", "# a <b>", "if a:\n\n    $b$", "> a"])
leaves = st.one_of(
    st.builds(str.join, st.sampled_from(["\n", "  \n"]), st.lists(lines, min_size=1, max_size=2)),
    st.builds("{} {}".format, st.sampled_from(["#", "####"]), lines),
    st.builds("{}\n===".format, lines),
    st.builds("| {} | a |\n|-|-|\n| b | {} |".format, lines, lines),
    st.builds("{0}{1}\n{2}\n{0}".format, st.sampled_from(["```", "~~~"]), st.just("c"), code),
    code.map(lambda text: indent(text, "    ")),
    st.builds("- {}\n- {}".format, lines, lines),
    st.just("Above\n\n***"),
)
pages = several(st.recursive(leaves, lambda blocks: around(several(blocks)), max_leaves=4))


def rendered(markdown):
    # An item's only paragraph may be written tight.
    html = re.sub("</?p>", " ", RENDERER.render(markdown))
    html = re.sub(r"(?<=[</])[bi](?=>)", lambda tag: SYNONYMS[tag[0]], html)
    return " ".join(html.replace("<li>", "<li> ").replace("</li>", " </li>").split())


@settings(max_examples=100, deadline=None)
@given(pages)
def test_valid_markdown_survives(source):
    assert rendered(blocks_markdown(read_markdown(source))) == rendered(source)
