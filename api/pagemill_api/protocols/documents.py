"""The three ways in which a JSON request names its document, and the job that each becomes."""

import hashlib
from dataclasses import dataclass, field

from anyio import to_thread

from pagemill_api.context import Context
from pagemill_api.options import JobOptions, JsonSubmission, parse_options
from pagemill_api.protocols.files.signed_urls import SIGNED_URL, signed_file
from pagemill_api.uploads.submission import Submission
from pagemill_core.base64_text import decode_base64
from pagemill_core.ledger.tenants.files import StoredFile, find_file


@dataclass(frozen=True, slots=True)
class Inline:
    base64: str = field(repr=False)
    filename: str | None

    def identify(self) -> tuple[str, int | None]:
        digest, size = hashlib.sha256(), 0
        for piece in decode_base64(self.base64):
            digest.update(piece)
            size += len(piece)
        return digest.hexdigest(), size

    async def submit(self, submission: Submission, options: JobOptions) -> str:
        return await submission.record_base64(options, self.base64, self.filename)


@dataclass(frozen=True, slots=True)
class Uploaded:
    file: StoredFile

    def identify(self) -> tuple[str, int | None]:
        return self.file.source.digest, self.file.source.size

    async def submit(self, submission: Submission, options: JobOptions) -> str:
        return await submission.record_copy(options, self.file.source, self.file.filename)


@dataclass(frozen=True, slots=True)
class Remote:
    url: str = field(repr=False)
    filename: str | None

    def identify(self) -> tuple[str, int | None]:
        return repr((self.url, self.filename)), None

    async def submit(self, submission: Submission, options: JobOptions) -> str:
        named = options.model_copy(update={"filename": self.filename})
        return await submission.record_url(named, self.url)


Document = Inline | Uploaded | Remote
"""`identify` gives what tells it from other documents, and its size in bytes if that is known."""


async def document_in_file(context: Context, file_id: str) -> Document:
    file = await to_thread.run_sync(find_file, context.database, context.tenant_id, file_id)
    return Uploaded(file)


async def document_at(context: Context, url: str, filename: str | None = None) -> Document:
    if url.startswith("data:"):
        return Inline(url, filename)
    # For the checks that any job's `url` gets.
    parse_options(JsonSubmission, {"url": url})
    if signed := SIGNED_URL.fullmatch(url):
        file = await to_thread.run_sync(signed_file, context.services, signed[1], signed[2])
        return await document_in_file(context, file.id)
    return Remote(url, filename)
