"""A workbook's dates as its cells show them. anydoc would spell them all as ISO 8601 does."""

import calendar
import re
from datetime import datetime, timedelta

from pagemill_worker.decoding.native.packages import Xml

# Formats 14 and 22 follow the reader's own country, and so stay as anydoc has them.
_BUILT_IN = {
    "15": "d-mmm-yy",
    "16": "d-mmm",
    "17": "mmm-yy",
    "18": "h:mm AM/PM",
    "19": "h:mm:ss AM/PM",
    "20": "h:mm",
    "21": "h:mm:ss",
    "45": "mm:ss",
}
_TOKEN = re.compile(r'(?i)"[^"]*"|\\.|[_*].|\[[^\]]*\]|am/pm|y+|m+|d+|h+|s+|\.0+|.')
_FIELD = re.compile(r"(?i)y+|m+|d+|h+|s+")
_ENGLISH = re.compile(r"(?i)\[\$-(?:en\b.*|[0-9a-f]*09)\]")
_FIRST_TRUE_DAY = 61
"""Excel has a 29 February 1900."""


def date_formats(styles: Xml) -> dict[str, list[str]]:
    """The tokens of each style that shows a date or a time, by the style's index."""
    codes = _BUILT_IN | {
        each.get("numFmtId", ""): each.get("formatCode", "")
        for each in styles.findall("{*}numFmts/{*}numFmt")
    }
    shown = (codes.get(each.get("numFmtId", ""), "") for each in styles.findall("{*}cellXfs/{*}xf"))
    return {str(n): tokens for n, code in enumerate(shown) if (tokens := _tokens(code))}


def as_shown(days: float, tokens: list[str], *, counts_from_1904: bool) -> str | None:
    """None where the day is in doubt."""
    fields = [token.lower() for token in tokens if _FIELD.fullmatch(token)]
    has_day = (
        any(field[0] in "yd" or field.startswith("mmm") for field in fields) or len(fields) < 2
    )
    if not (0 if counts_from_1904 or not has_day else _FIRST_TRUE_DAY) <= days < 2_900_000:
        return None
    start = datetime(1904, 1, 1) if counts_from_1904 else datetime(1899, 12, 30)
    time = start + timedelta(seconds=round(days * 86_400))
    hour = (time.hour % 12 or 12) if "am/pm" in map(str.lower, tokens) else time.hour
    pieces, seen = [], 0
    for token in tokens:
        if not _FIELD.fullmatch(token):
            pieces.append(_literal(token, time))
            continue
        before, after = fields[seen - 1][0] if seen else "", "".join(fields[seen + 1 :])[:1]
        is_minute = before == "h" or after == "s"
        pieces.append(_field(fields[seen], time, hour, is_minute=is_minute))
        seen += 1
    return "".join(pieces).strip()


def _tokens(code: str) -> list[str]:
    """Empty unless it is a date that can be spelled here: no duration, and no foreign name."""
    tokens = _TOKEN.findall(code.removesuffix(";@"))
    fields = [token for token in tokens if _FIELD.fullmatch(token)]
    has_names = any(len(field) > 2 and field[0] in "mdMD" for field in fields)
    for token in tokens:
        if token.startswith("[$-") and "f800" not in token.lower():
            is_known = not has_names or bool(_ENGLISH.fullmatch(token))
        else:
            is_known = not re.fullmatch(r"(?i)\[.*|\.0+|[;0#?@ebg]", token)
        if not is_known:
            return []
    return tokens if fields else []


def _field(field: str, time: datetime, hour: int, *, is_minute: bool) -> str:
    match field[0], len(field):
        case "y", length:
            return f"{time.year}" if length > 2 else f"{time.year % 100:02}"
        case "m", length if length > 2:
            return calendar.month_name[time.month][: {3: 3, 5: 1}.get(length)]
        case "d", length if length > 2:
            return calendar.day_name[time.weekday()][: 3 if length == 3 else None]
    numbers = {"d": time.day, "m": time.minute if is_minute else time.month, "h": hour}
    return str(numbers.get(field[0], time.second)).zfill(min(len(field), 2))


def _literal(token: str, time: datetime) -> str:
    if token.lower() == "am/pm":
        return "AM" if time.hour < 12 else "PM"
    shown = {'"': token[1:-1], "\\": token[1:], "_": " ", "*": "", "[": ""}
    return shown.get(token[0], token)
