"""Data on standard output: a table for people, or JSON for programs."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def print_rows(rows: Sequence[Mapping[str, Any]], *, as_json: bool, if_none: str) -> None:
    if as_json:
        typer.echo(json.dumps(list(map(dict, rows)), indent=2, default=_cell, ensure_ascii=False))
        return
    if not rows:
        typer.echo(if_none, err=True)
        return
    lines = [[name.upper().replace("_", " ") for name in rows[0]]]
    lines += [[printable(_cell(value)) for value in row.values()] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        typer.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def printable(text: str) -> str:
    """A user's text must not be able to steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _cell(value: Any) -> str:
    match value:
        case None | []:
            return "-"
        case datetime():
            return value.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        case float():
            return f"{value:.1f}"
        case list():
            return ", ".join(map(_cell, value))
    return str(value)
