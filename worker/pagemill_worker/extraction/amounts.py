"""The numbers that a text prints, whichever marks it uses for thousands, decimals and debts."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

_NUMBER = re.compile(
    r"(?<!\d)(?:\d{1,3}(?:[ '’]\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,]\d+)*|(?<![\w.,])[.,]\d+)"
)
_DIGITS = re.compile(r"\d+(?:[.,]\d+)*")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([.,])\d{3}(?:\1\d{3})*|(?:,\d\d)+,\d{3})")
_CENTS = re.compile(r"(?<![\d.,])\d[\d.,]*([.,])\d\d(?![.,]?\d)")
_CURRENCY = r"(?:[$€£¥₹₩₽]|[A-Z]{2,3})? ?"
_MINUS = re.compile(rf"(?:^|[\s(:=$€£¥₹]|\b[A-Z]{{2,3}})-(?! ){_CURRENCY}\Z")
_DASH = re.compile(rf"[-(] ?{_CURRENCY}\Z")
_DEBT_AFTER = re.compile(r" ?(?:-(?!\w)|CR\b)")
# What makes digits a piece of a date, a time or a code.
_JOINED_BEFORE = re.compile(r"(?:\d[-/:]|[^\W\d]-)\Z")
_JOINED_AFTER = re.compile(r"[-/:]\d")
_LETTERS_BEFORE = re.compile(r"[A-Za-z]+\Z")
_UNIT = re.compile(r"[A-Z]{2,3}|Rs|Rp|kr|[xX]")
_AMOUNT_ALONE = re.compile(
    r"[-+(]? ?(?:\D{1,4}?)[-+]?\d[\d.,'’ ]*(?:\D{0,4})|[-+(]?\d[\d.,'’ ]*\D{0,4}"
)


class Amount(NamedTuple):
    start: int
    end: int
    sizes: frozenset[Decimal]
    """Two, where 1,234 may be a thousand or one."""
    is_negative: bool
    may_be_negative: bool
    is_percentage: bool

    def means(self, value: Decimal) -> bool:
        has_sign = self.may_be_negative if value < 0 else not (self.is_negative and value)
        return has_sign and abs(value) in self.sizes


def amounts_in(text: str) -> Iterator[Amount]:
    marks = set(_CENTS.findall(text))
    decimal_mark = marks.pop() if len(marks) == 1 else None
    for match in _NUMBER.finditer(text):
        # `2 100` is one number, or two cells of a table.
        pieces = _DIGITS.finditer(text, *match.span()) if " " in match[0] else ()
        for found in (match, *pieces):
            if amount := _amount(text, found.start(), found.end(), decimal_mark):
                yield amount


def as_amount(value: str) -> Amount | None:
    """For text that is a number, with at most a sign and a currency beside it."""
    found = next(amounts_in(value), None) if _AMOUNT_ALONE.fullmatch(value) else None
    if found and not re.search(r"\d", value[: found.start] + value[found.end :]):
        return found
    return None


def _amount(text: str, start: int, end: int, decimal_mark: str | None) -> Amount | None:
    before, after = text[max(start - 8, 0) : start], text[end : end + 4]
    digits = re.sub("[ '’]", "", text[start:end])
    is_negative = bool(_MINUS.search(before))
    if not _CENTS.fullmatch(digits):
        letters = _LETTERS_BEFORE.search(before)
        is_joined = _JOINED_BEFORE.search(before) or _JOINED_AFTER.match(after)
        if is_joined or (letters and not _UNIT.fullmatch(letters[0])):
            return None
    may_be_negative = bool(_DASH.search(before) or _DEBT_AFTER.match(after))
    sizes = frozenset(_sizes(digits, decimal_mark))
    is_percentage = after.lstrip(" ").startswith("%")
    return Amount(start, end, sizes, is_negative, may_be_negative, is_percentage) if sizes else None


def _sizes(digits: str, decimal_mark: str | None) -> Iterator[Decimal]:
    whole, mark, fraction = re.split(r"([.,])(?=\d+$)|$", digits, maxsplit=1)
    if not mark:
        yield Decimal(digits)
        return
    is_grouped = bool(_GROUPED.fullmatch(digits))
    if is_grouped and (mark != decimal_mark or mark in whole):
        yield Decimal(re.sub("[.,]", "", digits))
    is_whole = whole.isdecimal() or not whole or (_GROUPED.fullmatch(whole) and mark not in whole)
    if is_whole and not (is_grouped and decimal_mark not in (None, mark)):
        yield Decimal(f"{re.sub('[.,]', '', whole)}.{fraction}")
