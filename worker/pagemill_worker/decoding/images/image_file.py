"""Image files as documents."""

import contextlib
import io
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import pi_heif
from PIL import Image, ImageOps
from PIL.ExifTags import Base as Tag

from pagemill_core.document.boxes import WHOLE_PAGE, Box
from pagemill_core.errors import RenderFailed, TooManyPages
from pagemill_core.storage.file_types import TIFF
from pagemill_worker.decoding import geometry, pixels
from pagemill_worker.decoding.images import colour, jpeg, tiff
from pagemill_worker.decoding.interface import Document, PageContext, Size
from pagemill_worker.decoding.members import Member
from pagemill_worker.decoding.pixels import Pixels

MOST_FRAMES = 500

_Reopen = Callable[[], contextlib.AbstractContextManager[Image.Image]]

pi_heif.register_heif_opener(decode_threads=1, thumbnails=False)
Image.MAX_IMAGE_PIXELS = None  # the limit is ours, and is checked before any decoding
warnings.filterwarnings("ignore", module=r"PIL\.")  # damaged metadata, as a rule


def check_pixels(size: Size, max_megapixels: float) -> None:
    if size[0] * size[1] > max_megapixels * 1e6:
        raise RenderFailed(
            f"an image of {size[0]} x {size[1]} pixels is over the limit of "
            f"{max_megapixels:g} megapixels; scale it down"
        )


class ImageFile:
    stale = False
    members: Sequence[Member] = ()

    def __init__(self, document: Document, max_megapixels: float, decoders: list[str]) -> None:
        self._path = document.path
        self._open = partial(_open, document.path, decoders)
        self._max_megapixels = max_megapixels
        if document.media_type == TIFF:
            self._pages = [partial(self._open, each) for each in tiff.page_headers(document.path)]
            return
        with self._open() as image:
            # A JPEG's other pictures are a phone's depth map, gain map or preview.
            count = 1 if document.media_type == "image/jpeg" else getattr(image, "n_frames", 1)
            if count > 1:
                check_pixels(image.size, max_megapixels)  # To reach a frame decodes all before it.
        if count > MOST_FRAMES:
            raise TooManyPages(
                f"this image is a film of {count:,} frames, and the limit is {MOST_FRAMES}; "
                "save the frames that you want as a TIFF or a ZIP"
            )
        frames = range(count) if count > 1 else [None]
        self._pages = [partial(self._open, frame=frame) for frame in frames]

    def __len__(self) -> int:
        return len(self._pages)

    @contextlib.contextmanager
    def page(self, number: int) -> Iterator["ImagePage"]:
        open_page = self._pages[number - 1]
        with open_page() as image:
            check_pixels(image.size, self._max_megapixels)
            yield ImagePage(self._path, image, open_page)

    def close(self) -> None:
        """Nothing stays open between pages."""


@contextlib.contextmanager
def _open(
    path: Path, decoders: list[str], header: bytes = b"", frame: int | None = None
) -> Iterator[Image.Image]:
    with io.BufferedReader(tiff.WithHeader(path, header), 1 << 16) as file:
        image = Image.open(file, formats=decoders)
        if frame is not None:
            image.seek(frame)
        yield image


class ImagePage:
    """An image as a viewer shows it: EXIF orientation applied, and pixels square."""

    scalable = False
    context = PageContext()

    def __init__(self, path: Path, image: Image.Image, reopen: _Reopen) -> None:
        self._path, self._reopen = path, reopen
        self._unloaded: Image.Image | None = image
        self._decoded: Pixels | None = None
        self._decoded_scale = 0.0
        # Pillow turns a TIFF as it loads, and reports the turned size from the start.
        is_tiff = image.format == "TIFF"
        orientation = _orientation(image)
        turn = 90 if orientation > 4 else 0
        stored = geometry.turn_size(image.size, turn if is_tiff else 0)
        self.size = geometry.turn_size(_with_square_pixels(stored, image), turn)
        self.dpi = float(max(image.info.get("dpi") or [0]))
        self.is_stored_grey = image.mode == "L"
        self.is_lossy = image.format in ("JPEG", "MPO", "JPEG2000", "WEBP", "HEIF", "AVIF") or (
            "jpeg" in str(image.info.get("compression"))
        )
        self._is_plain_jpeg = (
            jpeg.is_ordinary(image)
            and orientation == 1
            and self.size == image.size
            # A larger file carries more than its picture, such as a phone's video.
            and path.stat().st_size < math.prod(self.size) + 4096
        )

    def draw(self, size: Size, box: Box = WHOLE_PAGE) -> Pixels:
        width, height = geometry.box_size(box, self.size)
        whole = self._decode(min(1.0, max(size[0] / width, size[1] / height)))
        left, top, right, bottom = geometry.pixel_box(box, pixels.size_of(whole))
        return pixels.grey_if_colourless(pixels.resize(whole[top:bottom, left:right], size))

    def as_jpeg(self, size: Size) -> bytes | None:
        """The file itself, if it is a JPEG of that size that every decoder shows alike."""
        return self._path.read_bytes() if self._is_plain_jpeg and size == self.size else None

    def _decode(self, scale: float) -> Pixels:
        """The whole image, at `scale` or finer."""
        if self._decoded is not None and self._decoded_scale >= scale:
            return self._decoded
        self._decoded = None
        if self._is_plain_jpeg:
            self._decoded = jpeg.decode(self._path.read_bytes(), scale)
        if self._decoded is not None:
            self._decoded_scale = self._decoded.shape[1] / self.size[0]
        else:
            # An image is loaded at one scale for good, so a finer one opens the file again.
            image, self._unloaded = self._unloaded, None
            with contextlib.closing(image) if image else self._reopen() as image:
                width = image.width
                image.draft(None, (math.ceil(width * scale), math.ceil(image.height * scale)))
                self._decoded_scale = image.width / width
                image.load()
                if _orientation(image) != 1:
                    ImageOps.exif_transpose(image, in_place=True)
                self._decoded = colour.to_pixels(image)
        return self._decoded


def _orientation(image: Image.Image) -> int:
    if image.format == "PNG" and "exif" not in image.info:
        return 1  # Pillow would decode the whole image to look for EXIF data behind it
    try:
        orientation = image.getexif().get(Tag.Orientation, 1)
    except (SyntaxError, ValueError):
        return 1
    return int(orientation) if orientation in range(1, 9) else 1


def _with_square_pixels(size: Size, image: Image.Image) -> Size:
    """A fax has half as many rows to the inch as columns."""
    across, down = image.info.get("dpi") or image.info.get("resolution") or (1, 1)
    ratio = float(across) / float(down) if across and down else 1.0
    if 1.1 < ratio < 4.5:
        return size[0], round(size[1] * ratio)
    if 1 / 4.5 < ratio < 1 / 1.1:
        return round(size[0] / ratio), size[1]
    return size
