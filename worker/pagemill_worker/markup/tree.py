"""The elements of a tagged text, however badly they are nested."""

from collections.abc import Container
from dataclasses import dataclass, field

from pagemill_core.document.blocks import Block

MAX_DEPTH = 32
"""Deeper elements become siblings, which bounds both recursion and the search for an open tag."""


@dataclass(slots=True)
class Element:
    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: list["Element | str"] = field(default_factory=list)
    blocks: tuple[Block, ...] | None = None
    """What stands in its place, where that has been read some other way."""

    def elements(self) -> list["Element"]:
        return [child for child in self.children if isinstance(child, Element)]

    def own_text(self) -> str:
        return "".join(child for child in self.children if isinstance(child, str))


Node = Element | str


class TreeBuilder:
    def __init__(self) -> None:
        self.root = Element("")
        self._open = [self.root]

    @property
    def current(self) -> Element:
        return self._open[-1]

    def is_open(self, tag: str) -> bool:
        return any(element.tag == tag for element in self._open)

    def add(self, child: Node) -> None:
        if child:
            self.current.children.append(child)

    def open(self, element: Element) -> None:
        del self._open[MAX_DEPTH:]
        self.add(element)
        self._open.append(element)

    def close(self, tags: Container[str], within: Container[str] = ()) -> bool:
        """Closes the innermost of `tags`, looking no further out than the innermost of `within`."""
        for depth in range(len(self._open) - 1, 0, -1):
            if self._open[depth].tag in tags:
                del self._open[depth:]
                return True
            if self._open[depth].tag in within:
                break
        return False

    def close_all(self) -> None:
        del self._open[1:]
