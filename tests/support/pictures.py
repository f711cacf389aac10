"""Looking at what the decoder drew."""

import io

import numpy as np
from PIL import Image


def opened(image) -> Image.Image:
    """A PageImage as a Pillow image."""
    return Image.open(io.BytesIO(image.data))


def difference(image, expected: Image.Image) -> float:
    """The mean difference in grey levels where either has ink: under 40 for the same picture."""
    assert image.size == expected.size
    small = (expected.width // 2, expected.height // 2)
    ours, theirs = (np.array(p.convert("L").resize(small), int) for p in (opened(image), expected))
    return float(np.abs(ours - theirs)[np.minimum(ours, theirs) < 200].mean())


def dark_share(image) -> float:
    return float(np.mean(np.array(opened(image).convert("L")) < 128))
