"""Pages as the API shows them, and a job with its pages as one JSON document."""

from collections.abc import Iterable, Iterator

from pagemill_core import resources
from pagemill_core.document.blocks import Block, Code, Heading, Table
from pagemill_core.document.page import Page
from pagemill_core.document.written import WrittenBlock, WrittenCell
from pagemill_core.exports.grid import placed_cells
from pagemill_core.exports.job_page import JobPage
from pagemill_core.exports.markdown.blocks import BESIDE_THE_JOB, FigureLink, block_markdown
from pagemill_core.exports.text import spans_text

MEDIA_TYPE = "application/json"


def json_document(job: resources.Job, pages_array: Iterable[bytes]) -> Iterator[bytes]:
    yield job.model_dump_json().removesuffix("}").encode() + b',"pages":'
    yield from pages_array
    yield b"}\n"


def json_array(pages: Iterable[JobPage]) -> Iterator[bytes]:
    """A page on each line."""
    yield b"["
    for index, page in enumerate(pages):
        yield (b",\n" if index else b"") + page_resource(page).model_dump_json().encode()
    yield b"]"


def page_resource(job_page: JobPage) -> resources.Page:
    markdown, blocks = written_page(job_page.page) if job_page.page else (None, [])
    return resources.Page.model_construct(
        **dict(page_findings(job_page)), markdown=markdown, blocks=blocks
    )


def page_findings(job_page: JobPage) -> resources.PageFindings:
    findings = list(job_page.page.findings) if job_page.page else []
    return resources.PageFindings.model_construct(**dict(job_page.summary), findings=findings)


def written_page(page: Page) -> tuple[str, list[WrittenBlock]]:
    """Its markdown and its blocks, each of which is written once."""
    blocks = list(map(written_block, page.blocks))
    texts = (block.markdown for block in blocks if not page.omits(block))
    return "\n\n".join(filter(None, texts)), blocks


def written_block(block: Block, link: FigureLink = BESIDE_THE_JOB) -> WrittenBlock:
    if isinstance(block, WrittenBlock):
        return block
    return WrittenBlock(
        "text" if block.type == "quotation" or block.type == "rule" else block.type,
        block_markdown(block, link),
        block.bbox,
        block.confidence,
        level=min(block.level, 6) if isinstance(block, Heading) else None,
        cells=_cells(block) if isinstance(block, Table) else None,
        language=block.language if isinstance(block, Code) else None,
    )


def _cells(table: Table) -> tuple[WrittenCell, ...]:
    return tuple(
        WrittenCell(row, column, cell.rowspan, cell.colspan, cell.header, spans_text(cell.spans))
        for row, column, cell in placed_cells(table)
    )
