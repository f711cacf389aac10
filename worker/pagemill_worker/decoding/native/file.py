"""An open file whose pages are trees of elements."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import chardet

from pagemill_core.document.page import Finding
from pagemill_core.errors import RenderFailed, TooLarge
from pagemill_core.exports.text import blocks_text
from pagemill_worker.decoding.members import Member
from pagemill_worker.markup.tree import Element, Node

MOST_TEXT_BYTES = 64 << 20
MOST_FILE_BYTES = 512 << 20
# A page is held in memory whole, and its pictures are read one after the other.
PAGE_CHARACTERS = 500_000
PAGE_CELLS = 50_000
PAGE_PICTURES = 8

PICTURE = "picture"
"""The attribute of an `img` that gives its index among the file's members."""


@dataclass(frozen=True, slots=True)
class NativePage:
    nodes: Callable[[], Sequence[Node]]
    """May raise RenderFailed."""
    findings: tuple[Finding, ...] = ()


@dataclass(slots=True)
class NativeFile:
    pages: list[NativePage] = field(default_factory=list)
    members: list[Member] = field(default_factory=list)
    handle: IO[bytes] | None = None
    """What its members are read from."""
    stale: bool = False

    def __len__(self) -> int:
        return len(self.pages)

    def add_page(self, nodes: Sequence[Node], findings: Iterable[Finding] = ()) -> None:
        self.pages.append(NativePage(lambda: nodes, tuple(findings)))

    def add_flow(self, nodes: Iterable[Node], findings: Iterable[Finding] = ()) -> None:
        """One page, unless it is very long."""
        for page in _broken_into_pages(nodes):
            self.add_page(page, findings)
            findings = ()

    def picture(self, member: Member, description: str = "") -> Element:
        self.members.append(Member(member.name, member.size, member.open, is_picture=True))
        return Element("img", {PICTURE: str(len(self.members) - 1)}, [description])

    def close(self) -> None:
        if self.handle:
            self.handle.close()


def damaged_page(detail: str) -> NativePage:
    def fail() -> list[Node]:
        raise RenderFailed(detail)

    return NativePage(fail)


def margin(kind: str, texts: Iterable[str]) -> Iterator[Node]:
    """A running head or foot, without the number of whichever page was shown last."""
    if lines := [text for text in dict.fromkeys(texts) if not text.isdecimal()]:
        yield Element(kind, {}, [Element("p", {}, [line]) for line in lines])


def read_bytes(path: Path, most: int = MOST_FILE_BYTES) -> bytes:
    refuse_beyond(most, path.stat().st_size)
    return path.read_bytes()


def refuse_beyond(most: int, size: int) -> None:
    if size > most:
        raise TooLarge(
            f"the document has {size:,} bytes when unpacked, and the limit for its type is "
            f"{most:,}; split it into smaller files"
        )


def decoded(data: bytes) -> str:
    refuse_beyond(MOST_TEXT_BYTES, len(data))
    found = chardet.detect(
        data, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(data) + 1
    )
    return data.decode(found["encoding"] or "utf-8", "replace")


def descendants(nodes: Iterable[Node]) -> Iterator[Node]:
    for node in nodes:
        yield node
        if isinstance(node, Element):
            yield from descendants(node.children)


def _broken_into_pages(nodes: Iterable[Node]) -> Iterator[list[Node]]:
    page: list[Node] = []
    fill, may_break = 0.0, False
    for node in (part for whole in nodes for part in _in_parts(whole)):
        share = _share_of_a_page(node)
        is_block = isinstance(node, Element) and node.tag in _BLOCKS
        if fill and share and fill + share > 1 and (may_break or is_block):
            yield page
            page, fill = [], 0
        page.append(node)
        fill, may_break = fill + share, is_block
    yield page


_BLOCKS = {"div", "p", "br", "table", "img", "pre", "ul", "ol", *(f"h{n}" for n in range(1, 7))}


def _in_parts(node: Node) -> Iterator[Node]:
    """A long table is cut between rows, and each part gets its head."""
    if not (isinstance(node, Element) and node.tag == "table") or _share_of_a_page(node) <= 1:
        yield node
        return
    rows = [row for row in node.elements() if row.tag == "tr"]
    head, part = rows[:1], [each for each in node.elements() if each.tag != "tr"] + rows[:1]
    fill, spanned = 0.0, 0
    for row in rows[1:]:
        if fill >= 1 and spanned <= 0:
            yield Element("table", {}, list(part))
            part, fill = list(head), 0
        part.append(row)
        fill += _share_of_a_page(row, counts_pictures=False)
        spans = (cell.attributes.get("rowspan", "") for cell in row.elements())
        spanned = max([spanned, *(int(span[:6]) for span in spans if span.isdecimal())]) - 1
    yield Element("table", {}, list(part))


def _share_of_a_page(node: Node, *, counts_pictures: bool = True) -> float:
    share = 0.0
    for each in descendants([node]):
        if isinstance(each, str):
            share += len(each.strip()) / PAGE_CHARACTERS
        elif each.blocks:
            share += len(blocks_text(each.blocks)) / PAGE_CHARACTERS
        elif each.tag in ("td", "th"):
            share += 1 / PAGE_CELLS
        elif PICTURE in each.attributes and counts_pictures:
            share += 1 / (PAGE_PICTURES + 0.5)
    return share
