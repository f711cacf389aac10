"""Reading a dataset's rows, and saying which of them failed or are warned."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from pagemill.errors import Error
from pagemill.options import JobOptions
from pagemill.resources import Job
from pagemill_cli.bulk.faults import faults_of
from pagemill_cli.bulk.resuming import shaping_the_text
from pagemill_cli.bulk.run import Run
from pagemill_cli.bulk.tally import Tally
from pagemill_cli.bulk.warnings import warning_lines, weakest_check
from pagemill_cli.commands.output import count, say
from pagemill_cli.commands.progress import Progress
from pagemill_cli.commands.session import session
from pagemill_cli.dataset.columns import Columns
from pagemill_cli.dataset.source import ImageColumn, Row


def read_rows(
    images: ImageColumn,
    columns: Columns,
    options: JobOptions,
    backend: str | None,
    server: str | None,
    *,
    quiet: bool,
) -> dict[str, Any]:
    """Fills the columns, and returns the run's entry for `inference_info`."""

    def collect(row: Row, job: Job) -> None:
        if faults := faults_of(service.client, job):
            columns.errors[row.index] = "; ".join(faults)
        else:
            pages = service.client.pages(job)
            columns.texts[row.index] = "\n\n".join(page.markdown for page in pages if page.markdown)
            columns.warnings[row.index] = "; ".join(warning_lines(pages)) or None
            columns.checks[row.index] = weakest_check(pages)

    def deliver(row: Row, error: Error | None) -> None:
        if error:
            columns.errors[row.index] = str(error)

    with session(options.get("model"), backend, server) as service:
        tally = Tally(len(columns.texts))
        run = Run(service.client, images.rows(), options, tally, collect, deliver)
        service.complete(run, Progress(tally, "row", quiet=quiet))
    return {
        "column_name": columns.name,
        "model": run.model.name if run.model else None,
        "model_id": run.model.weights if run.model else None,
        "settings": {k: v for k, v in shaping_the_text(options).items() if k != "model"},
        "tool": f"pagemill {version('pagemill')}",
        "timestamp": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
    }


def report_rows(reasons: Sequence[str | None], fate: str) -> int:
    """One line for each of the commonest reasons. Returns the number of rows that have one."""
    rows_by_reason = defaultdict(list)
    for index, reason in enumerate(reasons):
        if reason:
            rows_by_reason[reason].append(index)
    for reason, rows in sorted(rows_by_reason.items(), key=lambda pair: -len(pair[1]))[:10]:
        say(f"{count(len(rows), 'row')} {fate}, first row {rows[0]}: {reason}")
    return sum(map(len, rows_by_reason.values()))
