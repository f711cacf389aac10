"""Opens the models in rapidocr's wheel. They run without its pipeline, which hides where in a
line each character lies, pads lines to the longest of a batch and stops at 1,000 lines."""

import importlib.resources
import math
import os
from pathlib import Path
from typing import Literal

import onnxruntime

from pagemill_core.errors import SetupError


def usable_cores() -> int:
    """The cores that this process may run on, within its container's CPU quota."""
    if hasattr(os, "sched_getaffinity"):
        cores = len(os.sched_getaffinity(0))
    else:
        cores = os.cpu_count() or 1
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cores, math.ceil(int(quota) / int(period)))
    except (OSError, ValueError):
        return cores


def open_model(task: Literal["det", "rec"], threads: int) -> onnxruntime.InferenceSession:
    folder = Path(str(importlib.resources.files("rapidocr"))) / "models"
    path = max(folder.glob(f"PP-OCRv*_{task}_small.onnx"), default=None)
    if path is None:
        raise SetupError(f"{folder} holds no PP-OCR {task} model. Install rapidocr 3.10.")
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Every input has a shape of its own, and the cores are shared with the rest of the service.
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
