"""The words of a page's markdown, without the markup."""

import re

from pagemill_worker.profiles.parsers.references import REFERENCE, resolve_references

_BLOCK = re.compile(
    r"""
      ^(?P<fence>`{3,}+)[^`\n]*+\n(?P<code>(?s:.*?))(?:^(?P=fence)$|\Z)
    | ^(?P<html><(?P<tag>table|pre)\b(?s:.*?)(?:</(?P=tag)>|\Z))
    | ^[-=*_]{3,}+$
    | ^(?P<head>\|.*+)\n\|[-|: ]++$(?P<rows>(?:\n\|.*+)*+)
    | ^(?:[ \t]*+(?:>|(?:\#{1,6}|[-+*])(?=[ \t])))*+(?P<line>.++)
    """,
    re.VERBOSE | re.MULTILINE,
)
_INLINE = re.compile(
    rf"""(?=[\\&$`<!\[*_~])(?:
        \\(?P<escaped>[!-/:-@\[-`{{-~])
      | (?P<reference>{REFERENCE})
      | (?P<dollars>\$\$?)(?P<latex>(?:\\.|[^$\\])++)(?P=dollars)
      | `(?P<code>[^`]++)`
      | <(?P<address>(?:https?://|mailto:)[^\s<>]++)>
      | (?P<gap><!--[^<>]*+>|<br[ ]?/?>)
      | </?[a-z]++>
      | !?\[(?P<label>[^\[\]]*+)\]\([^()\s]*+\)
      | (?<![ ])\*++ | \*++(?![ ]) | ~~ | (?<!\w)_++(?=\w) | (?<=[^\W_])_++(?!\w)
    )""",
    re.VERBOSE,
)
_CELL_EDGE = re.compile(r"(?<!\\)\|")
_HTML_GAP = re.compile(r"<(?:br|/t[dh])>")
_HTML_TAG = re.compile(r"</?[a-z][^<>]*+>")
_HTML_FORMULA = re.compile(r"\$([^$]++)\$")


def plain_text(markdown: str) -> str:
    """Lines stay lines. List numbers stay, being printed on the page; a formula keeps its LaTeX."""
    lines = (" ".join(line.split()) for line in _BLOCK.sub(_block_words, markdown).split("\n"))
    return "\n".join(filter(None, lines))


def _block_words(block: re.Match[str]) -> str:
    if block["html"]:
        parts = _HTML_GAP.split(block["html"])
        if block["tag"] == "table":
            parts = [_HTML_FORMULA.sub(r"\1", part) for part in parts]
        return resolve_references(_HTML_TAG.sub("", " ".join(parts)))
    if block["head"]:
        cells = _CELL_EDGE.split(block["head"] + block["rows"])
        return " ".join(_INLINE.sub(_inline_words, cell.replace("\\|", "|")) for cell in cells)
    return block["code"] or _INLINE.sub(_inline_words, block["line"] or "")


def _inline_words(token: re.Match[str]) -> str:
    match token.lastgroup:
        case "reference":
            return resolve_references(token[0])
        case "gap":
            return " "
        case "label":
            return _INLINE.sub(_inline_words, token["label"])
    return token[token.lastgroup] if token.lastgroup else ""
