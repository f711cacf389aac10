"""`pagemill submit`, `jobs`, `status`, `result`, `cancel`, `retry` and `delete`."""

from typing import TYPE_CHECKING, Annotated

import typer

from pagemill.options import JobOptions, RetryOptions
from pagemill_cli.commands.job_flags import with_job_flags
from pagemill_cli.commands.output import AsJson
from pagemill_cli.commands.source_flags import FileIds, JobIds, Paths, sources

if TYPE_CHECKING:
    from pagemill_cli.commands.job_actions import JobActions

Id = Annotated[str, typer.Argument(metavar="ID", help="A job's or a batch's id.")]
Ids = Annotated[list[str], typer.Argument(metavar="ID...", help="Ids of jobs or batches.")]
Wait = Annotated[
    bool, typer.Option("--wait", help="Wait for the end, and exit with 0 only on success.")
]


@with_job_flags()
def submit(
    paths: Paths = None,
    job_id: JobIds = None,
    file_id: FileIds = None,
    output: Annotated[
        str | None, typer.Option(metavar="s3://PREFIX", help="Also write the results there.")
    ] = None,
    as_json: AsJson = False,
    *,
    options: JobOptions,
) -> None:
    """Submit documents and print their ids. An s3://PREFIX/ that ends in / makes a batch."""
    from pagemill_cli.bulk.inputs import find_inputs

    paths = sources(paths, job_id, file_id)
    prefixes = [path for path in paths if path.startswith("s3://") and path.endswith("/")]
    documents = find_inputs([path for path in paths if path not in prefixes])
    if not (prefixes or documents):
        raise typer.BadParameter("There are no files to submit.")
    options["output"] = output
    with _actions(as_json) as actions:
        actions.submit(prefixes, documents, options)


def jobs(
    status: Annotated[str | None, typer.Option(help="Such as running, or failed.")] = None,
    reference: Annotated[str | None, typer.Option(help="As given on submitting.")] = None,
    batch: Annotated[str | None, typer.Option(metavar="ID", help="Only this batch's.")] = None,
    warned: Annotated[
        bool | None, typer.Option("--warned/--no-warned", help="With a warning, or without.")
    ] = None,
    filename: Annotated[str | None, typer.Option(help="Any part of it, in any case.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="As submitted.")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="A day in UTC, or a time.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help="It is included.")] = None,
    batches: Annotated[bool, typer.Option("--batches", help="List batches instead.")] = False,
    limit: Annotated[int, typer.Option(min=1, help="The most to list.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List jobs, newest first."""
    from pagemill.client import Client
    from pagemill_cli.commands.job_views import print_list

    if batches and {reference, batch, warned, filename, model, since, until} != {None}:
        raise typer.BadParameter("--batches takes no filter but --status.")
    with Client() as client:
        if batches:
            print_list([*client.batches.list(status=status, limit=limit)], as_json=as_json)
        else:
            found = client.jobs(
                status=status,
                reference=reference,
                batch=batch,
                warned=warned,
                filename=filename,
                model=model,
                since=since,
                until=until,
                limit=limit,
            )
            print_list([*found], as_json=as_json)


def status(id: Id, wait: Wait = False, as_json: AsJson = False) -> None:
    """Show how far a job or a batch has come, and what failed."""
    with _actions(as_json) as actions:
        actions.show(id, wait=wait)


def result(
    job: Annotated[str, typer.Argument(metavar="ID")],
    as_json: AsJson = False,
    fields: Annotated[
        bool,
        typer.Option("--fields", help="Print the extracted fields; of a batch, as JSON Lines."),
    ] = False,
) -> None:
    """Wait for a job and print its markdown, or with --json its pages and their blocks."""
    with _actions(as_json) as actions:
        (actions.print_fields if fields else actions.print_result)(job)


def cancel(ids: Ids, as_json: AsJson = False) -> None:
    """Stop jobs or batches. Finished pages stay readable."""
    with _actions(as_json) as actions:
        actions.cancel(ids)


@with_job_flags(RetryOptions.__annotations__)
def retry(ids: Ids, as_json: AsJson = False, *, options: RetryOptions) -> None:
    """Read again the pages that did not succeed, or those named with --pages."""
    with _actions(as_json) as actions:
        actions.retry(ids, options)


def delete(ids: Ids, as_json: AsJson = False) -> None:
    """Remove jobs or batches for good, with their documents and results."""
    with _actions(as_json) as actions:
        actions.delete(ids)


def _actions(as_json: bool) -> "JobActions":
    from pagemill_cli.commands.job_actions import JobActions

    return JobActions(as_json)
