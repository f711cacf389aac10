"""A link, around a label that is already written. Only a web address may become one."""

import re
from urllib.parse import quote

from pagemill_core.document.spans import Link
from pagemill_core.exports.markdown.escape import printable

_WEB_ADDRESS = re.compile(r"https?://|mailto:", re.IGNORECASE | re.ASCII)
_MARKUP = re.compile(r"""[<>"`\\|$]|&(?=\#?\w++;)|(?<=\])\(""")
_MARKUP_IN_HTML = re.compile(f"&|{_MARKUP.pattern}")
_PAIRED_PARENTHESES = re.compile(r"[^()]*+(?:\([^()]*+\)[^()]*+)*+")
_PAIRED_BRACKETS = re.compile(r"[^\[\]]*+(?:\[[^\[\]`$]*+\][^\[\]]*+)*+")


def is_web_address(url: str) -> bool:
    return bool(_WEB_ADDRESS.match(url))


def markdown_link(link: Link, label: str) -> str:
    if not _PAIRED_BRACKETS.fullmatch(label):
        return html_link(link, label)
    url, title = map(_inert, _url_and_title(link))
    if label == link.url == url and not title:
        return f"<{url}>"
    if not _PAIRED_PARENTHESES.fullmatch(url):
        url = url.replace("(", "&#40;").replace(")", "&#41;")
    return f'[{label}]({url} "{title}")' if title else f"[{label}]({url})"


def html_link(link: Link, label: str) -> str:
    url, title = (_inert(text, _MARKUP_IN_HTML) for text in _url_and_title(link))
    return f'<a href="{url}"' + (f' title="{title}"' if title else "") + f">{label}</a>"


def _url_and_title(link: Link) -> tuple[str, str]:
    url = re.sub(r"\s", lambda space: quote(space[0]), printable(link.url))
    return url, " ".join(printable(link.title).split())


def _inert(text: str, markup: re.Pattern[str] = _MARKUP) -> str:
    return markup.sub(lambda match: f"&#{ord(match[0])};", text)
