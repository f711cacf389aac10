"""The work of `pagemill compare`. The profiles run in turn, so that neither slows the other."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pagemill.address import find_address
from pagemill.client import Client
from pagemill.downloads import replacing
from pagemill.errors import ApiError, Error
from pagemill.options import JobOptions
from pagemill_cli.bulk.folder import with_distinct_names
from pagemill_cli.bulk.inputs import find_inputs
from pagemill_cli.commands.job_views import print_json
from pagemill_cli.commands.output import count, print_rows, say
from pagemill_cli.commands.session import session
from pagemill_cli.compare.differences import Difference, differences
from pagemill_cli.compare.report_page import report_page
from pagemill_cli.compare.trial import Trial, run_trial


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    models: Sequence[str]
    servers: Sequence[str | None]
    backend: str | None
    options: JobOptions
    report: Path
    top: int
    keeps_jobs: bool
    as_json: bool
    quiet: bool

    def run(self, arguments: Sequence[str]) -> bool:
        """False if no page could be compared."""
        if not (inputs := with_distinct_names(find_inputs(arguments), {})):
            raise Error("not_found", f"There are no files in {', '.join(arguments)}.")
        self._check_models()
        trials: list[Trial] = []
        for model, server in zip(self.models, self.servers, strict=True):
            # A service that is started for the call keeps its data, so the last one has all jobs.
            with session(model, self.backend, server) as service:
                trials.append(run_trial(service, model, inputs, self.options, quiet=self.quiet))
                if len(trials) == len(self.models):
                    self._conclude(service.client, trials)
        return any(trials[1].pages.get(label) for label in trials[0].pages)

    def _check_models(self) -> None:
        """Before the first has spent an hour."""
        from pagemill_core.settings import NodeSettings, load_settings
        from pagemill_worker.profiles.catalogue import load_catalogue

        if find_address():
            with Client() as client:
                known = [model.name for model in client.models() if model.reads_pages]
        else:
            catalogue = load_catalogue(load_settings(NodeSettings).profiles_file)
            known = [profile.name for profile in catalogue.values() if profile.reads_pages]
        if unknown := [model for model in self.models if model not in known]:
            raise Error(
                "invalid_option", f"--model: {unknown[0]!r} is not among {', '.join(known)}."
            )

    def _conclude(self, client: Client, trials: Sequence[Trial]) -> None:
        def image_of(difference: Difference) -> bytes | None:
            job, number = trials[0].jobs[difference.document], difference.readings[0].number
            with suppress(ApiError):
                return client.page_image(job, number)
            return None

        found = differences(trials[0], trials[1])
        compared = min(trial.figures()["pages"] for trial in trials)
        summary = f"The words differ on {len(found):,} of {count(compared, 'page')}."
        self._print(trials, summary, found)
        try:
            with replacing(self.report) as file:
                for piece in report_page(trials, summary, found[: self.top], image_of):
                    file.write(piece.encode(errors="replace"))
        except OSError as error:
            raise Error(
                "unwritable", f"{self.report} cannot be written: {error.strerror}."
            ) from None
        say(f"See the pages side by side in {self.report}")
        for trial in () if self.keeps_jobs else trials:
            for job in trial.jobs.values():
                client.delete(job)

    def _print(self, trials: Sequence[Trial], summary: str, found: Sequence[Difference]) -> None:
        for label, why in (trials[0].unread | trials[1].unread).items():
            say(f"{label}: {why}")
        figures, pages = [x.figures() for x in trials], [x.figures() for x in found[: self.top]]
        if self.as_json:
            print_json({"models": figures, "pages_differing": len(found), "differences": pages})
            return
        rows = [
            {"": name.replace("_", " "), "A": figures[0][name], "B": figures[1][name]}
            for name in figures[0]
        ]
        print_rows(rows, as_json=False, if_none="", decimals=2)
        print(f"\n{summary}")
        if pages:
            print_rows(pages, as_json=False, if_none="", decimals=3)
