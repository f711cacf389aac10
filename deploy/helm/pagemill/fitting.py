# Copied from pagemill_worker.sidecar by deploy/serving.py. Do not edit.
"""Completes a model server's command with what is known only where the server runs.

    python3 fitting.py vllm serve MODEL --served-model-name MODEL --max-num-seqs auto ...

Compose and Helm run this file in vLLM's image, so it imports only the standard library.
"""

import argparse
import ctypes
import hashlib
import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

AUTO = "auto"
SLOTS_WITHOUT_A_CARD = 32

# The least GiB that CUDA reports for a class of cards, its slots, and the tokens of one step.
# Datalab scales 32 and 8,192 at 24 GB by the card's memory. LightOn goes no higher than 128.
_CAPACITIES = (
    (120, 128, 32_768),  # H200, B200
    (70, 104, 16_384),  # H100, A100 80 GB
    (43, 64, 16_384),  # L40S
    (36, 48, 8192),  # A100 40 GB
    (28, 40, 8192),  # RTX 5090
    (20, 32, 8192),  # L4, A10, RTX 4090
    (11, 16, 4096),  # T4
    (0, 8, 2048),
)
# With any of these, the operator has settled the tokens of a step.
_OWN_BATCHING = re.compile(r"--(max.num.batched.tokens|no.enable.chunked.prefill|config)(=|$)")


@dataclass(frozen=True, slots=True)
class Card:
    name: str
    memory_gib: float
    cuda_version: tuple[int, int]
    """The newest that its driver runs."""

    @property
    def slots(self) -> int:
        return next(slots for least, slots, _ in _CAPACITIES if self.memory_gib >= least)

    @property
    def batched_tokens(self) -> int:
        return next(tokens for least, _, tokens in _CAPACITIES if self.memory_gib >= least)

    def __str__(self) -> str:
        major, minor = self.cuda_version
        return f"{self.name} with {self.memory_gib:.0f} GiB and a driver for CUDA {major}.{minor}"


def find_card() -> Card | None:
    """The one that a server would load on. Unlike nvidia-smi, CUDA sees just what it will see."""
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    device, version, memory = ctypes.c_int(), ctypes.c_int(), ctypes.c_size_t()
    name = ctypes.create_string_buffer(256)
    failed = (
        cuda.cuInit(0)
        or cuda.cuDriverGetVersion(ctypes.pointer(version))
        or cuda.cuDeviceGet(ctypes.pointer(device), 0)
        or cuda.cuDeviceGetName(name, len(name), device)
        or cuda.cuDeviceTotalMem_v2(ctypes.pointer(memory), device)
    )
    if failed:
        return None
    return Card(name.value.decode(), memory.value / 2**30, divmod(version.value // 10, 100))


def fit_vllm(command: Sequence[str], card: Card | None) -> list[str]:
    fitted = list(command)
    if fitted[at := fitted.index("--max-num-seqs") + 1] == AUTO:
        fitted[at] = str(card.slots if card else SLOTS_WITHOUT_A_CARD)
    if card and not any(map(_OWN_BATCHING.match, command)):
        fitted += ["--max-num-batched-tokens", str(card.batched_tokens)]
    return fitted


def labelled(command: Sequence[str]) -> list[str]:
    """Gives the served model a second name, from which `model_client` learns the server's slots
    and a hash of its setup. The list of models is all that every server lets its starter add to.
    """
    # Where a server listens and how much it batches have no part in what it reads.
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--slots", "--max-num-seqs", "--max_num_seqs", "--parallel", type=int)
    parser.add_argument("--host", "--port", "--max-num-batched-tokens", "--ctx-size")
    capacity, setup = parser.parse_known_args(command[1:])
    facts = [Path(command[0]).name, *setup, *_files_named_in(setup), *_versions()]
    digest = hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
    label = f"pagemill-{capacity.slots}-slots-{digest}"

    words = list(command)
    if "--alias" in words:
        words[words.index("--alias") + 1] += f",{label}"
    else:
        words.insert(words.index("--served-model-name") + 2, label)
    return words


def _files_named_in(words: Sequence[str]) -> Iterator[tuple[str, int, int]]:
    """New weights in an old folder are another model."""
    for path in (Path(word) for word in words if word.startswith("/")):
        for file in sorted(path.iterdir()) if path.is_dir() else [path]:
            if file.is_file():
                yield file.name, file.stat().st_size, file.stat().st_mtime_ns


def _versions() -> Iterator[str]:
    """What one release of these has garbled must not outlive it in the page cache."""
    for name in ("vllm", "transformers"):
        yield from (package.version for package in metadata.distributions(name=name))


def main() -> None:
    card = find_card()
    command = labelled(fit_vllm(sys.argv[1:], card))
    print(f"Starting vLLM on {card or 'no NVIDIA card that CUDA can use'}.", flush=True)
    os.execvp(command[0], command)


if __name__ == "__main__":
    main()
