"""Sizes, times and lists, read as people type them."""

import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from pagemill_core.as_typed import keyword, trimmed

_QUANTITY = re.compile(r"(\d+(?:\.\d*)?|\.\d+)\s*([a-z]+)")

_BYTES = {"b": 1, "byte": 1, "bytes": 1} | {
    letter + ending: base**power
    for power, letter in enumerate("kmgt", start=1)
    for ending, base in {"": 1000, "b": 1000, "i": 1024, "ib": 1024}.items()
}
_SECONDS = {
    name: Decimal(seconds)
    for names, seconds in {
        "ms": "0.001",
        "s sec secs second seconds": "1",
        "m min mins minute minutes": "60",
        "h hr hrs hour hours": "3600",
        "d day days": "86400",
        "w week weeks": "604800",
    }.items()
    for name in names.split()
}


def _with_unit(
    units: Mapping[str, Decimal | int], convert: Callable[[Decimal], float], example: str
) -> BeforeValidator:
    def read(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if (match := _QUANTITY.fullmatch(keyword(value))) and match[2] in units:
            return convert(Decimal(match[1]) * units[match[2]])
        try:
            float(value)
        except ValueError:
            raise ValueError(f"must be a number, or one with a unit such as {example}") from None
        return value

    return BeforeValidator(read)


def separated_by(separator: str) -> BeforeValidator:
    def split(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return [entry for entry in map(trimmed, value.split(separator)) if entry]

    return BeforeValidator(split)


def alias(**meanings: object) -> BeforeValidator:
    """Other words for some of a setting's values."""
    return BeforeValidator(
        lambda value: meanings.get(keyword(value), value) if isinstance(value, str) else value
    )


def _origin(typed: str) -> str:
    """As browsers send it: in lower case, with no slash and no default port."""
    match = re.fullmatch(r"(https?)://([^/?#@*\s]+)/?|\*", keyword(typed))
    if not match:
        raise ValueError("must be * or origins such as https://app.example.com, with no path")
    scheme, host = match.groups()
    usual_port = ":443" if scheme == "https" else ":80"
    return f"{scheme}://{host.removesuffix(usual_port)}" if scheme else "*"


Origin = Annotated[str, AfterValidator(_origin)]
Bytes = Annotated[int, _with_unit(_BYTES, int, "2GB or 512MiB")]
Seconds = Annotated[float, _with_unit(_SECONDS, float, "90s, 5m or 2h")]
Days = Annotated[float, _with_unit(_SECONDS, lambda s: float(s / _SECONDS["d"]), "30d or 12h")]
UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
