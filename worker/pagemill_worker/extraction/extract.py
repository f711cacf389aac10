"""An extraction's steps, in order. They need pages and a model server, and no ledger.

cut     parts.py: as many pages as fit the model's context
ask     asking.py: structured output, held to shapes.py's form of the schema
ground  grounding.py: where the part prints each value
merge   merging.py: one answer from those of all parts
report  report.py: the data, checked against the user's schema, and what calls for a person
"""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from pagemill_core.document.page import Page
from pagemill_core.resources import Fields
from pagemill_worker.extraction.asking import Question
from pagemill_worker.extraction.grounding import Tree, traced
from pagemill_worker.extraction.merging import merged
from pagemill_worker.extraction.parts import Part, parts_of
from pagemill_worker.extraction.printed_text import PrintedText
from pagemill_worker.extraction.report import report


def extract(
    question: Question, pages: Iterable[tuple[int, Page | None]], *, parts_at_once: int
) -> Fields:
    """A page that is None was not read. Memory holds the values, and a few parts."""
    unread: list[int] = []

    def read_pages() -> Iterator[tuple[int, Page]]:
        for number, page in pages:
            if page:
                yield number, page
            else:
                unread.append(number)

    def read(part: Part) -> list[Tree]:
        answers = question.answers(part)
        return [traced(answer, question.shape, PrintedText(own.pages)) for own, answer in answers]

    nothing: object = [] if question.shape.get("type") == "array" else {}
    tree = traced(nothing, question.shape, PrintedText({}))
    ahead: deque[Future[list[Tree]]] = deque()
    with ThreadPoolExecutor(parts_at_once) as threads:
        try:
            parts = parts_of(read_pages(), question.part_tokens)
            while (part := next(parts, None)) or ahead:
                if part:
                    ahead.append(threads.submit(read, part))
                if not part or len(ahead) == 2 * parts_at_once:
                    for later in ahead.popleft().result():
                        tree = merged(tree, later)
        except BaseException:
            question.cancellation.cancel()
            raise
    return report(tree, question.schema, unread)
