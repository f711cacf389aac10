"""Jobs, batches and markdown on standard output."""

import json
import sys
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import typer
from pydantic_core import to_jsonable_python

from pagemill.resources import Batch, Job, Work
from pagemill_cli.commands.output import duration, print_rows, printable


def print_json(data: object) -> None:
    # In ASCII, so that no control character of a file's name reaches the terminal.
    typer.echo(json.dumps(to_jsonable_python(data), indent=2))


def print_markdown(markdown: str) -> None:
    """Byte for byte, except at a terminal, which a document must not be able to steer."""
    if sys.stdout.isatty():
        markdown = "\n".join(printable(line.expandtabs()) for line in markdown.split("\n"))
    sys.stdout.buffer.write(markdown.encode())
    sys.stdout.buffer.flush()


def print_list(listed: Sequence[Work], *, as_json: bool) -> None:
    if as_json:
        print_json(listed)
    else:
        print_rows([_row(work) for work in listed], as_json=False, if_none="There are none.")


def print_details(work: Work, sections: Mapping[str, Sequence[str]]) -> None:
    fields = {
        "Id": work.id,
        "Status": work.status,
        "Reference": work.reference,
        "Model": work.model,
    }
    if isinstance(work, Job):
        fields["File"] = work.filename
        fields["Time left"] = duration(work.eta_seconds) if work.eta_seconds else None
    if isinstance(work, Batch):
        fields["Progress"] = f"{work.progress:.0%}"
        fields["Jobs"] = _counted(dict(work.job_counts))
        fields["Error"] = f"{work.error.code}: {work.error.detail}" if work.error else None
    fields["Pages"] = _counted(dict(work.page_counts))
    if isinstance(work, Job):
        fields["Selection"] = _selection(work)
        fields["Retry"] = work.retry_error.detail if work.retry_error else None
    fields["Waiting"] = work.waiting_for.detail if work.waiting_for else None
    listed = ((heading, line) for heading, lines in sections.items() for line in lines)
    for name, value in [*fields.items(), *listed]:
        if value:
            typer.echo(f"{name:<11}{printable(value)}")


def _counted(counts: dict[str, int | None]) -> str:
    return ", ".join(f"{number:,} {name}" for name, number in counts.items() if number)


def _selection(work: Work) -> str | None:
    selection = work.page_selection if isinstance(work, Job) else None
    return selection and f"only --pages {selection}"


def _row(work: Work) -> dict[str, Any]:
    counts, why = work.page_counts, work.error or work.waiting_for
    pages = f"{counts.succeeded}/{counts.total}" if counts.total else None
    if pages and counts.warned:
        pages += f" ({counts.warned} warned)"
    if isinstance(work, Job) and work.extraction and work.extraction.warned:
        pages = f"{pages} (fields warned)"
    if pages and (selection := _selection(work)):
        pages += f" ({textwrap.shorten(selection, 30, placeholder=' …')})"
    return {
        "id": work.id,
        "status": f"{work.status} ({why.code})" if why else work.status,
        "pages": pages,
        "created": work.created_at,
        "name": getattr(work, "filename", None) or getattr(work, "prefix", None),
    }
