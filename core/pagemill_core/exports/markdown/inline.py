"""Spans as markdown, or as the HTML of a table's cell."""

import html
import re
import string
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

from pagemill_core.document.spans import Link, Span, Style
from pagemill_core.exports.markdown.escape import escape_inline, printable, trimmed_lines
from pagemill_core.exports.markdown.latex import delimited
from pagemill_core.exports.markdown.links import html_link, is_web_address, markdown_link

TAGS: dict[Style, str] = {
    "bold": "b",
    "italic": "i",
    "strike": "s",
    "underline": "u",
    "highlight": "mark",
    "small": "small",
    "superscript": "sup",
    "subscript": "sub",
}
_DELIMITERS: dict[Style, str] = {"bold": "**", "italic": "*", "strike": "~~"}
_UNSAFE_IN_CODE = re.compile(r"[<`]|!\[|\][(:]|\\\||\A\s|\s\Z")
_ONE_EMPHASIS = re.compile(r"[^*]*+(\*++)[^*]++\1[^*]*+")
# Delimiters are legal in an e-mail address, so its autolink can reach across spans.
_OPENS_ADDRESS = re.compile(r"<(?=[^A-Za-z\s<>][^\s<>@]*+@)")

Wrapper = Style | Link


class _Run(NamedTuple):
    text: str
    kind: str
    wrappers: tuple[Wrapper, ...]


def inline_markdown(spans: Sequence[Span]) -> list[str]:
    """One string for each stretch between line breaks. None holds a blank line."""
    if len(spans) == 1 and spans[0].kind == "text" and not (spans[0].styles or spans[0].link):
        written = [escape_inline(trimmed_lines(printable(spans[0].text)))]
    else:
        # GitHub strikes out what stands between any two tildes of a paragraph.
        tildes = sum(span.text.count("~") + ("strike" in span.styles) for span in spans)
        writer = _Writer(as_html=False, references="~" if tildes > 1 else "")
        stretches = groupby(_runs(spans), key=lambda run: run.kind == "break")
        written = [
            trimmed_lines(writer.write(list(runs))) for is_break, runs in stretches if not is_break
        ]
    return [_OPENS_ADDRESS.sub("&lt;", text) for text in written if text]


def inline_html(spans: Sequence[Span]) -> str:
    """A line break is a newline."""
    # A price stays readable unless there is a second dollar sign to make a formula with.
    dollars = sum(2 if span.kind == "latex" else span.text.count("$") for span in spans)
    writer = _Writer(as_html=True, references="$" if dollars > 1 else "")
    return trimmed_lines(writer.write(list(_runs(spans))))


def _runs(spans: Sequence[Span]) -> Iterator[_Run]:
    """Without what would be written as nothing, and so let its neighbours touch."""
    for span in spans:
        if text := delimited(span.text, "$") if span.kind == "latex" else printable(span.text):
            links = (span.link,) if span.link and is_web_address(span.link.url) else ()
            yield _Run(text, span.kind, (*span.styles, *links))


@dataclass(frozen=True, slots=True)
class _Writer:
    as_html: bool
    references: str
    """A character that is markup here, because it has a partner somewhere in the block."""

    def write(self, runs: list[_Run], around: tuple[Wrapper, ...] = ()) -> str:
        written = [""]
        pieces = [*self._pieces(runs, around), (None, " ")]
        for (wrapper, text), (next_wrapper, next_text) in pairwise(pieces):
            lead, core, tail = _padding(text)
            if not (wrapper and core):
                written.append(text)
            elif isinstance(wrapper, Link):
                if not lead and written[-1].endswith("!"):
                    written[-1] = written[-1][:-1] + "&#33;"
                link = html_link if self.as_html else markdown_link
                written.append(lead + link(wrapper, core) + tail)
            else:
                before = (written[-1][-1:] + lead or " ")[-1]
                after = (tail or ("<" if next_wrapper else next_text))[0]
                written.append(lead + self._styled(wrapper, before, core, after) + tail)
        return "".join(written)

    def _pieces(
        self, runs: list[_Run], around: tuple[Wrapper, ...]
    ) -> Iterator[tuple[Wrapper | None, str]]:
        """The style or link that reaches furthest goes outermost."""
        start = bare = 0
        while start < len(runs):
            unopened = (each for each in runs[start].wrappers if each not in around)
            ends = {each: _end(each, runs, start) for each in unopened}
            if not ends:
                start += 1
                continue
            yield from self._bare(runs[bare:start])
            wrapper = max(ends, key=ends.__getitem__)
            yield wrapper, self.write(runs[start : ends[wrapper]], (*around, wrapper))
            start = bare = ends[wrapper]
        yield from self._bare(runs[bare:])

    def _bare(self, runs: list[_Run]) -> Iterator[tuple[None, str]]:
        for kind, alike in groupby(runs, key=lambda run: run.kind):
            texts = [run.text for run in alike]
            if kind == "latex":
                # Side by side, two formulas would read as the `$$` that opens a third.
                yield None, " ".join(texts)
            elif kind == "code":
                yield None, self._code("".join(texts).replace("\n", " "))
            else:
                # Escaping looks at a character's neighbours, so it must see them together.
                yield None, self._text("".join(texts))

    def _text(self, text: str) -> str:
        lead, core, tail = _padding(text)
        core = trimmed_lines(core)
        core = html.escape(core, quote=False) if self.as_html else escape_inline(core)
        for character in self.references:
            core = core.replace(character, f"&#{ord(character)};")
        return lead + core + tail

    def _code(self, code: str) -> str:
        if self.as_html or _UNSAFE_IN_CODE.search(code):
            return f"<code>{self._text(code)}</code>"
        return f"`{code}`"

    def _styled(self, style: Style, before: str, core: str, after: str) -> str:
        if not self.as_html and style in _DELIMITERS and _takes_delimiters(before, core, after):
            return _DELIMITERS[style] + core + _DELIMITERS[style]
        return f"<{TAGS[style]}>{core}</{TAGS[style]}>"


def _end(wrapper: Wrapper, runs: list[_Run], start: int) -> int:
    return next((n for n in range(start, len(runs)) if wrapper not in runs[n].wrappers), len(runs))


def _padding(text: str) -> tuple[str, str, str]:
    return text.partition(core) if (core := text.strip()) else (text, "", "")


def _takes_delimiters(before: str, core: str, after: str) -> bool:
    """Whether CommonMark would see emphasis here, and only here."""
    if before in "*~" or ("*" in (core[0], core[-1]) and not _ONE_EMPHASIS.fullmatch(core)):
        return False
    return (core[0].isalnum() or _ends_word(before)) and (core[-1].isalnum() or _ends_word(after))


def _ends_word(character: str) -> bool:
    is_punctuation = character in string.punctuation or unicodedata.category(character)[0] == "P"
    # Where a tilde is a delimiter itself, it does not count as punctuation.
    return character != "~" and (is_punctuation or character.isspace())
