"""What a line's words say about its role."""

import re

from pagemill_core.document.choices import CHECK_BOXES

_WIDE = re.compile(
    "[\u2e80-\u312f\u3190-\u9fff\uf900-\ufaff\ufe30-\ufe4f\uff00-\uff60\U00020000-\U0003ffff]"
)
WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
HYPHENS = "-‐¬\u00ad"
BULLETS = "•●○◦▪■□◆◇►▶▸➢➤✓✔‣⁃·∙\uf0a7\uf0b7"
DASHES = "-–—−*"
_AMOUNT = r"\s+(?:[$€£¥]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD)\s?\d"
_MARKER = re.compile(
    rf"""[{BULLETS}{CHECK_BOXES}] | [{DASHES}](?!{_AMOUNT})(?=\s+[^\d\s]|$|[A-Z][a-z])
       | (?:[0-9]{{1,3}}|[a-z]|[ivx]{{2,4}})[.)](?=\s|$) | [A-H]\)(?=\s|$)
       | [0-9]{{1,3}}[.．、)](?=[A-Z][a-z]|[\u4e00-\u9fff])
       | [(（](?:[0-9]{{1,3}}|[a-z]|[ivx]{{2,4}}|[一二三四五六七八九十])[)）]
       | \[[0-9]{{1,3}}\](?=\s|$) | [①-⑳]""",
    re.VERBOSE,
)
_SECTION = re.compile(r"([0-9]{1,2}(?:\.[0-9]{1,2}){0,4})(?:\.\s*|\s+)(?=[^\W\d_a-z])")
_SENTENCE_END = re.compile(r"[.!?:。！？：…।؟][\"'”’)）」』\]]*$")

opens_caption = re.compile(
    r"(?i:fig(?:ure|ura)?\.?|tab(?:le|elle|leau|la|ella|\.)|abb(?:ildung|\.)|chart|exhibit|scheme"
    r"|[图圖図表]+)\s*[A-Z]?[0-9IVX]+(?:[.-][0-9]+)*+(?:\s*[.:：|—–-]|\s*$|\s+[^a-z\s]|[\u4e00-\u9fff])"
).match
is_page_number = re.compile(
    r"[-–—·•\[\s]*(?:(?:page|seite|página|pagina|p\.|第)\s*)?"
    r"(?:[0-9]{1,4}|(?=[ivx])x{0,3}(?:ix|iv|v?i{0,3}))"
    r"(?:\s*(?:/|of|von|de|sur)\s*[0-9]{1,5})?\s*页?[-–—·•\]\s]*",
    re.IGNORECASE,
).fullmatch
opens_note = re.compile(r"(?:[*†‡§]+|[¹²³⁴⁵⁶⁷⁸⁹⁰]+|[①-⑳]|[0-9]{1,2}[.)]?)\s*[^\W\d]").match
is_figure = re.compile(r"\W*\d[\d\W]*\w?").fullmatch
"""A number, with at most its sign and a one-letter unit."""


is_year = re.compile(r"(?:19|20)[0-9]{2}(?:[-–/][0-9]{2,4})?\W?").fullmatch
is_sign = re.compile(r"[-−–$€£¥]").fullmatch
LEADER = "…"
is_contents_entry = re.compile(rf".*\w.* {LEADER} (?:[0-9]{{1,4}}|[ivxlc]{{1,7}})").fullmatch
is_caption_label = re.compile(
    r"\w{3,8}\.? ?[A-Z]?[-.]?[0-9IVX]+(?:[.-] ?[0-9]+)*[a-z]?[.:]?"
).fullmatch
UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u9fff\uff00-\uffef]")
"""A letter of a script that sets no spaces between words."""


def is_wide(character: str) -> bool:
    """Chinese or Japanese: one em wide, and written without spaces."""
    return bool(_WIDE.match(character))


def word_count(text: str) -> float:
    return len(WORD.findall(text)) + len(_WIDE.findall(text)) / 2


def list_marker(text: str) -> str | None:
    match = _MARKER.match(text)
    return match[0] if match else None


def section_number(text: str) -> tuple[int, ...]:
    """(2, 1) for "2.1 Methods"; empty where there is none."""
    match = _SECTION.match(text)
    return tuple(map(int, match[1].split("."))) if match else ()


def ends_sentence(text: str) -> bool:
    return bool(_SENTENCE_END.search(text[-8:]))


def runs_on(before: str, after: str) -> bool:
    """Whether the wording alone suggests that `after` continues the sentence in `before`."""
    if ends_sentence(before) or list_marker(after):
        return False
    if after[0].islower() or before[-1] in f",，、{HYPHENS}":
        return True
    # Scripts without capitals give no sign either way.
    return after[0].isalpha() and not after[0].isupper()
