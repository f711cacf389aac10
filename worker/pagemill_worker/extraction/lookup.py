"""Where a text prints one value, in any spelling that means the same."""

import re
from decimal import Decimal
from typing import NamedTuple

from babel.numbers import get_currency_symbol, is_currency

from pagemill_worker.extraction.amounts import as_amount
from pagemill_worker.extraction.dates import dates_in
from pagemill_worker.extraction.printed_text import PrintedText, Span, letters_and_digits, plain

# Of an address or the like, whose pieces other text may stand between.
FARTHEST_PIECE = 300

_TIME = re.compile(r"[T ]?(\d\d?):(\d\d)(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?")
_PRINTED_TIME = re.compile(r"(?<![\d:])(\d\d?)[:.h](\d\d)(?::\d\d)?(?!\d) ?(?:([ap])\.?m\b)?", re.I)
_CODE = re.compile(r"0\d+|[\d ]{7,}")


class Occurrence(NamedTuple):
    spans: tuple[Span, ...]
    is_ambiguous: bool = False
    """What is printed may as well mean another value."""
    is_percentage: bool = False
    """For a bare number. It stands only for a field that is a rate."""


def occurrences(value: str | int | float, printed: PrintedText) -> list[Occurrence]:
    if not isinstance(value, str):
        return _of_number(Decimal(str(value)), printed)
    text = plain(value).strip()
    amount = None if _CODE.fullmatch(text) else as_amount(text)
    verbatim = [span for span in printed.find(text) if _has_same_numbers(text, span, printed)]
    if amount:
        # What stands beside the digits may be a currency, or make them a code.
        unit = letters_and_digits(text[: amount.start] + text[amount.end :])
        sizes = (-size if amount.may_be_negative else size for size in amount.sizes)
        found = [each for size in sizes for each in _of_number(size, printed)]
        if not unit or (found and _is_printed_currency(unit, printed)):
            is_whole = text.isdecimal() and not found
            found = [Occurrence((span,)) for span in verbatim] if is_whole else found
            if amount.is_percentage:
                found = [Occurrence(each.spans) for each in found if each.is_percentage]
            return sorted({each._replace(is_ambiguous=False) for each in found})
    if verbatim:
        return [Occurrence((span,)) for span in verbatim]
    return _of_date(text, printed) or _of_currency(text, printed) or _in_pieces(text, printed)


def _of_number(value: Decimal, printed: PrintedText) -> list[Occurrence]:
    return [
        Occurrence(((amount.start, amount.end),), len(amount.sizes) > 1, amount.is_percentage)
        for meant in dict.fromkeys((value, 100 * value))
        for amount in printed.amounts.get(abs(meant), ())
        if amount.means(meant) and (meant == value or amount.is_percentage)
    ]


def _has_same_numbers(text: str, span: Span, printed: PrintedText) -> bool:
    """Punctuation is passed over, but 1.50 kg is not 15.0 kg, nor is 1/11/2020 11/1/2020."""
    there = printed.text[span[0] : span[1]]
    own, others = (re.findall(r"\d+(?:(?:[.,/-]| ?/ ?)\d+)*", each) for each in (text, there))
    groups = [[re.findall(r"\d+", number) for number in each] for each in (own, others)]
    is_code = sum(map(str.isdecimal, text)) > 8 and not re.search(r"\d[.,]\d", text + " " + there)
    flat = [[digits for number in each for digits in number] for each in groups]
    has_marks = any(len(number) > 1 for each in groups for number in each)
    return flat[0] == flat[1] or is_code or not has_marks


def _is_printed_currency(unit: str, printed: PrintedText) -> bool:
    return bool(any(printed.find(unit)) or _of_currency(unit.upper(), printed))


def _of_currency(code: str, printed: PrintedText) -> list[Occurrence]:
    if not (len(code) == 3 and is_currency(code)):
        return []
    symbol = re.escape(get_currency_symbol(code, "en").lstrip("ABCDEFGHIJKLMNOPQRSTUVWXYZ") or code)
    return [Occurrence((match.span(),)) for match in re.finditer(symbol, printed.text)]


def _of_date(text: str, printed: PrintedText) -> list[Occurrence]:
    own = next((each for each in dates_in(text) if each.start == 0), None)
    rest = text[own.end :].strip(" .") if own else text
    time = _TIME.fullmatch(rest)
    if rest and not time:
        return []
    wanted = (int(time[1]), int(time[2])) if time else (0, 0)
    times = [
        match.span() for match in _PRINTED_TIME.finditer(printed.text) if _time(match) == wanted
    ]
    if not own:
        return [Occurrence((span,)) for span in times]
    # A format may force midnight on a date that has no time.
    if wanted != (0, 0) and not times:
        return []
    found = (each for each in printed.dates if each.days & own.days)
    return [Occurrence(((x.start, x.end),), len(x.days) > len(own.days)) for x in found]


def _time(match: re.Match[str]) -> tuple[int, int]:
    hour, half = int(match[1]), (match[3] or "").lower()
    return hour % 12 + 12 * (half == "p") if half else hour, int(match[2])


def _in_pieces(text: str, printed: PrintedText) -> list[Occurrence]:
    """An address, say, whose lines the page's other column has come between."""
    pieces = [each for each in re.split(r"[,;]\s|\n", text) if letters_and_digits(each)]
    if not 1 < len(pieces) <= 12:
        return []
    places = [
        [span for span in printed.find(piece) if _has_same_numbers(piece, span, printed)]
        for piece in pieces
    ]
    found = []
    for first in places[0]:
        spans = [first]
        for candidates in places[1:]:
            near = (x for x in candidates if 0 <= x[0] - spans[-1][1] <= FARTHEST_PIECE)
            if not (following := next(near, None)):
                break
            spans.append(following)
        else:
            found.append(Occurrence(tuple(spans)))
    return found
