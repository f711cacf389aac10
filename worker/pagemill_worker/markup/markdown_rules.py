"""markdown-it, with the rules by which a model's markdown departs from CommonMark."""

import re
from bisect import bisect_left
from itertools import takewhile

from markdown_it import MarkdownIt, rules_block
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline, emphasis, strikethrough
from mdit_py_plugins.footnote.index import footnote_def

from pagemill_worker.markup.html_blocks import can_link_to
from pagemill_worker.markup.markdown_inline import (
    HTML_OR_IMAGE,
    MARKUP_CHARACTER,
    end_of,
    model_markup,
)
from pagemill_worker.markup.maths import DISPLAY_MATHS
from pagemill_worker.markup.pipe_rows import opens_table

_MAX_LEVEL = 18
_MAX_LAZY_LINES = 20

_UP_TO_BLOCK = re.compile(
    rf"(?P<text>(?>[^$\\`<!\n]++|`[^`\n]*+`|\\.|.)*?)(?:{DISPLAY_MATHS}|{HTML_OR_IMAGE})", re.X
)
_NOT_CODE = re.compile(
    r"(?:[-+*•]|[0-9]++[.)])[ ]|[(（][0-9]++[)）]|\$\$|\\\[|\|.*\|$|<table|<img|!\["
)
_MISREAD_DELIMITER = re.compile(
    r"""(?P<operator>(?<=[0-9])(?=[*~]++[A-Za-z0-9])|(?<=[A-Za-z%)])(?=[*~]++[0-9]))
      | (?<=[.:?!)。：？！），、；”」])\*\*(?=\w)""",
    re.VERBOSE,
)
_UNDERLINE = re.compile(r"={3,}+|-{3,}+")


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """What is refused stays text, as `a[i](x)` and `[1]: Knuth` must."""
        return can_link_to(url)

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


def _line(state: StateBlock, line: int) -> str:
    return state.src[state.bMarks[line] + state.tShift[line] : state.eMarks[line]].rstrip()


def _push_lines(state: StateBlock, kind: str, start: int, end: int) -> bool:
    state.push(kind, "", 0).content = state.getLines(start, end, state.blkIndent, False).strip()
    state.line = end
    return True


def _too_deep(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """At its own limit, markdown-it would drop the rest of the page."""
    return state.level >= _MAX_LEVEL and rules_block.paragraph(state, start, end, silent)


def _indented(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Models indent a list, a table, a formula or a paragraph's first line as the page does."""
    if not state.is_code_block(start):
        return False
    if not _NOT_CODE.match(_line(state, start)):
        following = start + 1
        runs_on = following < end and _line(state, following)[:1].isalpha()
        is_prose = runs_on and state.sCount[following] == state.blkIndent
        return is_prose and rules_block.paragraph(state, start, end, silent)
    outer, state.blkIndent = state.blkIndent, state.sCount[start]
    state.push("indent_open", "", 1)
    state.md.block.tokenize(state, start, end)
    state.push("indent_close", "", -1)
    state.blkIndent = outer
    return True


def _quotation(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """markdown-it looks ahead to a blank line, which takes quadratic time if there is none."""
    if not silent and _line(state, start).startswith(">"):
        for line in range(start + _MAX_LAZY_LINES, end):
            before, text = _line(state, line - 1), _line(state, line)
            opens_another = text.startswith(">") and not before.startswith(">")
            if not before or opens_another or state.sCount[line] < state.blkIndent:
                end = line
                break
    return rules_block.blockquote(state, start, end, silent)


def _definition(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A line that defines a link may as well be printed in a bibliography, so it stays."""
    is_one = rules_block.reference(state, start, end, silent)
    return is_one and _push_lines(state, "text", start, state.line)


def _underlined(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Under a paragraph of several lines, dashes are the rule above the footnotes."""
    is_underlined = start + 1 < end and _UNDERLINE.fullmatch(_line(state, start + 1))
    return bool(is_underlined) and rules_block.lheading(state, start, start + 2, silent)


def _pipe_table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """markdown-it's own rule needs a head, and drops the cells beyond its width."""

    def is_row(line: int) -> bool:
        return line < end and state.sCount[line] >= state.blkIndent and "|" in _line(state, line)

    if not (is_row(start + 1) and opens_table(_line(state, start), _line(state, start + 1))):
        return False
    if silent:
        return True
    rows = list(takewhile(is_row, range(start + 1, end)))
    return _push_lines(state, "table", start, rows[-1] + 1)


def _block_in_a_line(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Keeps a formula's or an HTML table's lines together: a `- x` among them opens no list."""
    position, last, opens_line = state.bMarks[start] + state.tShift[start], start, False
    while match := _UP_TO_BLOCK.match(state.src, position, state.eMarks[end - 1]):
        position, opens_line = end_of(match), opens_line or not match["text"]
        last = bisect_left(state.eMarks, position, start)
    is_block = opens_line or last > start
    return is_block and (silent or _push_lines(state, "inline", start, last + 1))


def _delimiter(state: StateInline, silent: bool) -> bool:
    """`2*3*4` must not read as 234. `**Note:**text` is bold, as scripts without spaces need."""
    match, first = _MISREAD_DELIMITER.match(state.src, state.pos), len(state.delimiters)
    if not (match and (emphasis.tokenize(state, silent) or strikethrough.tokenize(state, silent))):
        return False
    for delimiter in state.delimiters[first:]:
        delimiter.open, delimiter.close = match["operator"] is None, True
    return True


def _configured() -> MarkdownIt:
    markdown = _Markdown("commonmark", {"html": False, "maxNesting": _MAX_LEVEL + 2})
    markdown.enable("strikethrough").disable(["image", "html_inline", "html_block"])
    blocks = markdown.block.ruler
    blocks.before("code", "too_deep", _too_deep)
    blocks.before("code", "indented", _indented)
    blocks.at("blockquote", _quotation, {"alt": ["paragraph", "reference", "blockquote", "list"]})
    blocks.at("reference", _definition)
    blocks.at("lheading", _underlined)
    for rule in (footnote_def, _pipe_table, _block_in_a_line):
        blocks.before("lheading", rule.__name__, rule, {"alt": ["paragraph", "blockquote"]})
    markdown.inline.ruler.before("escape", "model_markup", model_markup)
    markdown.inline.ruler.before("strikethrough", "delimiter", _delimiter)
    # By default, plain text is also cut at every character that some plugin might want.
    markdown.inline.terminator_re = MARKUP_CHARACTER
    # The rules are compiled on first use, which threads must not race for.
    markdown.parse("a")
    return markdown


MARKDOWN = _configured()
