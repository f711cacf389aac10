"""A number as it is written: its sign and its decimal mark."""

import re
from typing import NamedTuple

from pagemill_worker.checks.symbols import Symbols, Token, plain

_CURRENCY = r"(?:[$€£¥₹] ?)?"
_MINUS_BEFORE = re.compile(rf"(?:^|[\s(\[=:$€£¥₹])(-{_CURRENCY})$")
_MINUS_AFTER = re.compile(r"-(?:\s|$)")
_OPENING, _CLOSING = re.compile(rf"\({_CURRENCY}$"), re.compile(r"%?\)")
_DASH_BEFORE, _DASH_AFTER = re.compile(r"[-~(][^\w]{0,4}$"), re.compile(r"[^\w]{0,2}[-)]")
_AMOUNT = re.compile(r"\d{1,3}(?:[.,]\d{3})+(?:[.,]\d{1,2})?|\d+[.,]\d\d")
_DECIMALS = re.compile(r"[.,](\d{1,2}|\d{4,})$")


class Written(NamedTuple):
    """A number with what stands around it."""

    before: str
    number: str
    after: str

    @classmethod
    def of(cls, side: Symbols, token: Token) -> "Written":
        text = side.texts[token.text]
        before, after = text[max(token.start - 8, 0) : token.start], text[token.end : token.end + 4]
        return cls(plain(before), token.number or "", plain(after))

    @property
    def minus(self) -> str:
        """What stands before the digits of a negative number."""
        found = _MINUS_BEFORE.search(self.before)
        return found[1] if found else ""

    @property
    def is_amount(self) -> bool:
        return bool(_AMOUNT.fullmatch(self.number))

    @property
    def decimals(self) -> str | None:
        """None also for three digits after a mark, which may as well be thousands."""
        found = _DECIMALS.search(self.number)
        return found[1] if found else None

    @property
    def signed(self) -> str:
        """Accounts also put the minus after an amount, or put the amount in brackets."""
        if self.is_amount and _MINUS_AFTER.match(self.after) and not self.minus:
            return f"{self.number}-"
        if self.is_amount and _OPENING.search(self.before) and _CLOSING.match(self.after):
            return f"({self.number})"
        return self.minus + self.number

    @property
    def may_be_negative(self) -> bool:
        return bool(_DASH_BEFORE.search(self.before) or _DASH_AFTER.match(self.after))
