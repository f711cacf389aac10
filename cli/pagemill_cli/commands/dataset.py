"""`pagemill dataset`."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from pagemill.errors import Error
from pagemill.options import JobOptions
from pagemill_cli.commands.job_flags import FLAGS, with_job_flags
from pagemill_cli.commands.output import count, say
from pagemill_cli.commands.service_flags import Backend, Quiet, Server

_PUSHING = "Pushing to the Hub"
_NO_COLUMN_HOLDS = ("figures", "exports", "webhook_url", "schema", "extraction_model")


@with_job_flags(name for name in FLAGS if name not in _NO_COLUMN_HOLDS)
def dataset(
    source: Annotated[
        str, typer.Argument(metavar="IN", help="A dataset on the Hub, or a local folder or file.")
    ],
    target: Annotated[
        str, typer.Argument(metavar="OUT", help="A folder, or OWNER/NAME to push to the Hub.")
    ],
    image_column: Annotated[str, typer.Option(help="Holds the images.")] = "image",
    output_column: Annotated[str, typer.Option(help="Gets the markdown.")] = "markdown",
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the output column if it exists.")
    ] = False,
    split: Annotated[str, typer.Option(help="The split to read and to write.")] = "train",
    input_config: Annotated[str | None, typer.Option(help="The configuration to read.")] = None,
    config: Annotated[str, typer.Option(help="The configuration to write.")] = "default",
    max_samples: Annotated[int | None, typer.Option(min=1, help="Keep this many rows.")] = None,
    shuffle: Annotated[bool, typer.Option("--shuffle", help="Shuffle the rows first.")] = False,
    seed: Annotated[int, typer.Option(min=0, help="For --shuffle.")] = 42,
    private: Annotated[
        bool | None,
        typer.Option(
            "--private/--public",
            help="A new repository is private, unless --public. One that exists must be as named.",
            show_default=False,
            rich_help_panel=_PUSHING,
        ),
    ] = None,
    create_pr: Annotated[
        bool, typer.Option("--create-pr", help="Open a pull request.", rich_help_panel=_PUSHING)
    ] = False,
    save_to: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Where it is saved before the push.",
            show_default="./OWNER--NAME",
            rich_help_panel=_PUSHING,
        ),
    ] = None,
    quiet: Quiet = False,
    backend: Backend = None,
    server: Server = None,
    *,
    options: JobOptions,
) -> None:
    """Add a markdown column to a Hugging Face dataset of images."""
    if find_spec("datasets") is None:
        raise Error("setup", "This command needs an extra. In the clone: pip install '.[dataset]'")
    from pagemill_cli.commands.dataset_run import read_rows, report_rows
    from pagemill_cli.dataset import hub, saving
    from pagemill_cli.dataset.card import Part
    from pagemill_cli.dataset.columns import Columns
    from pagemill_cli.dataset.loading import hide_progress_bars, load
    from pagemill_cli.dataset.source import ImageColumn, refuse_files_of_this_machine
    from pagemill_cli.dataset.splits import split_name

    push = hub.Push(target, private, create_pr) if hub.names_a_repository(target) else None
    if not push and (private is not None or create_pr or save_to):
        raise typer.BadParameter(f"{target} is a folder, so the flags for pushing do not apply.")
    folder = save_to or Path(target.replace("/", "--") if push else target)
    part, origin = Part(config, split_name(split)), Path(source)
    replaced = part.shards_in(folder.resolve())

    if quiet or not sys.stderr.isatty():
        hide_progress_bars()
    rows = load(source, input_config, split, image_column, say)
    place = origin.resolve()
    if place in (Path(target).resolve(), folder.resolve()):
        replaces_its_input = config == (input_config or rows.config_name or "default")
    else:
        replaces_its_input = any(place in (shard, shard.parent) for shard in replaced)
    is_sample = max_samples or split != part.split or (origin.is_file() and len(replaced) > 1)
    if replaces_its_input and is_sample:
        raise typer.BadParameter("The sample would replace the whole of IN. Choose another OUT.")
    if shuffle:
        rows = rows.shuffle(seed=seed, keep_in_memory=True)
    if max_samples and max_samples < len(rows):
        rows = rows.select(range(max_samples), keep_in_memory=True)
    if not len(rows):
        raise Error("not_found", f"The split {split} has no rows.")
    anchor = origin if origin.is_dir() else origin.parent if origin.is_file() else None
    if not anchor:
        refuse_files_of_this_machine(rows)
    images = ImageColumn(rows, image_column, anchor)
    columns = Columns(rows, output_column, image_column=image_column, overwrite=overwrite)
    if push and push.finds_it_public() and private is None:
        say(f"{target} exists and is public, so anyone will be able to read what is pushed.")
    saving.prepare(folder, part)

    info = read_rows(images, columns, options, backend, server, quiet=quiet)
    info["image_column"] = image_column
    warned = report_rows(columns.warnings, "warned")
    failed = report_rows(columns.errors, "failed")
    if failed == len(rows) and replaced:
        say(f"Every row failed, so {folder} is left as it was.")
        raise typer.Exit(1)
    facts = info | {
        # Of a local dataset only the name: the card may be published.
        "source": place.name if anchor else source,
        "source_split": split,
        "shuffle_seed": seed if shuffle else None,
        "rows": len(rows),
        "failed_rows": failed,
        "warned_rows": warned,
    }
    saving.save(folder, part, columns.tables(info), facts)
    if not quiet:
        also = f" and {warned:,} came with a warning" if warned else ""
        say(f"Saved {count(len(rows), 'row')} in {folder}, of which {failed:,} failed{also}.")
    if push and failed == len(rows):
        say("Nothing was pushed, because every row failed.")
    elif push:
        typer.echo(push.send(folder, part, facts))
    raise typer.Exit(1 if failed else 0)
