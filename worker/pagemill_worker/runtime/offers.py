"""Telling the API, through the ledger, which models there are."""

from collections.abc import Iterable

from pagemill_core.database import Database
from pagemill_core.ledger.fleet import ModelOffer, offer_models
from pagemill_worker.profiles.profile import Profile


def offer_profiles(database: Database, profiles: Iterable[Profile]) -> None:
    offers = (
        ModelOffer(p.name, p.description, p.weights, p.licence, p.takes_prompt, p.context_size)
        for p in profiles
    )
    offer_models(database, offers)
