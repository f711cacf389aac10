"""Applies an operator's TOML file, which changes profiles and derives new ones."""

import codecs
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pagemill_core.errors import SetupError
from pagemill_worker.decoding.interface import ImageRule
from pagemill_worker.profiles.override_fields import TABLES, Fields, ProfileFields
from pagemill_worker.profiles.profile import Gguf, Profile

_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,62}")


class _Mistake(Exception):
    """A field's name, and what is wrong with it."""


def apply_overrides(built_in: Mapping[str, Profile], path: Path) -> dict[str, Profile]:
    waiting = _read_tables(path)
    profiles = dict(built_in)
    while waiting:
        name = next(iter(waiting))
        try:
            # A profile starts from its base as the file leaves it, wherever in the file that is.
            chain = [name]
            while (base := str(waiting[name].get("base", name))) != name and base in waiting:
                if base in chain:
                    raise _Mistake("base", f"makes a circle: {' -> '.join([*chain, base])}")
                chain.append(name := base)
            profiles[name] = _derive(name, _validated(waiting.pop(name)), profiles)
        except _Mistake as mistake:
            field, problem = mistake.args
            raise SetupError(f"{path}: profile {name!r}, field {field!r}: {problem}.") from None
    return profiles


def _read_tables(path: Path) -> dict[str, dict[str, Any]]:
    try:
        data = path.read_bytes()
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        document = tomllib.loads(data.decode("utf-16" if wide else "utf-8-sig"))
    except OSError as error:
        raise SetupError(
            f"{path}: cannot read the profiles file: {error.strerror}. "
            "Check PAGEMILL_PROFILES_FILE."
        ) from None
    except UnicodeError:
        raise SetupError(f"{path}: the profiles file is not UTF-8. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise SetupError(f"{path}: the profiles file is not valid TOML: {error}.") from None

    tables = document.pop("profiles", {})
    if document or not isinstance(tables, dict):
        stray = next(iter(document), "profiles")
        raise SetupError(f"{path}: {stray!r} is out of place. Write a table [profiles.NAME].")
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise SetupError(f"{path}: profile {name!r} must be a table, [profiles.NAME].")
        if not _NAME.fullmatch(name):
            raise SetupError(
                f"{path}: profile {name!r} needs another name: up to 63 lower-case letters, "
                "digits, '.', '_' and '-', starting with a letter or a digit."
            )
    return tables


def _validated(table: dict[str, Any]) -> ProfileFields:
    try:
        return ProfileFields.model_validate(table)
    except ValidationError as invalid:
        error = invalid.errors()[0]
    place = [part for part in error["loc"] if isinstance(part, str)]
    if error["type"] == "extra_forbidden":
        known = TABLES[place[-2]] if len(place) > 1 else ProfileFields
        problem = f"no such field; {_suggest(place[-1], known.model_fields)}"
    elif error["type"] == "value_error":
        problem = str(error["ctx"]["error"])
    elif error["type"] == "string_pattern_mismatch":
        problem = "it must not hold spaces" if error["input"].strip() else "it must not be empty"
    elif error["type"] == "model_type":
        problem = "it must be a table"
    else:
        problem = f"{error['msg'].replace('Input', 'it')}, not {error['input']!r:.60}"
    raise _Mistake(".".join(place), problem)


def _suggest(wrong: str, known: Iterable[str]) -> str:
    close = get_close_matches(wrong, list(known), n=1)
    return f"the closest is {close[0]!r}" if close else f"choose from {', '.join(known)}"


def _derive(name: str, fields: ProfileFields, profiles: Mapping[str, Profile]) -> Profile:
    base = profiles.get(fields.base or name)
    if base is None:
        problem = "no such profile" if fields.base else "a new profile must name one to start from"
        raise _Mistake("base", f"{problem}; {_suggest(fields.base or name, profiles)}")
    if fields.weights not in (None, base.weights):
        # What is known of the base's weights would be false of these.
        about = f"{fields.weights}, read like {base.name}"
        base = replace(base, description=about, licence="not stated", gguf=None)
    if fields.gguf and not base.gguf and not fields.gguf.repository:
        raise _Mistake("gguf.repository", "it is required")
    if fields.gguf and fields.gguf.repository:
        flags = base.gguf.serve_flags if base.gguf else ()
        base = replace(base, gguf=Gguf(repository=fields.gguf.repository, serve_flags=flags))
    if fields.layout and not base.layout:
        raise _Mistake("layout", f"{base.name} has no layout pass")
    profile: Profile = _changed(replace(base, name=name), fields)
    _check_request("", profile.image, profile.max_tokens, profile)
    if profile.layout:
        _check_request("layout.", profile.layout.image, profile.layout.max_tokens, profile)
    return profile


def _changed(original: Any, fields: Fields) -> Any:
    changes = {}
    for name in fields.model_fields_set - {"base"}:
        value = getattr(fields, name)
        if isinstance(value, Fields):
            value = _changed(getattr(original, name), value)
        elif isinstance(value, dict):
            value = {**getattr(original, name), **value}
        changes[name] = tuple(value) if isinstance(value, list) else value
    return replace(original, **changes)


def _check_request(prefix: str, image: ImageRule, max_tokens: int, profile: Profile) -> None:
    if not (image.longest_side or image.dpi):
        raise _Mistake(f"{prefix}image", "it needs a longest_side or a dpi")
    if image.min_pixels and image.max_pixels and image.min_pixels > image.max_pixels:
        raise _Mistake(f"{prefix}image.min_pixels", f"it is above max_pixels, {image.max_pixels}")
    if image.longest_side and image.multiple_of > image.longest_side:
        raise _Mistake(f"{prefix}image.multiple_of", "it is above longest_side")
    # The built-in engine spends no tokens on the image.
    if max_tokens >= profile.context_size and profile.backend != "cpu":
        raise _Mistake(
            f"{prefix}max_tokens",
            f"{max_tokens} leaves no room for the image in a context_size of "
            f"{profile.context_size}; lower the one or raise the other",
        )
