"""Books. Each file of the reading order, which as a rule is a chapter, is a page."""

from functools import partial

from pagemill_core.errors import CorruptDocument
from pagemill_worker.decoding.members import Member
from pagemill_worker.decoding.native.file import NativeFile, damaged_page, decoded
from pagemill_worker.decoding.native.html import html_nodes
from pagemill_worker.decoding.native.packages import DAMAGED, Package

_LOCKS = "META-INF/encryption.xml"
_DAMAGED_PAGE = damaged_page("this chapter is damaged or missing; send the book again")


def read_epub(package: Package, file: NativeFile) -> None:
    root = next(package.xml("META-INF/container.xml").iter("{*}rootfile")).get("full-path", "")
    book = package.xml(root)
    parts = {x.get("id"): package.resolve(root, x.get("href", "")) for x in book.iter("{*}item")}
    chapters = dict.fromkeys(parts.get(x.get("idref"), "") for x in book.iter("{*}itemref"))
    locks = package.xml(_LOCKS).iter("{*}CipherReference") if _LOCKS in package.sizes else ()
    if any(package.resolve("", lock.get("URI", "")) in chapters for lock in locks):
        raise CorruptDocument("the book is locked by its seller; send a copy without that lock")
    for chapter in chapters:
        try:
            text = decoded(package.read(chapter))
        except DAMAGED:
            file.pages.append(_DAMAGED_PAGE)
        else:
            file.add_flow(html_nodes(text, file, partial(_picture, package, chapter)))


def _picture(package: Package, chapter: str, address: str) -> Member | None:
    name = package.resolve(chapter, address)
    return package.member(name) if name in package.sizes else None
