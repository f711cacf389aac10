"""The dates that a text prints: in digits in any order, or with a month's name in any language."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from functools import cache
from typing import NamedTuple

from babel import Locale

from pagemill_worker.checks.folding import fold

# Those of Babel's languages that write the Gregorian months as words and are met in business.
_LANGUAGES = (
    "ar bg bn ca cs da de el en en_GB es et fi fr he hi hr hu id it lt lv ms nb nl pl pt ro ru sk "
    "sl sr sr_Latn sv th tr uk"
)
_MONTH = r"(?P<name>[^\s\d.,/'’-]{3,12})\.?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th|er|º|o)?"
_YEAR = r"['’]?(?P<year>\d{4}|\d\d)"
_GAP = r"[\s.,/-]{0,3}(?:(?:day )?of |del? )?"
_START, _END = r"(?<!\d)(?=(?P<whole>", r"(?!\d|[:.,]\d\d\b)))"
_NAMED = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        f"{_START}{_DAY}{_GAP}{_MONTH}{_GAP}{_YEAR}{_END}",
        rf"\b{_START}{_MONTH}{_GAP}{_DAY}[\s.,/-]{{1,3}}{_YEAR}{_END}",
        rf"{_START}(?P<year>\d{{4}}){_GAP}{_MONTH}{_GAP}{_DAY}{_END}",
    )
]
_IN_DIGITS = re.compile(
    r"(?<!\d)(?<!\d[-/.])(\d{4}|\d\d?) ?([-/.]) ?(\d\d?) ?\2 ?(\d{4}|\d\d?)(?!\d|\2\d)"
)
_YEAR_FIRST = re.compile(
    r"(?<!\d)(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]"
    r"|(?<![\w-])(\d{4})(\d\d)(\d\d)(?![\w-])"
)


class PrintedDate(NamedTuple):
    start: int
    end: int
    days: frozenset[date]
    """Two, where nothing tells which of 03/04 is the month."""


def dates_in(text: str) -> Iterator[PrintedDate]:
    in_digits = [(match, _readings(match)) for match in _IN_DIGITS.finditer(text)]
    shown = {next(iter(days)) for _, days in in_digits if len(days) == 1} - {"year first"}
    for match, days in in_digits:
        if len(shown) == 1 and shown <= days.keys():
            days = {order: days[order] for order in shown}
        if days:
            yield PrintedDate(*match.span(), frozenset(days.values()))
    for match in _YEAR_FIRST.finditer(text):
        if day := _day(*filter(None, match.groups())):
            yield PrintedDate(*match.span(), frozenset([day]))
    for pattern in _NAMED:
        for match in pattern.finditer(text):
            months = _months().get(fold(match["name"]), ())
            named = (_day(match["year"], str(month), match["day"]) for month in months)
            if found := frozenset(filter(None, named)):
                yield PrintedDate(*match.span("whole"), found)


def _readings(match: re.Match[str]) -> dict[str, date]:
    first, mark, second, third = match.groups()
    readings = {"day first": _day(third, second, first)}
    # Where dots are used, the month never comes first.
    if mark != "." or not readings["day first"]:
        readings["month first"] = _day(third, first, second)
    if len(first) == 4 or not any(readings.values()):
        readings = {"year first": _day(first, second, third)}
    return {order: day for order, day in readings.items() if day}


def _day(year: str, month: str, day: str) -> date | None:
    number = int(year)
    if len(year) == 2:
        number += 2000 if number < 69 else 1900
    with suppress(ValueError):
        return date(number, int(month), int(day)) if 1000 < number < 2200 else None
    return None


@cache
def _months() -> dict[str, set[int]]:
    months = defaultdict(set)
    for language in _LANGUAGES.split():
        for widths in Locale.parse(language).months.values():
            for width in ("wide", "abbreviated"):
                for number, name in widths[width].items():
                    months[fold(name).rstrip(".")].add(number)
    return dict(months)
