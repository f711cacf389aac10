"""Two small models from rapidocr's wheel, run on single lines of text.

They are loaded by path: importing rapidocr would cost each child far more than they do.
"""

import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from pagemill_core.errors import SetupError
from pagemill_worker.decoding.pixels import Pixels


@dataclass(frozen=True, slots=True)
class Reading:
    """The letters and digits in a strip, and the column where each stands."""

    text: str
    columns: list[int]
    confidence: float

    @property
    def legible(self) -> bool:
        """Print scores near 1. Turned or mirrored, or in an unknown script, seldom above 0.85."""
        return self.confidence >= 0.92


def upright_chances(strips: Sequence[Pixels]) -> list[float]:
    """For each strip, the chance that it is not upside down. About 1 ms each, and fallible."""
    return [float(upright) for upright, _ in _run("cls", strips)]


def read(strip: Pixels) -> Reading:
    """About 20 ms."""
    chances = _run("rec", [strip])[0]
    best, alphabet = chances.argmax(axis=1), _alphabet()
    starts = np.flatnonzero(np.diff(best, prepend=0))
    steps = [step for step in starts if alphabet[best[step]].isalnum()]
    # The strip's ends cut through a letter.
    inner = chances[steps].max(axis=1)[1:-1]
    return Reading(
        "".join(alphabet[best[step]] for step in steps),
        [int((step + 0.5) * strip.shape[1] / len(best)) for step in steps],
        float(inner.mean()) if len(inner) >= 2 else 0.0,
    )


def warm_up() -> None:
    _session("cls")


def _run(model: str, strips: Sequence[Pixels]) -> Pixels:
    batch = np.stack(strips).astype(np.float32) / 127.5 - 1
    return np.asarray(_session(model).run(None, {"x": batch[:, None].repeat(3, axis=1)})[0])


@cache
def _alphabet() -> list[str]:
    listed = _session("rec").get_modelmeta().custom_metadata_map["character"]
    return ["", *listed.splitlines(), " "]


@cache
def _session(model: str) -> Any:
    package = importlib.util.find_spec("rapidocr")
    folder = Path(package.origin).parent / "models" if package and package.origin else None
    path = max(folder.glob(f"*_{model}_*.onnx"), default=None) if folder else None
    if path is None:
        raise SetupError("rapidocr's models are missing; reinstall the package rapidocr")
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
