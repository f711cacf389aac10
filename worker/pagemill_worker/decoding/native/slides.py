"""Presentations. A slide is a page, with its speaker's notes as a quotation."""

from collections.abc import Iterator

import anydoc
from lxml import etree

from pagemill_core.document.page import Finding
from pagemill_worker.decoding.native.anydoc_tree import AnydocTree
from pagemill_worker.decoding.native.file import NativeFile, damaged_page
from pagemill_worker.decoding.native.marks import NEW_PAGE, mark_runs
from pagemill_worker.decoding.native.packages import DAMAGED, Package, Xml, reference

_DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
_ODF = "{urn:oasis:names:tc:opendocument:xmlns:%s:1.0}%s"
_DAMAGED_PAGE = damaged_page("this slide is damaged or missing; save the presentation anew")


def read_powerpoint(package: Package, main: str, file: NativeFile) -> None:
    parts = package.related(main, "slide")
    listed = package.xml(main).findall("{*}sldIdLst/{*}sldId")
    are_whole = [_mark(package, parts.get(reference(slide), "")) for slide in listed]
    if not any(are_whole):
        file.pages += [_DAMAGED_PAGE] * len(listed)
        return
    tree = AnydocTree(package.without_media(), file, package)
    slides = _marked(tree)
    for is_whole in are_whole:
        if is_whole:
            file.add_page(tree.nodes(next(slides)))
        else:
            file.pages.append(_DAMAGED_PAGE)


def mark_open_document(content: Xml) -> None:
    for slide in content.findall("{*}body/{*}presentation/{*}page"):
        # As a title, since titles are read first.
        frame = etree.Element(
            _ODF % ("drawing", "frame"), {_ODF % ("presentation", "class"): "title"}
        )
        box = etree.SubElement(frame, _ODF % ("drawing", "text-box"))
        etree.SubElement(box, _ODF % ("text", "p")).text = NEW_PAGE
        slide.insert(0, frame)


def add_marked(tree: AnydocTree, file: NativeFile) -> None:
    for blocks in _marked(tree):
        file.add_page(tree.nodes(blocks))


def add_by_titles(tree: AnydocTree, file: NativeFile, findings: tuple[Finding, ...]) -> None:
    """In the old binary format, a slide without a title joins the one before it."""
    blocks = tree.blocks
    starts = [n for n, block in enumerate(blocks) if n and block.kind == "heading"]
    for start, end in zip([0, *starts], [*starts, len(blocks)], strict=True):
        file.add_page(tree.nodes(blocks[start:end]), () if start else findings)


def _mark(package: Package, part: str) -> bool:
    """False for a slide that anydoc would pass over."""
    try:
        mark_runs(package, [part, *package.related(part, "notesSlide").values()])
        slide = package.xml(part)
    except DAMAGED:
        return False
    if (shapes := slide.find("{*}cSld/{*}spTree")) is None:
        return False
    own = str(shapes.tag).removesuffix("spTree")
    shapes.insert(0, inner := etree.Element(f"{own}sp"))
    for tag in (f"{own}txBody", f"{_DRAWING}p", f"{_DRAWING}r", f"{_DRAWING}t"):
        inner = etree.SubElement(inner, tag)
    inner.text = NEW_PAGE
    package.change(part, slide)
    return True


def _marked(tree: AnydocTree) -> Iterator[list[anydoc.Block]]:
    blocks = tree.blocks
    starts = [n for n, block in enumerate(blocks) if _is_mark(block)]
    for start, end in zip(starts, [*starts[1:], len(blocks)], strict=False):
        yield blocks[start + 1 : end]


def _is_mark(block: anydoc.Block) -> bool:
    if listed := block.list:
        return _is_mark(listed.items[0].blocks[0])
    return any(inline.text == NEW_PAGE for inline in block.content or ())
