"""The inside of a markdown block to a tree of HTML, into which the model's own tags fit."""

import re
from collections import defaultdict
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.utils import EnvType

from pagemill_worker.markup.html_tree import (
    ATTRIBUTES,
    BLOCK_TAGS,
    TABLE_TAGS,
    TAG,
    VOID_TAGS,
    add_tag,
    parse_html,
)
from pagemill_worker.markup.maths import DISPLAY_GROUPS, MATHS, spans_with_maths
from pagemill_worker.markup.tree import Element, Node, TreeBuilder

MARKUP_CHARACTER = re.compile(r"[\n\\`*_~\[\]<&$]|!(?=\[)")

_TABLE = rf"<table{ATTRIBUTES}>\s*+(?=<(?:t[rhdb]|cap|col)|\Z)"
HTML_OR_IMAGE = rf"""
      (?P<table>{_TABLE})
    | (?P<pre><pre{ATTRIBUTES}>(?:[^<]++|<(?!/?pre\b))*+</pre>)
    | (?P<image>!\[(?P<alt>(?:[^\[\]]++|\[[^\[\]]*+\])*+)\]
        \((?P<file>(?:[^()\s]++|\([^()\s]*+\))*+)
        (?:[ ](?P<title>"[^"\n]*+"|'[^'\n]*+'))?\))
"""
"""A verbose pattern for what is a block even in the middle of a line. See `end_of`."""

_MODEL_MARKUP = re.compile(
    rf"{MATHS} | {HTML_OR_IMAGE} | \[\^(?P<note>[^\W_]{{1,20}})\] | (?P<tag>{TAG})", re.VERBOSE
)
_TABLE_EDGE = re.compile(
    rf"(?P<opens>{_TABLE})|</table>|(?:</tr>|</tbody>)(?P<prose>)(?=\n[ \t]*+\n[^\s<])"
)
_LONE_TAG = re.compile(r"(?s)<[bh]r|<img.*(?:\.(?:png|jpe?g|gif|svg|webp)\b|://)|<input.*checkbox")
_NEVER_IN_PROSE = frozenset({*TABLE_TAGS, "html", "body", "pre", "math"})
_PLACEHOLDER = re.compile(r"(?i)\s*+(?:image|img|picture|figure)?\s*+")
_BOLD = re.compile(r"\*\*(?![\s*])([^*]++)(?<!\s)\*\*")
_NEEDLESS_BACKSLASH = re.compile(r"\\([%&#_*])")


def model_markup(state: StateInline, silent: bool) -> bool:
    """The inline rule for formulas, images, marks of footnotes and the HTML that models write."""
    match = _MODEL_MARKUP.match(state.src, state.pos, state.posMax)
    if not match:
        return False
    state.pos = end_of(match)
    if not silent:
        token = state.push("tag" if match["tag"] else "model_markup", "", 0)
        token.content, token.meta["match"] = state.src[match.start() : state.pos], match
    return True


def end_of(match: re.Match[str]) -> int:
    """Without its closing tag, a table ends at the first paragraph after a row."""
    if not match["table"]:
        return match.end()
    depth = 1
    for edge in _TABLE_EDGE.finditer(match.string, match.end(), match.endpos):
        depth += 1 if edge["opens"] else -1
        if depth == 0 or edge.lastgroup == "prose":
            return edge.end()
    return match.endpos


class InlineReader:
    def __init__(self, markdown: MarkdownIt, env: EnvType, page: str) -> None:
        self._markdown, self._env = markdown, env
        # A `<div>` around other blocks is the model's layout; one without a partner is page text.
        closed = BLOCK_TAGS.intersection(re.findall(r"</(\w++)>", page)) - _NEVER_IN_PROSE
        self._wrappers = {name for name in closed if f"<{name}" in page}

    def nodes(self, source: str) -> list[Node]:
        if not MARKUP_CHARACTER.search(source):
            return [source]
        tokens = self._markdown.inline.parse(source, self._markdown, self._env, [])
        tree, markup = TreeBuilder(), set(_tags_that_are_markup(tokens))
        for index, token in enumerate(tokens):
            if token.nesting > 0:
                tree.open(Element(token.tag, {key: str(v) for key, v in token.attrs.items()}))
            elif token.nesting < 0:
                tree.close((token.tag,))
            elif index in markup:
                add_tag(tree, token.meta["match"])
            else:
                tree.current.children += self._leaves(token)
        return tree.root.children

    def _leaves(self, token: Token) -> list[Node]:
        match token.type:
            case "softbreak":
                return ["\n"]
            case "hardbreak":
                return [Element("br")]
            case "code_inline":
                return [Element("code", {}, [token.content])]
            case "tag" if _name(token) in self._wrappers:
                return [Element("p")]
            case "model_markup":
                return self._model_markup(token.meta["match"], token.content)
        return [token.content]

    def _model_markup(self, match: re.Match[str], source: str) -> list[Node]:
        assert match.lastgroup
        match match.lastgroup:
            case "table" | "pre":
                return parse_html(source, _cell_nodes).children
            case "image":
                alt = "" if _PLACEHOLDER.fullmatch(match["alt"]) else match["alt"]
                account = " ".join(f"{alt} {(match['title'] or '')[1:-1]}".split())
                return [Element("img", {"src": match["file"]}, self.nodes(account))]
            case "note":
                return [Element("sup", {}, [match["note"]])]
        display = "block" if match.lastgroup in DISPLAY_GROUPS else "inline"
        return [Element("math", {"display": display}, [match[match.lastgroup]])]


def _name(tag: Token) -> str:
    return str(tag.meta["match"]["opens"] or tag.meta["match"]["closes"])


def _tags_that_are_markup(tokens: list[Token]) -> Iterator[int]:
    """A page may well print a tag, but seldom together with its partner."""
    unclosed: defaultdict[str, list[int]] = defaultdict(list)
    for index, token in enumerate(tokens):
        if token.type != "tag" or (name := _name(token)) in _NEVER_IN_PROSE:
            continue
        if name in VOID_TAGS:
            yield from [index] if _LONE_TAG.match(token.content) else []
        elif not token.content.startswith("</"):
            unclosed[name].append(index)
        elif unclosed[name]:
            yield from (unclosed[name].pop(), index)


def _cell_nodes(text: str) -> Iterator[Node]:
    """Markdown means nothing inside an HTML cell, yet models write formulas and bold there."""
    for span in spans_with_maths(text):
        if span.kind == "latex":
            yield Element("math", {}, [span.text])
            continue
        for index, part in enumerate(_BOLD.split(span.text)):
            words = _NEEDLESS_BACKSLASH.sub(r"\1", part)
            yield Element("b", {}, [words]) if index % 2 else words
