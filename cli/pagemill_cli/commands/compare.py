"""`pagemill compare`."""

from pathlib import Path
from typing import Annotated

import typer

from pagemill.as_typed import keyword, trimmed
from pagemill.options import JobOptions
from pagemill_cli.commands.job_flags import with_job_flags
from pagemill_cli.commands.output import AsJson
from pagemill_cli.commands.service_flags import Backend, Quiet
from pagemill_cli.commands.source_flags import FileIds, JobIds, Paths, sources

_FOR_BOTH = (
    *("pages", "password", "prompt", "max_tokens", "temperature", "top_p", "image_size"),
    *("headers_footers", "text_layer", "language", "verify", "priority", "reference"),
)


@with_job_flags(_FOR_BOTH)
def compare(
    model: Annotated[list[str], typer.Option(metavar="NAME", help="A profile. Give it twice.")],
    paths: Paths = None,
    job_id: JobIds = None,
    file_id: FileIds = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", dir_okay=False, help="The page to look at.")
    ] = Path("comparison.html"),
    top: Annotated[int, typer.Option(min=1, help="The most differing pages to show.")] = 20,
    keep: Annotated[bool, typer.Option("--keep", help="Do not delete its own jobs.")] = False,
    as_json: AsJson = False,
    quiet: Quiet = False,
    backend: Backend = None,
    server: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="With no service running: a server for each model."),
    ] = None,
    *,
    options: JobOptions,
) -> None:
    """Read the same documents with two profiles, and show speed, cost and where they differ."""
    from pagemill_cli.compare.comparison import Comparison

    arguments, servers = sources(paths, job_id, file_id), [*map(trimmed, server or ())]
    if len(model) != 2:
        raise typer.BadParameter("Give --model twice, once for each profile.")
    if len(servers) not in (0, 2):
        raise typer.BadParameter("Give --server once for each --model, or not at all.")
    if "-" in arguments:
        raise typer.BadParameter("Standard input cannot be read twice. Save it as a file.")
    comparison = Comparison(
        models=[*map(keyword, model)],
        servers=servers or [None, None],
        backend=backend,
        options=options,
        report=output,
        top=top,
        keeps_jobs=keep,
        as_json=as_json,
        quiet=quiet,
    )
    raise typer.Exit(0 if comparison.run(arguments) else 1)
