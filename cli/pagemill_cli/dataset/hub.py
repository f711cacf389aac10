"""Pushing a saved result to the Hub, its files and its card in one commit."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import RepositoryNotFoundError

from pagemill.errors import Error
from pagemill_cli.dataset.card import Part, updated_card
from pagemill_cli.dataset.saving import CARD


def names_a_repository(place: str) -> bool:
    """OWNER/NAME, unless there is a folder OWNER here."""
    match = re.fullmatch(r"(\w[\w.-]*)/\w[\w.-]*", place, re.ASCII)
    return match is not None and not Path(match[1]).exists()


@dataclass(frozen=True, slots=True)
class Push:
    repository: str
    private: bool | None
    """None makes a new repository private, and takes one that exists as it is."""
    create_pr: bool

    def __post_init__(self) -> None:
        if not get_token():
            raise Error(
                "setup",
                f"Pushing to {self.repository} needs a token: set HF_TOKEN, or run "
                f"`hf auth login`. For a folder of that name, write ./{self.repository}.",
            )

    def finds_it_public(self) -> bool:
        """Refuses a repository that is not as the flags say before the work, where it can."""
        try:
            info = HfApi().dataset_info(self.repository)
        except Exception:  # It is new, or the Hub is out of reach for now. The push looks again.
            return False
        self._check_visibility(info.private)
        return not info.private

    def _check_visibility(self, is_private: bool | None) -> None:
        if self.private is not None and self.private != bool(is_private):
            given, found = ("private", "public") if self.private else ("public", "private")
            raise Error(
                "invalid_option",
                f"--{given} was given, but {self.repository} exists and is {found}. "
                "Change that in its settings on the Hub, or choose another OUT.",
            )

    def send(self, folder: Path, part: Part, facts: dict[str, Any]) -> str:
        """Returns the address of the commit or the pull request."""
        try:
            return self._commit(folder, part, facts)
        except Exception as error:  # Of the Hub's library, its HTTP client, or its uploader.
            raise Error(
                "push_failed",
                f"The push to {self.repository} failed: {' '.join(str(error).split())} "
                f"- The dataset is saved in {folder}. Run the same command again to push it; "
                "no finished row is read twice.",
            ) from error

    def _commit(self, folder: Path, part: Part, facts: dict[str, Any]) -> str:
        api, name = HfApi(), self.repository
        try:
            info = api.dataset_info(name)
        except RepositoryNotFoundError:
            api.create_repo(name, repo_type="dataset", private=self.private is not False)
            info = api.dataset_info(name)
        self._check_visibility(info.private)
        present = {file.rfilename for file in info.siblings or ()}
        card = ""
        if CARD in present:
            copy = api.hf_hub_download(name, CARD, repo_type="dataset", revision=info.sha)
            card = Path(copy).read_text("utf-8")
        shards = {f"{part.folder}/{path.name}": path for path in part.shards_in(folder)}
        stale = [file for file in present - shards.keys() if fnmatchcase(file, part.pattern)]
        card = updated_card(card, part, facts, folder, present)
        commit = api.create_commit(
            name,
            [
                *(CommitOperationAdd(place, path) for place, path in shards.items()),
                *map(CommitOperationDelete, stale),
                CommitOperationAdd(CARD, card.encode()),
            ],
            commit_message=f"Add {facts['column_name']}, read by {facts['model']}",
            repo_type="dataset",
            create_pr=self.create_pr,
            # Or the card of a run that pushed meanwhile would be overwritten.
            parent_commit=info.sha,
        )
        return str(commit.pr_url or commit.commit_url)
