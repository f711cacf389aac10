"""What a line's words say about its role, and how broken lines join."""

import re
from collections.abc import Iterable

_WIDE = re.compile(
    "[\u2e80-\u312f\u3190-\u9fff\uf900-\ufaff\ufe30-\ufe4f\uff00-\uff60\U00020000-\U0003ffff]"
)
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_ADDRESS = re.compile(r"://|www\.|@")
# As in "short- or long-term", and "Ein- und Ausgang".
_SECOND_COMPOUND = re.compile(r"(?:and|or) \w+-\w|(?:und|oder) [A-ZÄÖÜ]")
_HYPHENS = "-‐¬\u00ad"

BULLETS = "•●○◦▪■□◆◇►▶▸➢➤✓✔‣⁃·∙\uf0a7\uf0b7"
CHOICES = frozenset("●○■□◆◇✓✔")
DASHES = "-–—−*"
_AMOUNT = r"\s+(?:[$€£¥]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD)\s?\d"
_MARKER = re.compile(
    rf"""[{BULLETS}] | [{DASHES}](?!{_AMOUNT})(?=\s+[^\d\s]|$|[A-Z][a-z])
       | (?:[0-9]{{1,3}}|[a-z]|[ivx]{{2,4}})[.)](?=\s|$) | [A-H]\)(?=\s|$)
       | [0-9]{{1,3}}[.．、)](?=[A-Z][a-z]|[\u4e00-\u9fff])
       | [(（](?:[0-9]{{1,3}}|[a-z]|[ivx]{{2,4}}|[一二三四五六七八九十])[)）]
       | \[[0-9]{{1,3}}\](?=\s|$) | [①-⑳]""",
    re.VERBOSE,
)
_CAPTION = re.compile(
    r"(?i:fig(?:ure|ura)?\.?|tab(?:le|elle|leau|la|ella|\.)|abb(?:ildung|\.)|chart|exhibit|scheme"
    r"|[图圖図表]+)\s*[A-Z]?[0-9IVX]+(?:[.-][0-9]+)*+(?:\s*[.:：|—–-]|\s*$|\s+[^a-z\s]|[\u4e00-\u9fff])"
)
_SECTION = re.compile(r"([0-9]{1,2}(?:\.[0-9]{1,2}){0,4})(?:\.\s*|\s+)(?=[^\W\d_a-z])")
_PAGE_NUMBER = re.compile(
    r"[-–—·•\[\s]*(?:(?:page|seite|página|pagina|p\.|第)\s*)?"
    r"(?:[0-9]{1,4}|(?=[ivx])x{0,3}(?:ix|iv|v?i{0,3}))"
    r"(?:\s*(?:/|of|von|de|sur)\s*[0-9]{1,5})?\s*页?[-–—·•\]\s]*",
    re.IGNORECASE,
)
_NOTE = re.compile(r"(?:[*†‡§]+|[¹²³⁴⁵⁶⁷⁸⁹⁰]+|[①-⑳]|[0-9]{1,2}[.)]?)\s*[^\W\d]")
_FIGURE = re.compile(r"\W*\d[\d\W]*\w?")
_SENTENCE_END = re.compile(r"[.!?:。！？：…][\"'”’)）」』\]]*$")


def is_wide(character: str) -> bool:
    """Chinese or Japanese: one em wide, and written without spaces."""
    return bool(_WIDE.match(character))


def reads_right_to_left(text: str) -> bool:
    return len(_RIGHT_TO_LEFT.findall(text)) > 0.4 * len(text)


def word_count(text: str) -> float:
    return len(_WORD.findall(text)) + len(_WIDE.findall(text)) / 2


def list_marker(text: str) -> str | None:
    match = _MARKER.match(text)
    return match[0] if match else None


def section_number(text: str) -> tuple[int, ...]:
    """(2, 1) for "2.1 Methods"; empty where there is none."""
    match = _SECTION.match(text)
    return tuple(map(int, match[1].split("."))) if match else ()


def opens_caption(text: str) -> bool:
    return bool(_CAPTION.match(text))


def opens_note(text: str) -> bool:
    return bool(_NOTE.match(text))


def is_figure(text: str) -> bool:
    """A number, with at most its sign and a one-letter unit."""
    return bool(_FIGURE.fullmatch(text))


def is_page_number(text: str) -> bool:
    return bool(_PAGE_NUMBER.fullmatch(text))


def ends_sentence(text: str) -> bool:
    return bool(_SENTENCE_END.search(text[-8:]))


def runs_on(before: str, after: str) -> bool:
    """Whether the wording alone suggests that `after` continues the sentence in `before`."""
    if ends_sentence(before) or list_marker(after):
        return False
    if after[0].islower() or before[-1] in f",，、{_HYPHENS}":
        return True
    # Scripts without capitals give no sign either way.
    return after[0].isalpha() and not after[0].isupper()


class Joiner:
    """Joins lines. The page's other words tell a compound's hyphen from a line break's."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._words = set(_WORD.findall(" ".join(texts).lower()))

    def join(self, texts: Iterable[str]) -> str:
        pieces: list[str] = []
        for text in texts:
            if pieces:
                pieces[-1] = self._ending(pieces[-1], text)
            pieces.append(text)
        return "".join(pieces)

    def _ending(self, before: str, after: str) -> str:
        if is_wide(before[-1]) or is_wide(after[0]):
            return before
        if before[-1] not in f"{_HYPHENS}—–" or not before[-2:-1].isalnum():
            return before + " "
        heads, tail = _WORD.findall(before[-40:].lower()), _WORD.match(after)
        if before[-1] in "—–" or not (heads and tail and before[-2].isalpha()):
            return before
        if _ADDRESS.search(before.rpartition(" ")[2]):
            return before
        if _SECOND_COMPOUND.match(after):
            return before + " "
        head, rest = heads[-1], tail[0].lower()
        if before[-1] in "¬\u00ad" or head + rest in self._words:
            return before[:-1]
        compound = f"{head}-{rest}" in self._words or "-" in head + rest
        return before if compound or before[-2].isupper() != after[0].isupper() else before[:-1]
