"""Turns a profile and an operator's choices into something that this machine can run."""

import importlib.util
import os
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import cast, get_args

from pydantic import BaseModel

from pagemill_core.errors import SetupError
from pagemill_worker.profiles.profile import Backend, Gguf, Profile
from pagemill_worker.sidecar import commands
from pagemill_worker.sidecar.commands import GgufFiles, Serving
from pagemill_worker.sidecar.fitting import find_card, fit_vllm, labelled

_HOW_TO_INSTALL: dict[Backend, str] = {
    "vllm": "install the extra pagemill[vllm]",
    "llamacpp": "install llama.cpp (on conda-forge and in Homebrew) and put llama-server on PATH",
    "transformers": "install the extra pagemill[transformers]",
}
_LOOPBACK_OF_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Launch(BaseModel, frozen=True):
    """All that a supervisor needs. It holds no secret, and may be written to disk."""

    backend: Backend
    served_name: str
    context_size: int
    serving: Serving
    command: tuple[str, ...]
    known_good_version: str | None

    @property
    def url(self) -> str:
        host = _LOOPBACK_OF_WILDCARD.get(self.serving.host, self.serving.host)
        return f"http://{f'[{host}]' if ':' in host else host}:{self.serving.port}"


def plan_launch(
    profile: Profile,
    *,
    host: str,
    port: int,
    slots: int | None = None,
    backend: str | None = None,
    weights: str | None = None,
    extra: Sequence[str] = (),
) -> Launch:
    chosen = choose_backend(profile, backend)
    commands.refuse_reserved_flags([*profile.serve_flags, *extra])
    card = find_card() if chosen == "vllm" else None
    usual = (profile.slots or card.slots) if card else commands.default_slots(profile, chosen)
    serving = Serving(host=host, port=port, slots=slots or usual)
    command = [*_command(profile, serving, chosen, _check_weights(weights)), *extra]
    program, *arguments = labelled(fit_vllm(command, card) if chosen == "vllm" else command)
    return Launch(
        backend=chosen,
        served_name=profile.weights,
        context_size=profile.context_size,
        serving=serving,
        command=(_find_program(program, chosen), *arguments),
        known_good_version=profile.vllm_version if chosen == "vllm" else None,
    )


def choose_backend(profile: Profile, backend: str | None) -> Backend:
    if backend is None:
        return profile.backend
    if backend not in get_args(Backend):
        raise SetupError(f"There is no backend {backend!r}: use {', '.join(get_args(Backend))}.")
    if (backend == "cpu") != (profile.backend == "cpu"):
        raise SetupError(
            f"The model {profile.name} cannot run on the backend {backend}. The `cpu` backend "
            "and the `cpu` model go only with each other; other models run without a GPU on "
            "llamacpp or transformers."
        )
    if backend == "transformers" and not profile.reads_pages:
        raise SetupError(f"{profile.name} needs structured output: use vllm or llamacpp.")
    return cast(Backend, backend)


def _check_weights(weights: str | None) -> str | None:
    """Catches a mistyped folder, which a server would take for a Hub repository."""
    if weights is None:
        return None
    folder = Path(weights).expanduser()
    if folder.is_dir():
        return str(folder.resolve())
    if folder.exists() or weights.startswith((".", "/", "~")) or weights.count("/") != 1:
        raise SetupError(f"The weights {weights} are neither a folder nor a Hub OWNER/NAME.")
    return weights


def _command(
    profile: Profile, serving: Serving, backend: Backend, weights: str | None
) -> list[str]:
    match backend:
        case "vllm":
            return commands.vllm_command(profile, serving, weights)
        case "llamacpp":
            return commands.llamacpp_command(profile, serving, _choose_gguf(profile, weights))
        case "transformers":
            return commands.transformers_command(profile, serving, weights)
        case "cpu":
            if weights:
                raise SetupError("The cpu backend carries its own weights: leave --weights out.")
            return commands.built_in_command("cpu", profile, serving)


def _choose_gguf(profile: Profile, weights: str | None) -> Gguf | GgufFiles:
    known = profile.gguf
    if weights and Path(weights).is_dir():
        files = sorted(Path(weights).glob("*.gguf"))
        projectors = [file for file in files if "mmproj" in file.name.lower()]
        models = [file for file in files if file not in projectors]
        model, projector = (known.model_file, known.projector_file) if known else (None, None)
        if not profile.reads_pages:
            return GgufFiles(_one_file(models, model, "model (*.gguf)", weights), None)
        return GgufFiles(
            _one_file(models, model, "model (*.gguf)", weights),
            _one_file(projectors, projector, "projector (*mmproj*)", weights),
        )
    if known and weights in (None, known.repository):
        return known
    if weights:
        return Gguf(repository=weights)
    raise SetupError(
        f"No GGUF weights are known for {profile.name}: give `pagemill sidecar` a repository or a "
        "folder with --weights, or set `gguf` in the profile."
    )


def _one_file(files: list[Path], preferred: str | None, kind: str, folder: str) -> str:
    first_shards = [file for file in files if "-00001-of-" in file.name]
    choices = [file for file in files if file.name == preferred] or first_shards or files
    if len(choices) != 1:
        found = ", ".join(file.name for file in choices) or "none"
        raise SetupError(f"llama.cpp needs exactly one {kind} in {folder}, which has {found}.")
    return str(choices[0])


def _find_program(name: str, backend: Backend) -> str:
    if name != "python":
        # An extra's program lies beside this Python, whose folder need not be on PATH.
        folders = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
        if program := shutil.which(name, path=folders):
            return program
    elif backend == "cpu" or all(map(importlib.util.find_spec, ("torch", "transformers"))):
        return sys.executable
    raise SetupError(f"The backend {backend} is not installed: {_HOW_TO_INSTALL[backend]}.")
