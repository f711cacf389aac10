"""Brings an image of any depth and colour space to 8-bit grey or sRGB, on paper."""

import contextlib
import io
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageCms
from PIL.ExifTags import Base as Tag

from pagemill_worker.decoding.pixels import Pixels

_SRGB = ImageCms.createProfile("sRGB")
_WHITE_IS_ZERO = 0
_UNSIGNED = (1,)


def to_pixels(image: Image.Image) -> Pixels:
    if image.mode.startswith(("I", "F")):
        return _from_deep_grey(image)
    if image.has_transparency_data:
        image = _on_paper(image)
    elif image.mode == "LAB":
        image = ImageCms.applyTransform(image, _to_srgb(None, "LAB")) or image
    elif image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        # Without a usable profile, Pillow's plain formula still gives a legible page. An RGB
        # profile is not applied: it shifts hues a little, and costs more than the decoding.
        with contextlib.suppress(ImageCms.PyCMSError, OSError):
            image = ImageCms.applyTransform(image, _to_srgb(profile, "CMYK")) or image

    if image.mode == "1" or (image.mode == "P" and _has_grey_palette(image)):
        image = image.convert("L")
    if image.mode == "L":
        return np.asarray(image)
    if image.mode != "RGB":
        image = image.convert("RGB")
    packed = np.frombuffer(image.tobytes("raw", "BGR"), np.uint8)
    return packed.reshape(image.height, image.width, 3)


@lru_cache(maxsize=2)
def _to_srgb(profile: bytes | None, mode: str) -> ImageCms.ImageCmsTransform:
    source = ImageCms.getOpenProfile(io.BytesIO(profile)) if profile else None
    return ImageCms.buildTransform(source or ImageCms.createProfile("LAB"), _SRGB, mode, "RGB")


def _has_grey_palette(image: Image.Image) -> bool:
    palette = image.getpalette() or []
    return palette[0::3] == palette[1::3] == palette[2::3]


def _on_paper(image: Image.Image) -> Image.Image:
    image = image.convert("RGBA")
    alpha = image.getchannel("A")
    if alpha.getextrema()[0] == 255:
        return image
    paper = Image.new("RGB", image.size, _paper_for(image, np.asarray(alpha)))
    paper.paste(image, mask=alpha)
    return paper


def _paper_for(image: Image.Image, alpha: Pixels) -> str:
    """White, unless what is drawn straight on the clear ground would be lost on it."""
    drawn = cv2.threshold(alpha, 0, 255, cv2.THRESH_BINARY)[1]
    if cv2.countNonZero(drawn) >= drawn.size / 2:
        return "white"
    outlines = drawn - cv2.erode(drawn, np.ones((3, 3), np.uint8))
    shades = image.convert("L").histogram(Image.fromarray(outlines))
    has_light, has_dark = (sum(part) > sum(shades) / 50 for part in (shades[226:], shades[:100]))
    return "white" if not has_light else "grey" if has_dark else "black"


def _from_deep_grey(image: Image.Image) -> Pixels:
    """16 or 32 bits, or floats. Files seldom fill their range, so the brightest value is white."""
    values = np.nan_to_num(np.array(image, np.float32), copy=False, posinf=0, neginf=0)
    tags = getattr(image, "tag_v2", {})
    if image.mode == "I" and tags.get(Tag.SampleFormat, _UNSIGNED) == _UNSIGNED:
        values[values < 0] += 2.0**32  # Pillow reads unsigned samples as signed
    if (clear := image.info.get("transparency")) is not None:
        values[values == clear] = 65535
    black, white = min(float(values.min()), 0.0), float(values.max())
    gain = 255 / ((white - black) or 1)
    pixels = cv2.convertScaleAbs(values, alpha=gain, beta=-black * gain)
    return 255 - pixels if tags.get(Tag.PhotometricInterpretation) == _WHITE_IS_ZERO else pixels
