"""Opens the models in rapidocr's wheel. They run without its pipeline, which hides where in a
line each character lies, pads lines to the longest of a batch and stops at 1,000 lines."""

import importlib.metadata
from pathlib import Path

import onnxruntime

from pagemill_core.errors import SetupError

DETECTOR = "PP-OCRv6_det_small.onnx"
RECOGNISER = "PP-OCRv6_rec_small.onnx"
DIRECTION_CLASSIFIER = "ch_ppocr_mobile_v2.0_cls_mobile.onnx"


def open_model(name: str, threads: int = 1) -> onnxruntime.InferenceSession:
    package = importlib.metadata.distribution("rapidocr")
    path = Path(str(package.locate_file(f"rapidocr/models/{name}")))
    if not path.exists():
        raise SetupError(f"rapidocr {package.version} has no model {name}. Install rapidocr 3.10.")
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # Every input has a shape of its own, and the cores are shared with the rest of the service.
    options.enable_mem_pattern = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
