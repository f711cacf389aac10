"""A model's markdown to blocks."""

from pagemill_core.blocks import Block
from pagemill_worker.markdown.escape import printable


def read_markdown(source: str) -> list[Block]:
    parts = printable(source).replace("<!--", "&lt;!--").split("\n\n")
    return [Block("text", part.strip()) for part in parts if part.strip()]
