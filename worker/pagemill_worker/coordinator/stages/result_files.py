"""Writing a result's objects. Its markdown and its JSON take one pass over the pages."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import tee, zip_longest

from pagemill_core.exports import json
from pagemill_core.exports.job_page import JobPage
from pagemill_core.exports.markdown import document as markdown
from pagemill_core.exports.markdown.blocks import BESIDE_THE_JOB, FigureLink
from pagemill_core.resources import Job
from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.checked_reads import Checksum
from pagemill_core.storage.upload import Upload
from pagemill_worker.cancellation import Cancellation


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
    pages: Iterable[JobPage],
    cancellation: Cancellation,
    *,
    markdown_key: str,
    json_key: str,
    link: FigureLink = BESIDE_THE_JOB,
    job: Job | None = None,
    notes: Mapping[str, str] | None = None,
) -> dict[str, Checksum]:
    """The JSON is the array of pages, inside `job` if given. The markdown appears last."""
    # The two writers keep step, so that few pages wait between them.
    for_markdown, for_json = tee(_written(page, link) for page in pages)
    array = json.json_array(for_json)
    pieces = zip_longest(
        markdown.markdown_document(for_markdown),
        json.json_document(job, array) if job else array,
        fillvalue=b"",
    )
    with (
        Upload(storage, markdown_key, markdown.MEDIA_TYPE, notes) as markdown_upload,
        Upload(storage, json_key, json.MEDIA_TYPE) as json_upload,
    ):
        markdown_file, json_file = _Summed(markdown_upload), _Summed(json_upload)
        for markdown_piece, json_piece in pieces:
            cancellation.raise_if_cancelled()
            markdown_file.write(markdown_piece)
            json_file.write(json_piece)
        return {json_key: json_file.finish(), markdown_key: markdown_file.finish()}


def write_file(
    storage: Storage, key: str, media_type: str, pieces: Iterable[bytes], cancellation: Cancellation
) -> Checksum:
    with Upload(storage, key, media_type) as upload:
        file = _Summed(upload)
        for piece in pieces:
            cancellation.raise_if_cancelled()
            file.write(piece)
        return file.finish()


def _written(job_page: JobPage, link: FigureLink) -> JobPage:
    """Both files hold each block's markdown, so it is written only once."""
    summary, page = job_page
    if page:
        page = replace(page, blocks=tuple(json.written_block(each, link) for each in page.blocks))
    return JobPage(summary, page)
