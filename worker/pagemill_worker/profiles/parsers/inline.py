"""Makes the inside of a model's paragraph safe, keeping its emphasis, formulas and web links.

Safety does not rest on a renderer agreeing about where code or a formula ends: the result holds no
`<` that opens anything but a paired style tag, no `![`, and no `](` but that of a checked link.
"""

import re

from pagemill_core.exports.markdown.escape import OPENS_HTML, escape_character, escape_inline
from pagemill_worker.profiles.parsers.maths import (
    MATHS,
    MATHS_GROUPS,
    inline_maths,
    spans_with_maths,
)
from pagemill_worker.profiles.parsers.spans import STYLE_TAGS, Span, merged

IMAGE = r"""!\[(?P<alt>(?:[^\[\]]++|\[[^\[\]]*+\])*+)\]\((?P<file>[^()\s]*+)\)"""
_URL = r"(?:https?://|mailto:)[^\s<>()\[\]`$\\|\"]++"
_TOKEN = re.compile(
    rf"""(?=[$\\`!\[<])(?:{MATHS}
      | \\(?P<literal>[<`$!()\[\]])
      | (?P<kept>\\[\s\S])
      | (?<!`)(?P<code>`[^`\n]++`|``(?:[^`\n]|`(?!`))++``)(?!`)
      | (?P<image>{IMAGE})
      | \[\^(?P<note>[^\W_]{{1,20}})\]
      | \[(?P<label>[^\[\]\n]++)\]\((?P<url>{_URL})\)
      | (?P<markup><{_URL}>|<br[ ]?/?>)
      | (?P<tag></?(?:{"|".join(STYLE_TAGS)})>)
    )""",
    re.VERBOSE,
)
_UNSAFE = re.compile(rf"(?=[$`<(:~\\])(?:[$`]|{OPENS_HTML}|(?<=\])[(:]|~(?=~~)|\\\Z)")
_UNSAFE_IN_CODE = re.compile(r"<|!\[|\][(:]")
_PLACEHOLDER = re.compile(r"(?i)\s*+(?:image|img|picture|figure)?\s*+")
_BOLD = re.compile(r"\*\*(?![\s*])([^*]++)(?<!\s)\*\*")
_NEEDLESS_BACKSLASH = re.compile(r"\\([%&#_*])")


def clean_inline(source: str) -> str:
    spans: list[Span] = []
    open_tags: list[int] = []
    position = 0
    for token in _TOKEN.finditer(source):
        spans += (Span("text", source[position : token.start()]), _span(token))
        position = token.end()
        if token["tag"]:
            _pair(spans, open_tags)
    spans.append(Span("text", source[position:]))
    cleaned = "".join(
        _UNSAFE.sub(lambda match: escape_character(match[0]), text) if kind == "text" else text
        for kind, text in merged(spans)
    )
    return cleaned.replace("![", "&#33;[")


def description(alt: str) -> str:
    """An image's alternative text, unless it only says that this is an image."""
    return "" if _PLACEHOLDER.fullmatch(alt) else alt


def cell_spans(text: str) -> list[Span]:
    """Markdown means nothing inside an HTML cell, yet models write formulas and bold there."""
    spans: list[Span] = []
    for span in spans_with_maths(text):
        if span.kind == "markup":
            spans.append(span)
            continue
        for index, part in enumerate(_BOLD.split(span.content)):
            words = Span("text", _NEEDLESS_BACKSLASH.sub(r"\1", part))
            spans += (
                [Span("markup", "<b>"), words, Span("markup", "</b>")] if index % 2 else [words]
            )
    return spans


def _span(token: re.Match[str]) -> Span:
    """Here `text` is the model's own markdown, from which only what is unsafe will be escaped."""
    match token.lastgroup:
        case str(group) if group in MATHS_GROUPS:
            return Span("markup", inline_maths(token[group]))
        case "literal":
            return Span("text", token["literal"])
        case "code" if _UNSAFE_IN_CODE.search(token[0]):
            return Span("markup", f"<code>{escape_inline(token[0].strip('`'))}</code>")
        case "image":
            return Span("text", description(token["alt"]))
        case "note":
            return Span("markup", f"<sup>{token['note']}</sup>")
        case "url":
            return Span("markup", f"[{clean_inline(token['label'])}]({token['url']})")
        case "kept" if token[0] == "\\\\":
            return Span("markup", token[0])
        case "code" | "markup":
            return Span("markup", token[0])
    return Span("text", token[0])


def _pair(spans: list[Span], open_tags: list[int]) -> None:
    """The tag that ends `spans` stays text until it is known to have a partner."""
    tag = spans[-1].content
    if not tag.startswith("</"):
        open_tags.append(len(spans) - 1)
    elif open_tags and spans[open_tags[-1]].content == tag.replace("/", ""):
        for index in (open_tags.pop(), -1):
            spans[index] = Span("markup", spans[index].content)
