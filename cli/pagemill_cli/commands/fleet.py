"""`pagemill workers`, `pagemill backlog` and `pagemill drain`."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from pagemill.as_typed import keyword
from pagemill_cli.commands.operator_database import operator_database
from pagemill_cli.commands.output import AsJson, print_rows, printable, say

if TYPE_CHECKING:
    from pagemill_core.postgres.database import Database, Row

_POLL_SECONDS = 0.25

Model = Annotated[
    str | None, typer.Option(help="Only the workers of this model.", parser=keyword, metavar="NAME")
]


def workers(model: Model = None, as_json: AsJson = False) -> None:
    """Show who serves what: state, requests in flight, pages a second, and why quarantined."""
    from pagemill_core.ledger.fleet.registry import list_workers

    with operator_database() as database:
        rows = [row._asdict() for row in list_workers(database) if model in (None, row.model)]
    print_rows(rows, as_json=as_json, if_none="There are no workers.")


def backlog(as_json: AsJson = False) -> None:
    """Show the pages that wait for each model, and about how long they will take."""
    from pagemill_core.ledger.fleet.forecast import read_forecast
    from pagemill_core.ledger.fleet.registry import model_loads

    with operator_database() as database:
        loads, forecast = model_loads(database), read_forecast(database)
    shown = ("waiting_pages", "running_pages", "workers", "slots")
    rows = [
        {"model": load.name}
        | {name: getattr(load, name) for name in shown}
        | {"backlog_seconds": forecast.backlog_seconds(load.name)}
        for load in loads
        if load.workers or load.waiting_pages or load.running_pages
    ]
    print_rows(rows, as_json=as_json, if_none="Nothing waits, and there are no workers.")


def drain(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[WORKER]...", help="Ids, or names of hosts.", show_default=False),
    ] = None,
    model: Model = None,
    everyone: Annotated[bool, typer.Option("--all", help="Every worker.")] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Return once they have gone.")] = False,
    timeout: Annotated[
        float, typer.Option(min=0, help="Seconds after which --wait gives up, with status 1.")
    ] = 300,
) -> None:
    """Have workers finish the pages that they have begun, and exit."""
    if everyone == bool(names or model):
        raise typer.BadParameter("Give either workers, --model or both; or --all alone.")
    from pagemill_core.ledger.fleet.registry import list_workers, request_drain

    with operator_database() as database:
        chosen = _choose(list_workers(database), names or (), model)
        # A lost worker gets the order too, in case it comes back, but is not waited for.
        request_drain(database, [worker.id for worker in chosen])
        for worker in chosen:
            action = "Lost already:" if worker.state == "lost" else "Draining"
            say(f"{action} {worker.id} on {worker.name}")
        if not chosen:
            say("There are no workers to drain.")
        if wait:
            _wait_until_gone(database, {w.id for w in chosen if w.state != "lost"}, timeout)


def _choose(fleet: Sequence["Row"], names: Sequence[str], model: str | None) -> list["Row"]:
    from pagemill_core.errors import NotFound
    from pagemill_core.ledger.fleet.registry import full_name

    def names_of(worker: "Row") -> set[str]:
        return {worker.id, worker.name, full_name(worker.id, worker.name)}

    serving = [worker for worker in fleet if model in (None, worker.model)]
    known = {name for worker in serving for name in names_of(worker)}
    unknown = [name for name in names if name not in known]
    if unknown or (model and not serving):
        wanted = [*unknown[:1], *([f"of the model {model}"] if model else [])]
        raise NotFound(
            printable(f"There is no worker {' '.join(wanted)}. `pagemill workers` lists them.")
        )
    return [worker for worker in serving if not names or names_of(worker) & {*names}]


def _wait_until_gone(database: "Database", ids: set[str], timeout: float) -> None:
    from pagemill_core.ledger.fleet.registry import list_workers

    deadline = time.monotonic() + timeout
    while left := [worker for worker in list_workers(database) if worker.id in ids]:
        if time.monotonic() >= deadline:
            states = ", ".join(f"{worker.id} ({worker.state})" for worker in left)
            say(f"Still there after {timeout:g} s: {states}")
            raise typer.Exit(1)
        time.sleep(_POLL_SECONDS)
