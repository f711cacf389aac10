"""What goes to the decoding processes and what comes back."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from pagemill_core.document.boxes import WHOLE_PAGE, Box
from pagemill_core.document.lines import Line, PlacedLine
from pagemill_core.document.page import Page
from pagemill_core.document.spans import Link

Size = tuple[int, int]

LEAST_LAYER_AREA = 0.05


@dataclass(frozen=True, slots=True)
class Document:
    """A file on this node. A path always holds the same bytes."""

    path: Path
    media_type: str
    password: str | None = field(default=None, repr=False)
    member: tuple[int, ...] = ()
    """The way to a file inside it: its index in each container, from the outermost."""
    page: int | None = None
    """Of that member. It stands for any number that is given, which counts through the job."""

    def inner(self, index: int, page: int | None = None) -> "Document":
        return replace(self, member=(*self.member, index), page=page)


@dataclass(frozen=True, slots=True)
class MemberEntry:
    index: int
    name: str
    size: int
    """Unpacked, in bytes."""


@dataclass(frozen=True, slots=True)
class Survey:
    """What a file holds, without a look into its members."""

    pages: int
    is_native: bool
    """Its pages are read from its structure, and have no image."""
    members: tuple[MemberEntry, ...] = ()


@dataclass(frozen=True, slots=True)
class NativeReading:
    page: Page = field(repr=False)
    figures: dict[str, bytes] = field(repr=False)
    unread: tuple[int, ...]
    """The members that are its pictures with more writing than a logo, and so need the model."""


@dataclass(frozen=True, slots=True)
class PageToExport:
    number: int
    member: tuple[int, ...]
    page: int | None
    rotation: int
    lines: tuple[PlacedLine, ...]
    is_read: bool


@dataclass(frozen=True, slots=True)
class ImageRule:
    """The size and encoding that a model wants.

    A PDF page is drawn at `longest_side`, or at `dpi` where that is given, and an image keeps its
    own size; then `longest_side` caps it, the area is brought between `min_pixels` and
    `max_pixels`, and each side is rounded to a multiple of `multiple_of`.
    """

    longest_side: int | None = None
    dpi: int | None = None
    min_pixels: int | None = None
    max_pixels: int | None = None
    multiple_of: int = 1
    encoding: Literal["jpeg", "png"] = "jpeg"
    jpeg_quality: int = 95


FIGURE_RULE = ImageRule(dpi=200, longest_side=4000, encoding="jpeg", jpeg_quality=90)


def figure_name(page: int, number: int) -> str:
    return f"p{page}-{number}.jpg"


@dataclass(frozen=True, slots=True)
class PageImage:
    data: bytes = field(repr=False)
    media_type: str
    size: Size
    bbox: Box = WHOLE_PAGE


@dataclass(frozen=True, slots=True)
class TextLayer:
    """A page's own text, where it is sound: readable, and not some earlier OCR's guess."""

    lines: tuple[Line, ...] = field(repr=False)
    complete: bool
    """Nothing on the page that may be text lies outside the lines."""
    links: tuple[tuple[Box, Link], ...] = ()

    @property
    def speaks_for_page(self) -> bool:
        """Whether it is the page's text, and no mere stamp on a scan."""
        boxes = (line.bbox for line in self.lines)
        area = sum((right - left) * (bottom - top) for left, top, right, bottom in boxes)
        return self.complete or area >= LEAST_LAYER_AREA


@dataclass(frozen=True, slots=True)
class PageSample:
    """The second reader's quick look at what the text layer does not hold."""

    stretches: tuple[Line, ...] = ()
    """The illegible ones too."""
    characters: int = 0
    """About how many letters and digits there are in all. Short lines are overlooked."""
    is_upside_down: bool = False
    """Its lines read only the other way up, which the quick test of a page's turn can miss."""


@dataclass(frozen=True, slots=True)
class CloseLook:
    """What the second reader makes of one word, and how sure it is of each character."""

    text: str
    confidences: tuple[float, ...]
    digit_chances: tuple[tuple[float, ...], ...]
    """For each character, the chance that it is a 0, a 1 and so on."""


@dataclass(frozen=True, slots=True)
class Bookmark:
    level: int
    """From 1."""
    title: str


@dataclass(frozen=True, slots=True)
class Comment:
    text: str
    author: str
    bbox: Box
    """On the page as it lies, not as it is turned upright."""
    may_be_drawn: bool


@dataclass(frozen=True, slots=True)
class PageContext:
    """What the file says of a page, beside what the page shows."""

    bookmarks: tuple[Bookmark, ...] = ()
    comments: tuple[Comment, ...] = ()
    pinned_files: int = 0


@dataclass(frozen=True, slots=True)
class OwnTextRule:
    leaves_hard_pages: bool
    """Mathematics, and pictures with more writing than a logo has, are for the model."""
    languages: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class OwnReading:
    """A page read from its own text."""

    page: Page = field(repr=False)
    context: PageContext


@dataclass(frozen=True, slots=True)
class RenderedPage:
    images: tuple[PageImage, ...]
    """The whole upright page, or its tiles in reading order. Empty when certainly blank."""
    original_size: Size
    """Upright, in pixels; a PDF page counts at 200 DPI."""
    rotation: int
    """Clockwise degrees applied to turn the page upright."""
    text_layer: TextLayer | None
    sample: PageSample = field(default=PageSample(), repr=False)
    context: PageContext = field(default=PageContext())
