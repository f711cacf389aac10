"""Settings, read from `PAGEMILL_*` environment variables. docs/settings.md lists them."""

import difflib
import os
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import urlsplit

from platformdirs import user_cache_path
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from pagemill_core.addresses import AllowList
from pagemill_core.as_typed import Keyword, keyword, trimmed
from pagemill_core.errors import SetupError
from pagemill_core.setting_types import Bytes, Days, Origin, Seconds, UserPath, alias, separated_by

PREFIX = "PAGEMILL_"
KIB, MIB, GIB = 2**10, 2**20, 2**30

_Delay = Annotated[Seconds, Field(gt=0)]
_RETRIES = (5, 5 * 60, 30 * 60, *(hours * 3600 for hours in (2, 5, 10, 14, 20, 24)))
_AS_S3_SPELLS_IT = BeforeValidator(lambda name: name and keyword(name).replace("aes", "AES"))


def _url_of(*schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        try:
            parts = urlsplit(url)
            # A list of hosts, as libpq takes for failover, has no single port.
            _ = "," in parts.netloc or parts.port
        except ValueError:
            raise ValueError("must be a URL; percent-encode any password in it") from None
        if parts.scheme not in schemes:
            raise ValueError(f"must be a URL that starts with {schemes[0]}://")
        return url

    return AfterValidator(check)


def _allow_list(entries: str) -> str:
    AllowList(entries)
    return entries


class NodeSettings(BaseSettings):
    """What a process needs even when it never reaches the ledger, as a sidecar does not."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_ignore_empty=True,
        frozen=True,
        str_strip_whitespace=True,
        allow_inf_nan=False,
    )

    default_model: Keyword[str] = "lightonocr-2"
    profiles_file: UserPath | None = None
    server_api_key: str | None = Field(None, repr=False)
    request_timeout_seconds: Seconds = Field(600, gt=0)
    cache_dir: UserPath = user_cache_path("pagemill")
    tesseract_dir: UserPath | None = None
    log_level: Annotated[
        Keyword[Literal["debug", "info", "warning", "error"]], alias(warn="warning")
    ] = "info"
    log_format: Keyword[Literal["json", "console"]] = "json"

    @model_validator(mode="before")
    @classmethod
    def _without_padding(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A blank value counts as unset. The secret key is left alone: a change makes another."""
        values = {
            name: trimmed(value) if isinstance(value, str) and name != "secret_key" else value
            for name, value in given.items()
        }
        return {name: value for name, value in values.items() if value != ""}


class ReadingSettings(NodeSettings):
    """Enough to fetch and read a document."""

    outbound_allow: Annotated[str, AfterValidator(_allow_list)] = ""
    max_document_bytes: Bytes = Field(2 * GIB, gt=0)
    max_pages: int = Field(20_000, gt=0)
    max_megapixels: int = Field(300, gt=0)
    max_tokens: int = Field(16_384, gt=0)
    max_image_size: int = Field(4096, ge=64)
    fetch_timeout_seconds: Seconds = Field(900, gt=0)
    render_timeout_seconds: Seconds = Field(60, gt=0)
    render_memory_bytes: Bytes = Field(4 * GIB, ge=256 * MIB)
    render_processes: Annotated[int | None, alias(auto=None)] = Field(None, gt=0)


class DatabaseSettings(NodeSettings):
    """Enough for migrations and the operator's commands."""

    database_url: Annotated[str, _url_of("postgresql", "postgres", "postgresql+psycopg")] = Field(
        repr=False
    )
    database_connections: int = Field(6, ge=3)


class Settings(DatabaseSettings, ReadingSettings):
    redis_url: Annotated[str, _url_of("redis", "rediss")] = Field(repr=False)
    s3_bucket: str = Field(pattern=r"^[A-Za-z0-9._-]{3,255}$")
    s3_endpoint_url: Annotated[str, _url_of("https", "http")] | None = None
    s3_encryption: Annotated[
        Literal["aws:kms", "aws:kms:dsse", "AES256"] | None, _AS_S3_SPELLS_IT
    ] = None
    s3_kms_key_id: str | None = Field(None, pattern=r"^[!-~]+$")
    secret_key: SecretStr = Field(min_length=32)

    data_disks: Annotated[tuple[UserPath, ...], NoDecode, separated_by(os.pathsep)] = ()
    min_free_bytes: Annotated[Bytes | None, alias(auto=None)] = Field(None, ge=8 * MIB)
    s3_journal_file: UserPath | None = None

    fallback_model: Keyword[str] | None = None
    fallback_wait_seconds: Seconds = Field(600, ge=0)
    quarantine: bool = True
    extraction_model: Keyword[str] | None = None
    cors_origins: Annotated[tuple[Origin, ...], NoDecode, separated_by(",")] = ()

    lease_seconds: Seconds = Field(30, ge=2)
    drain_seconds: Seconds = Field(60, ge=0)
    retention_days: Days = Field(30, ge=0, le=36_500)
    orphan_grace_seconds: Seconds = Field(86_400, gt=0)

    max_json_bytes: Bytes = Field(64 * MIB, gt=0)
    max_pdf_export_pages: int = Field(5000, gt=0)
    max_extraction_pages: int = Field(2000, gt=0)
    max_metadata_bytes: Bytes = Field(16 * KIB, gt=0)
    max_waiting_pages: int = Field(1_000_000, gt=0)

    upload_timeout_seconds: Seconds = Field(3600, gt=0)
    webhook_timeout_seconds: Seconds = Field(15, gt=0)
    webhook_retry_seconds: Annotated[tuple[_Delay, ...], NoDecode, separated_by(",")] = _RETRIES
    source_cache_bytes: Bytes = Field(20 * GIB, gt=0)

    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = Field(None, gt=0, lt=65_536)
    otlp_endpoint: Annotated[str, _url_of("https", "http")] | None = None

    @field_validator("s3_kms_key_id")
    @classmethod
    def _needs_kms(cls, key_id: str | None, others: ValidationInfo) -> str | None:
        if key_id and others.data.get("s3_encryption") == "AES256":
            raise ValueError(f"has no effect while {PREFIX}S3_ENCRYPTION is AES256")
        return key_id


SomeSettings = TypeVar("SomeSettings", bound=NodeSettings)


def load_settings(kind: type[SomeSettings]) -> SomeSettings:
    """Raises a one-line SetupError that never repeats a value, which may be a secret."""
    _refuse_misspellings()
    try:
        return kind()
    except ValidationError as invalid:
        faults = []
        for error in invalid.errors():
            name = PREFIX + str(error["loc"][0]).upper()
            why = error["msg"].removeprefix("Value error, ")
            faults.append(f"{name} is not set" if error["type"] == "missing" else f"{name}: {why}")
        raise SetupError("; ".join(faults) + ". See docs/settings.md.") from None


def _refuse_misspellings() -> None:
    # Only near misses: Kubernetes adds variables such as PAGEMILL_PORT for a service of that name.
    known = [name.upper() for name in Settings.model_fields]
    for variable in os.environ:
        name = variable.removeprefix(PREFIX)
        if name == variable or name in known:
            continue
        if meant := difflib.get_close_matches(name, known, n=1, cutoff=0.88):
            raise SetupError(f"{variable} is not a setting. Did you mean {PREFIX}{meant[0]}?")
