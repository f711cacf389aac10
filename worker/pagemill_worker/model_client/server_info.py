"""What a server's list of models tells of how it runs them."""

import re
from dataclasses import dataclass
from typing import Any

# A second name that `sidecar/fitting.py` gives the model.
LABEL = re.compile(r"pagemill-(?P<slots>[1-9][0-9]*)-slots-(?P<setup>[0-9a-f]+)")


@dataclass(frozen=True, slots=True)
class ServerInfo:
    context_size: int | None = None
    """None when the server does not say."""
    is_vllm: bool = False
    slots: int | None = None
    """Only a server that Pagemill started says."""
    setup: str = ""
    """Differs between servers that may read a page differently under one name."""


def info_by_model(models: list[dict[str, Any]]) -> dict[str, ServerInfo]:
    by_name = {str(name): m for m in models for name in [m["id"], *(m.get("aliases") or ())]}
    label = next(filter(None, map(LABEL.fullmatch, by_name)), None)
    slots = int(label["slots"]) if label else None

    def describe(model: dict[str, Any]) -> ServerInfo:
        meta, backend = model.get("meta") or {}, model.get("owned_by")
        size = model.get("max_model_len") or meta.get("n_ctx")
        # Of a server that someone else started, vLLM tells the weights, and llama.cpp their size.
        setup = label["setup"] if label else repr([backend, model.get("root"), meta.get("size")])
        return ServerInfo(int(size) if size else None, backend == "vllm", slots, setup)

    return {name: describe(model) for name, model in by_name.items() if not LABEL.fullmatch(name)}
