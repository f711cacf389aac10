"""Every error that a user can meet, each with its public code.

The message is for the user: it names the cause and, where there is one, the remedy.
"""

from typing import ClassVar


class PagemillError(Exception):
    code: ClassVar[str]

    def __init__(self, detail: str) -> None:
        super().__init__(detail)
        self.detail = detail

    @property
    def sentence(self) -> str:
        """The detail for the ledger. It may quote a peer, and so hold NUL or surrogates."""
        text = self.detail.replace("\0", "").encode(errors="replace").decode()
        return text[:1].upper() + text[1:] + ("" if text.endswith(".") else ".")


class SetupError(PagemillError):
    """The process cannot run as it is set up. It stops, with this message as its last line."""

    code = "setup"


class RequestError(PagemillError):
    """Refuses an HTTP request."""

    status: ClassVar[int]
    retry_after: ClassVar[int | None] = None


class Unauthorized(RequestError):
    code, status = "unauthorized", 401


class Forbidden(RequestError):
    code, status = "forbidden", 403


class NotFound(RequestError):
    code, status = "not_found", 404


class RequestTimeout(RequestError):
    code, status = "request_timeout", 408


class NotReady(RequestError):
    code, status = "not_ready", 409


class NoResult(RequestError):
    code, status = "no_result", 409


class InvalidState(RequestError):
    code, status = "invalid_state", 409


class TooLarge(RequestError):
    code, status = "too_large", 413


class UnsupportedType(RequestError):
    code, status = "unsupported_type", 415


class EmptyFile(RequestError):
    code, status = "empty_file", 422


class InvalidOption(RequestError):
    code, status = "invalid_option", 422


class UrlNotAllowed(RequestError):
    code, status = "url_not_allowed", 422


class IdempotencyConflict(RequestError):
    code, status = "idempotency_conflict", 422


class ConversionFailed(RequestError):
    """For other services' protocols, which have no way to say that a job ended in part."""

    code, status = "conversion_failed", 422


class AlreadyConverted(RequestError):
    """Only ever the reason for which a batch skips an input."""

    code, status = "already_converted", 409


class RateLimited(RequestError):
    code, status, retry_after = "rate_limited", 429, 30


class Unavailable(RequestError):
    """Something that the service needs is down. Work waits for it and spends no attempt."""

    code, status, retry_after = "unavailable", 503, 2

    def __init__(self, detail: str, reason: str | None = None) -> None:
        super().__init__(detail)
        self.reason = reason or detail
        """For the operator's log. It may name hosts, which are not for users."""

    def __str__(self) -> str:
        return self.detail if self.reason == self.detail else f"{self.detail} ({self.reason})"


class Healing(Unavailable):
    """What was asked for is lost from storage, and the job has been reopened to make it again."""

    code = "healing"


class JobError(PagemillError):
    """Fails a whole job."""


class CorruptDocument(JobError):
    code = "corrupt_document"


class PasswordRequired(JobError):
    code = "password_required"


class WrongPassword(JobError):
    code = "wrong_password"


class TooManyPages(JobError):
    code = "too_many_pages"


class PageOutOfRange(JobError):
    code = "page_out_of_range"


class FetchFailed(JobError):
    code = "fetch_failed"


class AllPagesFailed(JobError):
    code = "all_pages_failed"


class AllJobsFailed(JobError):
    code = "all_jobs_failed"


class NoDocuments(JobError):
    code = "no_documents"


class OutputFailed(JobError):
    code = "output_failed"


class ExtractionFailed(JobError):
    code = "extraction_failed"


class ExportFailed(PagemillError):
    """Costs that export, and leaves its job as it is."""

    code = "export_failed"


class PageError(PagemillError):
    """Fails one attempt at one page."""


class RenderFailed(PageError):
    code = "render_failed"


class Truncated(PageError):
    code = "truncated"


class Looped(PageError):
    code = "looped"


class EmptyReply(PageError):
    code = "empty_reply"


class BadReply(PageError):
    code = "bad_reply"


class ModelError(PageError):
    code = "model_error"


class Timeout(PageError):
    code = "timeout"


class Interrupted(PageError):
    code = "interrupted"


class SourceLost(JobError, PageError, RequestError):
    """Also refuses a request for a stored file."""

    code, status = "source_lost", 410


class StorageFailed(JobError, PageError):
    """The store works otherwise, but keeps losing or failing this job's objects."""

    code = "storage_failed"


class InternalError(JobError, PageError):
    """A fault of ours that kept recurring. The log has the traceback."""

    code = "internal_error"
