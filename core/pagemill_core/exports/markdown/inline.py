"""Spans as markdown, or as the HTML of a table's cell."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, takewhile
from urllib.parse import quote

from pagemill_core.document.spans import Link, Span, Style
from pagemill_core.exports.markdown.escape import escape_inline, printable
from pagemill_core.exports.markdown.latex import delimited

_TAGS: dict[Style, str] = {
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
_WEB_ADDRESS = re.compile(r"https?://|mailto:", re.IGNORECASE)
_UNSAFE_IN_CODE = re.compile(r"[<`\n]|!\[|\][(:]")

Wrapper = Style | Link


def inline_markdown(spans: Sequence[Span]) -> list[str]:
    """One string for each stretch between line breaks."""
    stretches = groupby(spans, key=lambda span: span.kind == "break")
    written = (_write(list(run), None).strip() for is_break, run in stretches if not is_break)
    return list(filter(None, written))


def inline_html(spans: Sequence[Span]) -> str:
    # A price stays readable unless there is a second dollar sign to make a formula with.
    dollars = sum(2 if span.kind == "latex" else span.text.count("$") for span in spans)
    return _write(spans, "&#36;" if dollars > 1 else "$")


def _write(spans: Sequence[Span], html_dollar: str | None) -> str:
    pieces = list(_pieces(spans, html_dollar))
    written = ""
    for index, (wrapper, text) in enumerate(pieces):
        if wrapper and (core := text.strip()):
            lead, _, tail = text.partition(core)
            following, next_text = pieces[index + 1] if index + 1 < len(pieces) else (None, "")
            after = tail or ("*" if following else next_text) or " "
            before = written[-1:] + lead or " "
            if isinstance(wrapper, Link):
                written = written.removesuffix("!") + "&#33;" * written.endswith("!")
                text = lead + _link(wrapper, core, html_dollar is not None) + tail
            else:
                is_plain = html_dollar is None and _is_flanked(core, before[-1], after[0])
                mark = _DELIMITERS.get(wrapper) if is_plain else None
                tag = _TAGS[wrapper]
                text = lead + (f"{mark}{core}{mark}" if mark else f"<{tag}>{core}</{tag}>") + tail
        # Side by side, two formulas would read as the `$$` that opens a third.
        written += " " * (written.endswith("$") and text.startswith("$")) + text
    return written


def _pieces(spans: Sequence[Span], html_dollar: str | None) -> Iterator[tuple[Wrapper | None, str]]:
    """The style or link that reaches furthest goes outermost."""
    start = 0
    while start < len(spans):
        wrapper, run = None, [spans[start]]
        if wrappers := _wrappers(spans[start]):
            runs = {each: _run_within(each, spans[start:]) for each in wrappers}
            wrapper, run = max(runs.items(), key=lambda each: len(each[1]))
            yield wrapper, _write([_unwrapped(span, wrapper) for span in run], html_dollar)
        elif run[0].kind == "text":
            # Escaping looks at a character's neighbours, so it must see them together.
            run = list(takewhile(lambda s: s.kind == "text" and not _wrappers(s), spans[start:]))
            yield None, _text("".join(span.text for span in run), html_dollar)
        elif run[0].kind == "code":
            is_plain = html_dollar is None and not _UNSAFE_IN_CODE.search(code := run[0].text)
            yield (
                None,
                f"`{code}`" if is_plain else f"<code>{_text(run[0].text, html_dollar)}</code>",
            )
        else:
            yield None, "\n" if run[0].kind == "break" else delimited(run[0].text, "$")
        start += len(run)


def _run_within(wrapper: Wrapper, spans: Sequence[Span]) -> list[Span]:
    return list(takewhile(lambda span: wrapper in _wrappers(span), spans))


def _wrappers(span: Span) -> tuple[Wrapper, ...]:
    is_linked = span.link and _WEB_ADDRESS.match(span.link.url)
    return (*span.styles, span.link) if span.link and is_linked else span.styles


def _unwrapped(span: Span, wrapper: Wrapper) -> Span:
    if isinstance(wrapper, Link):
        return replace(span, link=None)
    return replace(span, styles=tuple(style for style in span.styles if style != wrapper))


def _text(text: str, html_dollar: str | None) -> str:
    if html_dollar is None:
        return escape_inline(printable(text))
    return html.escape(printable(text), quote=False).replace("$", html_dollar)


def _is_flanked(core: str, before: str, after: str) -> bool:
    """Whether CommonMark takes delimiters here for emphasis."""
    return not {before, core[0], core[-1], after} & set("*~") and all(
        inner.isalnum() or not outer.isalnum()
        for outer, inner in ((before, core[0]), (after, core[-1]))
    )


def _link(link: Link, label: str, as_html: bool) -> str:
    url = quote(link.url, safe="%/:=&?~#+!,;@*'")
    title = html.escape(" ".join(printable(link.title).split()))
    if as_html:
        return (
            f'<a href="{html.escape(url)}"'
            + (f' title="{title}"' if title else "")
            + f">{label}</a>"
        )
    label = label.replace("[", "&#91;").replace("]", "&#93;")
    return f'[{label}]({url} "{title}")' if title else f"[{label}]({url})"
