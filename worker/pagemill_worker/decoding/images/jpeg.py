"""The short way through an ordinary JPEG: straight to pixels, and no larger than needed."""

import cv2
import numpy as np
from PIL import Image

from pagemill_worker.decoding.pixels import Pixels

_SCAN, _END = b"\xff\xda", b"\xff\xd9"
_REDUCTIONS = {
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
}


def is_ordinary(image: Image.Image) -> bool:
    """Whether every decoder gives the same colours."""
    return image.format == "JPEG" and image.mode in ("L", "RGB")


def decode(data: bytes, scale: float) -> Pixels | None:
    """The picture as it is stored, at `scale` or finer. None if it may be cut off or is damaged."""
    # Cameras and scanners add data after the end. A thumbnail's end comes before the main scan.
    if (end := data.rfind(_END)) < 0 or data.find(_SCAN, end) >= 0:
        return None
    reduction = next((flag for times, flag in _REDUCTIONS.items() if times * scale <= 1), 0)
    flags = reduction | cv2.IMREAD_ANYCOLOR | cv2.IMREAD_IGNORE_ORIENTATION
    return cv2.imdecode(np.frombuffer(data, np.uint8), flags)
