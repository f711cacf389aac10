"""Writing pages as a markdown object and a JSON object, in one pass."""

from collections.abc import Iterable, Iterator, Mapping

from pagemill_core.resources import Job, Page
from pagemill_core.results import JSON_TYPE, MARKDOWN_TYPE, json_array, json_document, page_markdown
from pagemill_core.storage import Storage, Upload
from pagemill_worker.inference.cancellation import Cancellation


def write_result_files(
    storage: Storage,
    pages: Iterable[Page],
    cancellation: Cancellation,
    *,
    markdown_key: str,
    json_key: str,
    job: Job | None = None,
    notes: Mapping[str, str] | None = None,
) -> None:
    """The JSON is the array of pages, inside `job` if given. The markdown appears last."""
    with Upload(storage, markdown_key, MARKDOWN_TYPE, notes) as markdown:

        def pages_written_as_markdown() -> Iterator[Page]:
            for page in pages:
                cancellation.raise_if_cancelled()
                markdown.write(page_markdown(page))
                yield page

        array = json_array(pages_written_as_markdown())
        with Upload(storage, json_key, JSON_TYPE) as json:
            for piece in json_document(job, array) if job else array:
                json.write(piece)
            json.finish()
        markdown.finish()
