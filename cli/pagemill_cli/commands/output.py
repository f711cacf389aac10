"""Data on standard output, as a table or as JSON, and messages on standard error."""

import json
import sys
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def print_rows(
    rows: Sequence[Mapping[str, Any]], *, as_json: bool, if_none: str, decimals: int = 1
) -> None:
    if as_json:
        typer.echo(json.dumps(list(map(dict, rows)), indent=2, default=_cell, ensure_ascii=False))
        return
    if not rows:
        say(if_none)
        return
    lines = [[name.upper().replace("_", " ") for name in rows[0]]]
    lines += [[printable(_cell(value, decimals)) for value in row.values()] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        typer.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def printable(text: str) -> str:
    """A user's text must not be able to steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _cell(value: Any, decimals: int = 1) -> str:
    match value:
        case None | []:
            return "-"
        case datetime():
            return value.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        case float():
            return f"{value:.{decimals}f}"
        case list():
            return ", ".join(map(_cell, value))
    return str(value)
