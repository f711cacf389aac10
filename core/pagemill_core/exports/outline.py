"""A job's headings as a tree."""

import re
from collections.abc import Iterable, Sequence

from pagemill_core.document.blocks import Block, Heading
from pagemill_core.document.written import WrittenBlock
from pagemill_core.exports.job_page import JobPage
from pagemill_core.exports.text import spans_text
from pagemill_core.resources import Outline, Section

# The labels of admonitions in English, German, French and Spanish.
_ASIDE = re.compile(
    "(?i)(note|tip|hint|important|warning|caution|attention|danger|notice"
    "|anmerkung|hinweis|tipp|wichtig|warnung|achtung|vorsicht|remarque|astuce|avertissement"
    "|nota|consejo|sugerencia|importante|aviso|advertencia|atención|precaución)[ :.!]*"
)


def outline(pages: Iterable[JobPage]) -> Outline:
    roots: list[Section] = []
    path: list[Section] = []
    part = None
    for summary, page in pages:
        if summary.part != part:
            path, part = [], summary.part
        for block in page.blocks if page else ():
            if not (section := section_of(block, summary.number, path)):
                continue
            while path and path[-1].level >= section.level:
                path.pop()
            (path[-1].sections if path else roots).append(section)
            path.append(section)
    return Outline.model_construct(sections=roots)


def section_of(block: Block, page: int, path: Sequence[Section]) -> Section | None:
    """`path` is the sections that the block stands in, from the outermost."""
    if isinstance(block, Heading):
        level, title = block.level, spans_text(block.spans)
    elif isinstance(block, WrittenBlock) and block.type == "heading":
        # The first release stored only its markdown.
        title = block.markdown.lstrip("#")
        level = len(block.markdown) - len(title)
    else:
        return None
    title, level = " ".join(title.split()), min(max(level, 1), 6)
    # A boxed note has a title, but the text after the box is not about it.
    is_aside = path and level > path[-1].level and _ASIDE.fullmatch(title)
    if is_aside or not title:
        return None
    return Section(title=title, level=level, page=page, bbox=block.bbox, sections=[])
