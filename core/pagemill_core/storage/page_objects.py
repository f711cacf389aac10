"""A page's objects in the bucket: its text, its lines and its figures, in one folder."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple, TypeVar

from pagemill_core.document import stored
from pagemill_core.document.page import Page
from pagemill_core.document.stored import LinesObject, PageObject
from pagemill_core.exports.json import written_page
from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.checked_reads import Damaged, digest_of, read_checked, read_jpeg
from pagemill_core.storage.object_keys import figure_key, lines_key

Value = TypeVar("Value")


class NewObject(NamedTuple):
    key: str
    data: bytes
    media_type: str


def page_objects(key: str, page: Page, figures: Mapping[str, bytes]) -> Iterator[NewObject]:
    """The text comes last, as it names the others."""
    for name, image in figures.items():
        yield NewObject(figure_key(key, name), image, "image/jpeg")
    if has_lines := bool(page.lines or page.placed):
        lines = stored.encode_lines(LinesObject(page.lines, page.placed))
        yield NewObject(lines_key(key), lines, stored.MEDIA_TYPE)
    digests = {name: digest_of(image) for name, image in figures.items()}
    yield text_object(key, PageObject(page, has_lines, digests))


def text_object(key: str, text: PageObject) -> NewObject:
    return NewObject(key, stored.encode_page(text, *written_page(text.page)), stored.MEDIA_TYPE)


def read_text(storage: Storage, key: str) -> PageObject:
    return read_stored(storage, key, stored.decode_page)


def read_lines(storage: Storage, key: str) -> LinesObject:
    return read_stored(storage, lines_key(key), stored.decode_lines)


def read_figure(storage: Storage, key: str, name: str, digests: Mapping[str, str]) -> bytes:
    return read_jpeg(storage, figure_key(key, name), digests.get(name))


def read_whole(
    storage: Storage, key: str, figures: Collection[str]
) -> tuple[Page, dict[str, bytes]]:
    text = read_text(storage, key)
    lines = read_lines(storage, key) if text.has_lines else LinesObject()
    page = replace(text.page, lines=lines.lines, placed=lines.placed)
    return page, {name: read_figure(storage, key, name, text.figure_digests) for name in figures}


def read_stored(storage: Storage, key: str, decode: Callable[[bytes], Value]) -> Value:
    def checked(data: bytes) -> Value:
        try:
            return decode(data)
        except stored.Unreadable:
            raise Damaged from None

    return read_checked(storage, key, checked)
