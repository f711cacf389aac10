"""A model's markdown to safe, typed blocks.

A CommonMark library would not do: it knows no formulas, so that a `- x` inside one opens a list,
and it keeps raw HTML, reference definitions and unclosed fences that reach into the next page.
"""

import re
from collections.abc import Callable, Iterator
from textwrap import dedent

from pagemill_core.document.boxes import Box
from pagemill_core.document.written import WrittenBlock
from pagemill_core.exports.markdown.escape import printable
from pagemill_worker.profiles.parsers.compose import LANGUAGE, code_block, heading, placed
from pagemill_worker.profiles.parsers.html_blocks import HtmlReader
from pagemill_worker.profiles.parsers.html_tree import ATTRIBUTES, parse_html
from pagemill_worker.profiles.parsers.inline import IMAGE, cell_spans, clean_inline, description
from pagemill_worker.profiles.parsers.maths import DISPLAY_GROUPS, DISPLAY_MATHS, display_maths
from pagemill_worker.profiles.parsers.pipe_rows import DELIMITER_ROW, read_pipe_rows
from pagemill_worker.profiles.parsers.tables import table_markdown

Locate = Callable[[str], Box | None]
"""Finds a figure's box in the file name that the model made up for it."""

_TABLE_START = rf"<table{ATTRIBUTES}>\s*+(?=<(?:t[rhdb]|cap|col)|\Z)"
_MARKER = r"(?:[-+*]|[0-9]{1,9}[.)])[ \t]++(?=\S)"
_WRAPPERS = "div|center|p|figure|figcaption"

# What ends a paragraph or a list without a blank line. Matched at the start of a block or a line.
_STANDALONE = re.compile(
    rf"""[ \t]*+(?:
        (?P<fence>`{{3,}}+(?=[^`\n]*+$)|~{{3,}}+)(?P<info>[^\n]*+)
      | (?P<hashes>\#{{1,6}})[ \t]++(?P<title>[^\n]++)
      | (?P<rule>(?:-[ \t]*+){{3,}}+|(?:\*[ \t]*+){{3,}}+)$
      | {DISPLAY_MATHS}
      | (?P<environment>\\begin\{{(?P<name>(?:equation|align|gather|multline)\*?)\}}
            (?:[^\\]++|\\(?!(?:begin|end)\{{(?:equation|align|gather|multline)\*?\}}))*+
            \\end\{{(?P=name)\}})
      | (?P<table>{_TABLE_START})
      | (?P<img><img(?=[^<>]*\.(?:png|jpe?g)\b){ATTRIBUTES}>)
      | (?P<image>{IMAGE})
      | (?P<wrapper></?(?:{_WRAPPERS}){ATTRIBUTES}>)
      | \[\^(?P<note>[^\W_]{{1,20}})\]:(?P<note_text>[^\n]*+)
    )
    | ^(?P<pipes>(?=[^\n|]*+\|)[^\n]++\n{DELIMITER_ROW}|[ \t]*+\|[^\n]*\|[ \t]*+\n[ \t]*+\|)
    """,
    re.VERBOSE | re.MULTILINE,
)
_INSIDE_A_LINE = re.compile(
    rf"(?=[$\\!`])(?:{DISPLAY_MATHS} | (?P<image>{IMAGE}) | \\. | `[^`\n]*+`)", re.VERBOSE
)
_LINE_END = re.compile(
    rf"\n|\Z|(?={_TABLE_START})|(?=</(?:{_WRAPPERS})>(?:</[a-z]++>){{0,4}}[ \t]*+$)", re.M
)
_TABLE_EDGE = re.compile(rf"(?P<opens>{_TABLE_START})|</table>|(?P<prose>\n[ \t]*+\n(?=[^\s<]))")
_PIPE_LINES = re.compile(r"(?:(?=[^\n|]*+\|)[^\n]++\n?)++")
_VISIBLE = re.compile(r"\S")
_LIST_ITEM = re.compile(rf"[ \t]*+{_MARKER}")
_INTERRUPTING_ITEM = re.compile(r"[ \t]*+(?:[-+*]|1[.)])[ \t]++\S")
_LIST_GOES_ON = re.compile(rf"(?:[ \t]*+\n)++(?=[ \t]{{2}}|[ ]?{_MARKER})")
_BEFORE_ITEM = re.compile(rf"^(?=[ \t]*+{_MARKER})", re.MULTILINE)
_UNDERLINE = re.compile(r"[ \t]*+(?:(?P<first>={3,}+)|-{3,}+)[ \t]*+$", re.MULTILINE)
_BLANK_LINE = re.compile(r"[ \t]*+$", re.MULTILINE)
_CAPTION = re.compile(r"(?i)[*_]{0,2}(?:figure|fig\.|table)[ ]?[0-9]++(?:\.[0-9]++)*+[*_]{0,2}[.:]")


def read_markdown(source: str, locate: Locate = lambda file_name: None) -> list[WrittenBlock]:
    return placed(_Reader(printable(source), locate).blocks())


class _Reader:
    def __init__(self, source: str, locate: Locate) -> None:
        self._source = source
        self._locate = locate
        self._position = 0
        self._open_wrappers = 0
        self._last_wrapper_end = max(source.rfind(f"</{tag}>") for tag in _WRAPPERS.split("|"))

    def blocks(self) -> Iterator[WrittenBlock]:
        while self._skip_blank_lines():
            if match := self._standalone(self._position):
                self._position = match.end()
                yield from self._read_standalone(match)
            elif _LIST_ITEM.match(self._source, self._position):
                yield self._list()
            else:
                yield from self._paragraph()

    def _skip_blank_lines(self) -> bool:
        """Stops at the start of the next line with text, if there is one."""
        text = _VISIBLE.search(self._source, self._position)
        if text:
            last_break = self._source.rfind("\n", self._position, text.start())
            self._position = max(self._position, last_break + 1)
        return text is not None

    def _standalone(self, position: int) -> re.Match[str] | None:
        match = _STANDALONE.match(self._source, position)
        if match and match["wrapper"]:
            # A `<div>` around content is the model's layout; one without a partner is page text.
            closes = match["wrapper"].startswith("</")
            paired = self._open_wrappers if closes else match.end() <= self._last_wrapper_end
            return match if paired else None
        return match

    def _read_standalone(self, match: re.Match[str]) -> Iterator[WrittenBlock]:
        match match.lastgroup:
            case "info":
                yield self._code(match["fence"], match["info"].strip())
            case "title":
                yield WrittenBlock(
                    "heading", heading(len(match["hashes"]), clean_inline(match["title"]))
                )
            case "rule":
                yield WrittenBlock("text", "---")
            case "table":
                yield from _read_html(self._take_table(match.start()))
            case "img":
                yield from _read_html(match[0])
            case "pipes":
                yield self._pipe_table(match.start())
            case "note_text":
                note = f"<sup>{match['note']}</sup>{match['note_text']}"
                yield WrittenBlock("footnote", clean_inline(note).strip())
            case "wrapper":
                self._open_wrappers += -1 if match["wrapper"].startswith("</") else 1
            case _:
                yield self._formula_or_figure(match)

    def _formula_or_figure(self, match: re.Match[str]) -> WrittenBlock:
        if match["image"]:
            text = clean_inline(" ".join(description(match["alt"]).split()))
            return WrittenBlock("figure", text, self._locate(match["file"]))
        assert match.lastgroup
        return WrittenBlock("formula", display_maths(match[match.lastgroup]))

    def _code(self, fence: str, info: str) -> WrittenBlock:
        """A fence that is never closed ends with the page."""
        start = self._position
        closing = re.compile(rf"\n[ \t]*+{fence[0]}{{{len(fence)},}}+[ \t]*+$|\Z", re.MULTILINE)
        end = closing.search(self._source, start)
        assert end
        self._position = end.end()
        code = dedent(self._source[start : end.start()])
        if LANGUAGE.fullmatch(info):
            return WrittenBlock("code", code_block(code, info))
        return WrittenBlock("code", code_block(info + code))

    def _take_table(self, start: int) -> str:
        depth = 0
        self._position = len(self._source)
        for edge in _TABLE_EDGE.finditer(self._source, start):
            if edge["prose"]:
                # Without its closing tag, a table ends at the first paragraph after a row.
                if not self._source.endswith(("</tr>", "</tbody>"), 0, edge.start()):
                    continue
                depth = 1
            depth += 1 if edge["opens"] else -1
            if depth == 0:
                self._position = edge.end()
                break
        return self._source[start : self._position]

    def _pipe_table(self, start: int) -> WrittenBlock:
        lines = _PIPE_LINES.match(self._source, start)
        assert lines
        self._position = lines.end()
        return WrittenBlock("table", table_markdown(read_pipe_rows(lines[0].strip().split("\n"))))

    def _list(self) -> WrittenBlock:
        start = self._position
        self._take_lines(lambda: False)
        while gap := _LIST_GOES_ON.match(self._source, self._position):
            if self._standalone(gap.end()):
                break
            self._position = gap.end()
            self._take_lines(lambda: False)
        items = _BEFORE_ITEM.split(dedent(self._source[start : self._position]))
        return WrittenBlock("list", "".join(map(clean_inline, items)).strip())

    def _paragraph(self) -> Iterator[WrittenBlock]:
        source, start = self._source, self._position
        self._take_lines(
            lambda: bool(
                _INTERRUPTING_ITEM.match(source, self._position)
                or _UNDERLINE.match(source, self._position)
            )
        )
        text = source[start : self._position].strip()
        if "\n" not in text and (underline := _UNDERLINE.match(source, self._position)):
            self._position = underline.end()
            yield WrittenBlock(
                "heading", heading(1 if underline["first"] else 2, clean_inline(text))
            )
            return
        position = 0
        for match in _INSIDE_A_LINE.finditer(text):
            if match.lastgroup in (*DISPLAY_GROUPS, "image"):
                yield _prose(text[position : match.start()])
                yield self._formula_or_figure(match)
                position = match.end()
        yield _prose(text[position:])

    def _take_lines(self, interrupted: Callable[[], bool]) -> None:
        """Moves over at least one line, up to a blank one or the start of another block."""
        source = self._source
        while True:
            end = _LINE_END.search(source, self._position + 1)
            assert end
            self._position = end.end()
            if not end[0]:
                if source.startswith("</", self._position) and not self._open_wrappers:
                    continue
                return
            if _BLANK_LINE.match(source, self._position):
                return
            if self._standalone(self._position) or interrupted():
                return


def _prose(text: str) -> WrittenBlock:
    text = text.strip()
    return WrittenBlock("caption" if _CAPTION.match(text) else "text", clean_inline(text).strip())


def _read_html(source: str) -> list[WrittenBlock]:
    return HtmlReader(cell_spans).blocks(parse_html(source).children)
