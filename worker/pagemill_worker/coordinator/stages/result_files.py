"""Writing pages as a markdown object and a JSON object, in one pass."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping

from pagemill_core.resources import Job, Page
from pagemill_core.results import JSON_TYPE, MARKDOWN_TYPE, json_array, json_document, page_markdown
from pagemill_core.storage.bucket import Storage, Upload
from pagemill_core.storage.checked_reads import Checksum
from pagemill_worker.model_client.cancellation import Cancellation


class _Summed:
    def __init__(self, upload: Upload) -> None:
        self._upload, self._size, self._digest = upload, 0, hashlib.sha256()

    def write(self, data: bytes) -> None:
        self._size += len(data)
        self._digest.update(data)
        self._upload.write(data)

    def finish(self) -> Checksum:
        self._upload.finish()
        return Checksum(self._size, self._digest.hexdigest())


def write_result_files(
    storage: Storage,
    pages: Iterable[Page],
    cancellation: Cancellation,
    *,
    markdown_key: str,
    json_key: str,
    job: Job | None = None,
    notes: Mapping[str, str] | None = None,
) -> dict[str, Checksum]:
    """The JSON is the array of pages, inside `job` if given. The markdown appears last."""
    with (
        Upload(storage, markdown_key, MARKDOWN_TYPE, notes) as markdown_upload,
        Upload(storage, json_key, JSON_TYPE) as json_upload,
    ):
        markdown, json = _Summed(markdown_upload), _Summed(json_upload)

        def pages_written_as_markdown() -> Iterator[Page]:
            for page in pages:
                cancellation.raise_if_cancelled()
                markdown.write(page_markdown(page))
                yield page

        array = json_array(pages_written_as_markdown())
        for piece in json_document(job, array) if job else array:
            json.write(piece)
        return {json_key: json.finish(), markdown_key: markdown.finish()}
