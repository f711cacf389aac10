"""The command line and environment of each model server, as pure functions of a profile."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from pagemill_core.errors import SetupError
from pagemill_worker.profiles.profile import Backend, Gguf, Profile
from pagemill_worker.sidecar.fitting import SLOTS_WITHOUT_A_CARD

KEY_VARIABLES: dict[Backend, str] = {
    "vllm": "VLLM_API_KEY",
    "llamacpp": "LLAMA_API_KEY",
    "transformers": "PAGEMILL_SERVER_API_KEY",
    "cpu": "PAGEMILL_SERVER_API_KEY",
}

NO_TELEMETRY = {"DO_NOT_TRACK": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "VLLM_NO_USAGE_STATS": "1"}

# Passed to the server alone, these would leave the supervisor or the workers misinformed.
_RESERVED_FLAGS = {
    "--api-key": "set PAGEMILL_SERVER_API_KEY, since every user can read a command line",
    "--host": "give --host before `--`",
    "--port": "give --port before `--`",
    **dict.fromkeys(("--max-num-seqs", "--parallel", "-np", "--slots"), "give --slots before `--`"),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Serving:
    """Where a server listens, and how many requests it runs at once."""

    host: str
    port: int
    slots: int

    def flags(self, slots_flag: str) -> list[str]:
        return ["--host", self.host, "--port", str(self.port), slots_flag, str(self.slots)]


@dataclass(frozen=True, slots=True)
class GgufFiles:
    model: str
    projector: str | None


def default_slots(profile: Profile, backend: str | None = None) -> int:
    """For a server whose card is unknown."""
    # The transformers server does not batch: further requests would spend their time in its queue.
    if (backend or profile.backend) == "transformers":
        return 1
    return profile.slots or SLOTS_WITHOUT_A_CARD


def vllm_command(profile: Profile, serving: Serving, weights: str | None = None) -> list[str]:
    return [
        *("vllm", "serve", weights or profile.weights),
        *("--served-model-name", profile.weights),
        *serving.flags("--max-num-seqs"),
        *("--max-model-len", str(profile.context_size)),
        "--disable-uvicorn-access-log",
        *profile.serve_flags,
    ]


def llamacpp_command(profile: Profile, serving: Serving, weights: Gguf | GgufFiles) -> list[str]:
    return [
        "llama-server",
        *_gguf_flags(weights),
        *("--alias", profile.weights),
        *serving.flags("--parallel"),
        # The slots divide the context, and a slot that fills up cuts its reply off.
        *("--ctx-size", str(profile.context_size * serving.slots)),
        # Pages share no prefix worth keeping, and the prompt cache would grow to 8 GB.
        *("--cache-ram", "0"),
        *("--jinja", "--metrics", "--no-slots"),
        *(profile.gguf.serve_flags if profile.gguf else ()),
    ]


def _gguf_flags(weights: Gguf | GgufFiles) -> list[str]:
    if isinstance(weights, GgufFiles):
        projector = ["--mmproj", weights.projector] if weights.projector else []
        return ["--model", weights.model, *projector]
    flags = ["--hf-repo", weights.repository]
    if weights.model_file:
        flags += ["--hf-file", weights.model_file]
    if weights.projector_file:
        files = f"https://huggingface.co/{weights.repository}/resolve/main"
        flags += ["--mmproj-url", f"{files}/{weights.projector_file}"]
    return flags


def transformers_command(
    profile: Profile, serving: Serving, weights: str | None = None
) -> list[str]:
    stops = profile.request_fields.get("stop", ())
    template_kwargs = profile.request_fields.get("chat_template_kwargs")
    return [
        *built_in_command("transformers_server", profile, serving),
        *("--weights", weights or profile.weights),
        *("--context-size", str(profile.context_size)),
        *(f"--stop={stop}" for stop in ([stops] if isinstance(stops, str) else stops)),
        *(["--chat-template-kwargs", json.dumps(template_kwargs)] if template_kwargs else ()),
    ]


def built_in_command(engine: str, profile: Profile, serving: Serving) -> list[str]:
    return [
        *("python", "-m", f"pagemill_worker.engines.{engine}"),
        *serving.flags("--slots"),
        *("--served-model-name", profile.weights),
    ]


def server_environment(backend: Backend, api_key: str | None = None) -> dict[str, str]:
    """What a server needs beside the variables that it inherits."""
    key = {KEY_VARIABLES[backend]: api_key} if api_key else {}
    return {**NO_TELEMETRY, "PYTHONUNBUFFERED": "1", **key}


def refuse_reserved_flags(extra: Sequence[str]) -> None:
    for argument in extra:
        flag = argument.partition("=")[0].replace("_", "-")
        if remedy := _RESERVED_FLAGS.get(flag):
            raise SetupError(f"{flag} cannot be passed on to the model server: {remedy}.")
