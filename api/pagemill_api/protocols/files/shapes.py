"""Files as both Mistral's and OpenAI's clients expect them: each ignores the other's fields."""

from datetime import timedelta
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from pagemill_api.protocols.foreign_options import ForeignOptions
from pagemill_core.as_typed import Keyword
from pagemill_core.errors import InvalidOption
from pagemill_core.ledger.tenants.files import FILE_ID, StoredFile

Purpose = Keyword[Literal["ocr", "user_data", "vision", "assistants"]]

LONGEST_LIFETIME = timedelta(days=30)


class UploadFields(ForeignOptions):
    UNSUPPORTED: ClassVar[dict[str, list[Any]]] = {
        "visibility": ["workspace"],
        "expires_after[anchor]": ["created_at"],
    }

    purpose: Purpose = "ocr"
    expiry: int | None = Field(None, ge=1, le=10**6, description="Hours to keep the file.")
    seconds: int | None = Field(None, ge=1, le=10**9, alias="expires_after[seconds]")

    def lifetime(self, retention_days: float) -> timedelta:
        """The operator's limit on how long documents are kept holds for files as well."""
        longest = min(timedelta(days=retention_days) or LONGEST_LIFETIME, LONGEST_LIFETIME)
        asked = timedelta(seconds=self.seconds or 3600 * (self.expiry or 0))
        if asked > longest:
            raise InvalidOption(
                f"{'expires_after' if self.seconds else 'expiry'}: this deployment keeps a file "
                f"for at most {longest / timedelta(hours=1):g} hours."
            )
        return asked or longest


class FileQuery(BaseModel):
    """Mistral's clients page with `page` and `page_size`, OpenAI's with `after` and `limit`."""

    model_config = ConfigDict(extra="forbid")

    purpose: Purpose | None = None
    page: int = Field(0, ge=0, le=10**9)
    page_size: int = Field(100, ge=1, le=10_000)
    after: str | None = Field(None, pattern=f"^{FILE_ID}$")
    limit: int | None = Field(None, ge=1, le=10_000)
    order: Keyword[Literal["desc"]] = "desc"
    include_total: bool = True


class File(BaseModel):
    id: str
    object: Literal["file"] = "file"
    bytes: int
    filename: str
    purpose: str
    mimetype: str = Field(description="Told from the bytes.")
    signature: str = Field(description="SHA-256.")
    created_at: int
    expires_at: int
    deleted: Literal[False] = False
    sample_type: Literal["ocr_input"] = "ocr_input"
    source: Literal["upload"] = "upload"
    status: Literal["processed"] = "processed"

    @classmethod
    def of(cls, file: StoredFile) -> Self:
        return cls(
            id=file.id,
            bytes=file.source.size,
            filename=file.filename,
            purpose=file.purpose,
            mimetype=file.source.media_type,
            signature=file.source.digest,
            created_at=int(file.created_at.timestamp()),
            expires_at=int(file.expires_at.timestamp()),
        )


class FileList(BaseModel):
    object: Literal["list"] = "list"
    data: list[File]
    total: int
    has_more: bool


class DeletedFile(BaseModel):
    id: str
    object: Literal["file"] = "file"
    deleted: Literal[True] = True


class SignedUrl(BaseModel):
    url: str
