"""anydoc's reading of an Office document, as elements."""

from collections.abc import Iterable, Iterator, Sequence

import anydoc

from pagemill_core.errors import CorruptDocument, TooLarge, UnsupportedType
from pagemill_worker.decoding.members import Member
from pagemill_worker.decoding.native.file import NativeFile
from pagemill_worker.decoding.native.marks import unended_shift, with_shifts
from pagemill_worker.decoding.native.packages import Package
from pagemill_worker.markup.tree import Element, Node

_LIST_TYPES = {"lower_alpha": "a", "upper_alpha": "A", "lower_roman": "i", "upper_roman": "I"}


class AnydocTree:
    def __init__(self, data: bytes, file: NativeFile, package: Package | None = None) -> None:
        if not (kind := anydoc.format_from_bytes(data)):
            raise UnsupportedType(
                "this Office file is no text, workbook or slides; export it as PDF"
            )
        try:
            document = anydoc.to_document(data, kind)
        except anydoc.ResourceLimitError as error:
            raise TooLarge(
                f"the document is too large ({error}); split it, or save sheets as CSV"
            ) from None
        except anydoc.EncryptedError:
            raise CorruptDocument("the document is encrypted; save it without a password") from None
        self.kind, self.blocks = kind, document.blocks
        self._file, self._package, self._assets = file, package, document.assets
        self._notes = {note.id: (str(n), note) for n, note in enumerate(document.notes, 1)}
        self._pictures: dict[int, dict[str, str]] = {}

    def nodes(self, blocks: Iterable[anydoc.Block]) -> list[Node]:
        return [node for block in blocks for node in self._block(block)]

    def footnotes(self) -> Iterator[Element]:
        for number, note in self._notes.values():
            first, *rest = self.nodes(note.blocks) or [""]
            mark: list[Node] = [Element("sup", {}, [number]), " "]
            text = first.children if isinstance(first, Element) and first.tag == "p" else [first]
            yield Element("footnote", {}, [Element("p", {}, mark + text), *rest])

    def cell(self, cell: anydoc.Cell, *, is_head: bool = False) -> Element:
        spans = {"rowspan": cell.row_span, "colspan": cell.col_span}
        attributes = {name: str(count) for name, count in spans.items() if count > 1}
        return Element("th" if is_head else "td", attributes, self.nodes(cell.blocks))

    def _block(self, block: anydoc.Block) -> list[Node]:
        match block.kind:
            case "heading":
                return [Element(f"h{min(block.level or 1, 6)}", {}, self._inlines(block.content))]
            case "paragraph":
                return [Element("p", {}, self._inlines(block.content))]
            case "list" if listed := block.list:
                style = {"start": str(listed.start), "type": _LIST_TYPES.get(listed.marker, "")}
                tag = "ul" if listed.marker == "bullet" else "ol"
                return [Element(tag, style, [*map(self._item, listed.items)])]
            case "table" if table := block.table:
                return self._table(table)
            case "block_quote":
                return [Element("blockquote", {}, self.nodes(block.blocks or ()))]
            case "code_block":
                language = {"class": f"language-{block.lang or ''}"}
                return [Element("pre", {}, [Element("code", language, [block.text or ""])])]
            case "math":
                return [Element("math", {"display": "block"}, [block.text or ""])]
        return [Element("hr")]

    def _item(self, item: anydoc.ListItem) -> Element:
        nodes = self.nodes(item.blocks)
        if not (item.marker_label and nodes and isinstance(nodes[0], Element)):
            return Element("li", {}, nodes)
        # Such as "2.1". What is no `li` gets no number of the list's own.
        nodes[0].children.insert(0, f"{item.marker_label} ")
        return Element("div", {}, nodes)

    def _table(self, table: anydoc.Table) -> list[Node]:
        rows = [[slot.cell for slot in row if slot.cell] for row in table.grid]
        if table.kind == "layout":
            return [node for row in rows for cell in row for node in self.nodes(cell.blocks)]
        cells = (
            [self.cell(x, is_head=n < table.header_rows) for x in row] for n, row in enumerate(rows)
        )
        return [Element("table", {}, [Element("tr", {}, [*row]) for row in cells])]

    def _inlines(self, inlines: Sequence[anydoc.Inline] | None) -> list[Node]:
        nodes, shift = [], ""
        for inline in inlines or ():
            nodes += self._inline(inline, shift)
            shift = unended_shift(shift + (inline.text or ""))
        return nodes

    def _inline(self, inline: anydoc.Inline, shift: str) -> list[Node]:
        match inline.kind:
            case "text":
                nodes = with_shifts(shift + (inline.text or ""))
                for tag, name in (
                    ("code", "code"),
                    ("s", "strike"),
                    ("i", "italic"),
                    ("b", "bold"),
                ):
                    nodes = (
                        [Element(tag, {}, nodes)] if getattr(inline.style, name, False) else nodes
                    )
                return nodes
            case "link" if target := inline.target:
                return [Element("a", {"href": target.value}, self._inlines(inline.content))]
            case "image":
                return self._image(inline.source and inline.source.asset_id, inline.alt or "")
            case "note_ref" if inline.note_id in self._notes:
                return [Element("sup", {}, [self._notes[inline.note_id][0]])]
            case "line_break":
                return [Element("br")]
            case "math":
                return [Element("math", {}, [inline.text or ""])]
            case "checkbox":
                return ["☑ " if inline.checked else "☐ "]
        return []

    def _image(self, asset_id: int | None, description: str) -> list[Node]:
        if asset_id is None:
            return [Element("img", {}, [description])] if description else []
        if asset_id not in self._pictures:
            asset, package = self._assets[asset_id], self._package
            if package and asset.origin_part in package.sizes:
                member = package.member(asset.origin_part)
            else:
                member = Member.of(f"picture.{asset.media_type.rpartition('/')[2]}", asset.data)
            self._pictures[asset_id] = self._file.picture(member).attributes
        return [Element("img", self._pictures[asset_id], [description])]
