"""How a command is told its documents."""

import re
from typing import Annotated

import typer

from pagemill.as_typed import keyword, trimmed
from pagemill.uploads import is_url, reference_to

Paths = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="PATH...",
        help="Files, folders, URLs, ids of earlier jobs, or - for standard input.",
        show_default=False,
    ),
]
JobIds = Annotated[
    list[str] | None,
    typer.Option(metavar="ID", help="An earlier job, whose document is read again."),
]
FileIds = Annotated[list[str] | None, typer.Option(metavar="ID", help="A stored file.")]


def sources(paths: Paths, job_ids: JobIds, file_ids: FileIds) -> list[str]:
    # A file's name may really end in a space.
    found = [re.sub("^S3:", "s3:", trimmed(x)) if is_url(x) else x for x in paths or ()]
    for kind, ids in (("job", job_ids), ("file", file_ids)):
        for id in map(keyword, ids or ()):
            if f"{kind}_id" not in reference_to(id):
                raise typer.BadParameter(f"{id!r} is not the id of a {kind}.")
            found.append(id)
    if not found:
        raise typer.BadParameter("Name a file, a folder, a URL or an earlier job.")
    return found
