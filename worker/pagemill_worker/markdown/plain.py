"""The words of a page's markdown, without the markup."""

import html
import re

_TOKEN = re.compile(
    r"""
      ^(?P<fence>`{3,}+)[^`\n]*+\n(?P<code>(?s:.*?))(?:^(?P=fence)$|\Z)
    | ^[ \t|:]*+[-=*_][-=*_|: \t]*+$                          # a rule, or a table's second row
    | ^(?:[ \t]*+(?:>|(?:\#{1,6}|[-+*])(?=[ \t])))++          # quotation, heading, bullet
    | (?=[\\&$`<!\[\]|*_~])(?:
        \\(?P<escaped>[!-/:-@\[-`{-~])
      | (?P<reference>&\#?[A-Za-z0-9]{1,32};)
      | (?P<dollars>\$\$?)(?P<latex>(?:\\[\s\S]|[^$\\<]|<(?![A-Za-z/])){1,4000}+)(?P=dollars)
      | `(?P<inline_code>[^`\n]++)`
      | (?P<gap><!--[^<>]*+>|</?(?:table|tr|td|th|br|pre)\b[^<>]*+>|\|)
      | </?[a-z]++>
      | !?\[(?P<label>[^\[\]]*+)\]\([^()\s]*+\)
      | (?<![ ])\*++ | \*++(?![ ]) | ~~ | (?<!\w)_++(?=\w) | (?<=[^\W_])_++(?!\w)
    )""",
    re.VERBOSE | re.MULTILINE,
)


def plain_text(markdown: str) -> str:
    """Lines stay lines. List numbers stay, being printed on the page; a formula keeps its LaTeX."""
    lines = (" ".join(line.split()) for line in _TOKEN.sub(_words, markdown).split("\n"))
    return "\n".join(filter(None, lines))


def _words(token: re.Match[str]) -> str:
    if token["reference"]:
        return html.unescape(token[0])
    if token["gap"]:
        return " "
    if token["label"]:
        return _TOKEN.sub(_words, token["label"])
    return token["escaped"] or token["code"] or token["inline_code"] or token["latex"] or ""
