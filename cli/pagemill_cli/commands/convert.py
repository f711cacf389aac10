"""`pagemill convert`."""

from pathlib import Path
from typing import Annotated

import typer

from pagemill.as_typed import keyword
from pagemill.options import JobOptions
from pagemill_cli.commands.job_flags import FLAGS, with_job_flags
from pagemill_cli.commands.service_flags import Backend, Quiet, Server
from pagemill_cli.commands.source_flags import FileIds, JobIds, Paths, sources


@with_job_flags(name for name in FLAGS if name != "exports")
def convert(
    paths: Paths = None,
    job_id: JobIds = None,
    file_id: FileIds = None,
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
    format: Annotated[
        str | None,
        typer.Option(
            metavar="F[,F...]",
            help="Any of md, txt, json, chunks, pdf, hocr, alto and fields.",
            show_default="md; with --schema, fields",
        ),
    ] = None,
    max_chars: Annotated[
        int | None, typer.Option(min=100, max=1_000_000, help="Of a chunk.", show_default="2000")
    ] = None,
    quiet: Quiet = False,
    backend: Backend = None,
    server: Server = None,
    *,
    options: JobOptions,
) -> None:
    """Convert documents to markdown or more. Run it again to resume, or to retry what failed."""
    from pagemill_cli.bulk.formats import Formats, parse_formats
    from pagemill_cli.commands.conversion import Conversion

    arguments, has_schema = sources(paths, job_id, file_id), "schema" in options
    if format is None:
        format = "fields" if has_schema and not output else "md"
    try:
        formats = Formats(parse_formats(format + ",fields" * has_schema), max_chars)
    except ValueError as unknown:
        raise typer.BadParameter(str(unknown), param_hint="--format") from None
    if "fields" in formats.names and not has_schema:
        raise typer.BadParameter("--format fields needs --schema.")
    if max_chars and "chunks" not in formats.names:
        raise typer.BadParameter("--max-chars needs --format chunks.")
    if not output and (len(formats.names) > 1 or formats.names[0] in ("pdf", "source")):
        raise typer.BadParameter(f"--format {','.join(formats.names)} needs -o DIR.")
    if options.get("figures") and "md" not in formats.names:
        raise typer.BadParameter("--figures needs --format md, which links to them.")
    if formats.exports:
        options["exports"] = formats.exports
    if output and keyword(output).startswith("s3://"):
        raise typer.BadParameter("-o takes a folder. For S3, use `pagemill submit --output`.")
    if options.get("figures") and not output:
        raise typer.BadParameter("--figures needs -o DIR, to have a place for the images.")
    conversion = Conversion(
        arguments, Path(output) if output else None, options, formats, quiet=quiet
    )
    conversion.run(backend, server)
    raise typer.Exit(0 if conversion.is_complete else 1)
