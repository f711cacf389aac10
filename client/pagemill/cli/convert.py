"""`pagemill convert`."""

from pathlib import Path
from typing import Annotated

import typer

from pagemill.cli.job_flags import with_job_flags
from pagemill.cli.service_flags import Backend, Quiet, Server
from pagemill.options import JobOptions

Paths = Annotated[
    list[str],
    typer.Argument(metavar="PATH...", help="Files, folders, URLs, or - for standard input."),
]


@with_job_flags()
def convert(
    paths: Paths,
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            help="Write a/b.pdf to DIR/a/b.pdf.md.",
            show_default="standard output",
        ),
    ] = None,
    quiet: Quiet = False,
    backend: Backend = None,
    server: Server = None,
    *,
    options: JobOptions,
) -> None:
    """Convert documents to markdown. Run it again to resume, or to retry what failed."""
    from pagemill.cli.conversion import Conversion

    if output and output.startswith("s3://"):
        raise typer.BadParameter("-o takes a folder. For S3, use `pagemill submit --output`.")
    if options.get("figures") and not output:
        raise typer.BadParameter("--figures needs -o DIR, to have a place for the images.")
    conversion = Conversion(paths, Path(output) if output else None, options, quiet=quiet)
    conversion.run(backend, server)
    raise typer.Exit(0 if conversion.is_complete else 1)
