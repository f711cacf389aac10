"""The pages of a TIFF file, each opened as if it were the file's only image."""

import io
import struct
from pathlib import Path
from typing import Any

from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from pagemill_core.errors import CorruptDocument

_THUMBNAIL_OR_MASK = 0b101
_OLD_STYLE_THUMBNAIL = 2


def page_headers(path: Path) -> list[bytes]:
    """For each page, a file header that points straight at it.

    Pillow's own `seek` walks the file from its start, counts thumbnails as frames and keeps the
    last frame's pixels.
    """
    length = path.stat().st_size
    with path.open("rb") as file:
        header = file.read(16)
        order = "<" if header.startswith(b"II") else ">"
        is_big = 43 in header[2:4]
        pointer = struct.Struct(order + ("Q" if is_big else "I"))
        prefix = header[: pointer.size]
        directory = ImageFileDirectory_v2(header[: 2 * pointer.size])
        is_page: dict[int, bool] = {}
        while (offset := directory.next) and offset not in is_page:
            file.seek(min(offset, length))
            directory.next = -1  # stays so if the directory cannot be read to its end
            directory.load(file)
            if directory.next == -1 or Tag.ImageWidth not in directory:
                raise CorruptDocument(
                    f"the TIFF file is cut off or damaged at image {len(is_page) + 1}; "
                    "send it again, or export it anew"
                )
            is_page[offset] = not (
                directory.get(Tag.NewSubfileType, 0) & _THUMBNAIL_OR_MASK
                or directory.get(Tag.SubfileType) == _OLD_STYLE_THUMBNAIL
            )
    if not is_page:
        raise CorruptDocument("the TIFF file holds no image")
    offsets = [offset for offset in is_page if is_page[offset]] or list(is_page)
    return [prefix + pointer.pack(offset) for offset in offsets]


class WithHeader(io.FileIO):
    """A file that reads as if it began with `header`."""

    def __init__(self, path: Path, header: bytes) -> None:
        super().__init__(path)
        self._header = header

    def readinto(self, buffer: Any, /) -> int:
        start = self.tell()
        count = super().readinto(buffer) or 0
        patch = self._header[start : start + count]
        buffer[: len(patch)] = patch
        return count
