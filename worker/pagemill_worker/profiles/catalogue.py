"""Every profile by name: the built-in ones, then the operator's."""

import importlib
import pkgutil
from collections.abc import Iterator
from pathlib import Path

from pagemill_core.errors import SetupError
from pagemill_worker import profiles
from pagemill_worker.profiles.overrides import apply_overrides
from pagemill_worker.profiles.profile import Profile


class Catalogue(dict[str, Profile]):
    def require(self, name: str) -> Profile:
        if profile := self.get(name.strip().lower()):
            return profile
        raise SetupError(f"There is no model {name!r}. Choose one of: {', '.join(self)}.")


def load_catalogue(overrides: Path | None = None) -> Catalogue:
    found = {profile.name: profile for profile in _built_in()}
    if overrides is not None:
        found = apply_overrides(found, overrides)
    return Catalogue(sorted(found.items()))


def _built_in() -> Iterator[Profile]:
    """Each module of this package may offer a `PROFILE`, or several as `PROFILES`."""
    for entry in pkgutil.iter_modules(profiles.__path__):
        module = importlib.import_module(f"{profiles.__name__}.{entry.name}")
        if hasattr(module, "PROFILE"):
            yield module.PROFILE
        yield from getattr(module, "PROFILES", ())
