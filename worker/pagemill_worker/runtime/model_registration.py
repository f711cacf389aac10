"""Telling the API, through the ledger, which models there are."""

from collections.abc import Iterable

from pagemill_core.ledger.fleet.registry import RegisteredModel, register_models
from pagemill_core.postgres.database import Database
from pagemill_worker.profiles.profile import Profile


def register_profiles(database: Database, profiles: Iterable[Profile]) -> None:
    models = (
        RegisteredModel(
            p.name,
            p.description,
            p.weights,
            p.licence,
            p.takes_prompt,
            p.context_size,
            p.reads_pages,
            p.extracts,
        )
        for p in profiles
    )
    register_models(database, models)
