"""OpenDocument files. anydoc would show what they hide, and run their comments into the text."""

from collections.abc import Iterator

from pagemill_core.document.comments import signed
from pagemill_core.document.page import Finding
from pagemill_core.errors import CorruptDocument
from pagemill_worker.decoding.native import slides, workbooks
from pagemill_worker.decoding.native.anydoc_tree import AnydocTree
from pagemill_worker.decoding.native.file import NativeFile, margin
from pagemill_worker.decoding.native.marks import mark_spans
from pagemill_worker.decoding.native.packages import Package, Xml, attribute
from pagemill_worker.markup.tree import Element, Node


def read_open_document(package: Package, file: NativeFile) -> None:
    if b"encryption-data" in package.read("META-INF/manifest.xml"):
        raise CorruptDocument("the document is encrypted; save it without a password")
    content = package.xml("content.xml")
    hidden, comments = _take_hidden(content), list(_take_comments(content))
    mark_spans(content)
    slides.mark_open_document(content)
    package.change("content.xml", content)
    tree = AnydocTree(package.without_media(), file, package)
    if tree.kind == "odt":
        head, foot = (list(_margin(package, kind)) for kind in ("header", "footer"))
        file.add_flow([*head, *tree.nodes(tree.blocks), *tree.footnotes(), *comments, *foot])
        return
    if tree.kind == "ods":
        workbooks.add_sheets(tree, file, hidden)
    else:
        slides.add_marked(tree, file)
    if file.pages and comments:
        last = file.pages.pop()
        file.add_page([*last.nodes(), *comments], last.findings)


def _take_hidden(content: Xml) -> tuple[Finding, ...]:
    unshown = {
        attribute(style, "name")
        for style in content.iter("{*}style")
        if any(attribute(each, "display") in ("none", "false") for each in style)
    }
    found = []
    for element in list(content.iter("{*}span", "{*}table", "{*}table-row")):
        is_folded = attribute(element, "visibility") in ("collapse", "filter")
        if is_folded or attribute(element, "style-name") in unshown:
            _remove(element)
            found.append(workbooks.HIDDEN_CELLS if is_folded else workbooks.HIDDEN_SHEETS)
    return tuple(dict.fromkeys(found))


def _take_comments(content: Xml) -> Iterator[Node]:
    for note in list(content.iter("{*}annotation")):
        if text := " ".join(_paragraphs(note)):
            yield Element("blockquote", {}, [signed(note.findtext("{*}creator") or "", text)])
            _remove(note)


def _margin(package: Package, kind: str) -> Iterator[Node]:
    if "styles.xml" in package.sizes:
        margins = package.xml("styles.xml").findall(f"{{*}}master-styles/*/{{*}}{kind}")
        yield from margin(kind, (text for each in margins for text in _paragraphs(each)))


def _paragraphs(element: Xml) -> list[str]:
    texts = ("".join(each.itertext()).strip() for each in element.iter("{*}p"))
    return list(filter(None, texts))


def _remove(element: Xml) -> None:
    """Its tail is the text that follows it."""
    element.clear(keep_tail=True)
    element.tag = "removed"
