"""What a RunPod job asks for, and its document as a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any, Self
from urllib.parse import unquote, urlsplit

from pydantic import ConfigDict, Field, ValidationError

from pagemill_core.addresses import AllowList
from pagemill_core.as_typed import Url
from pagemill_core.base64_text import decode_base64
from pagemill_core.errors import InvalidOption
from pagemill_core.page_options import PageOptions, ReadingOptions
from pagemill_core.settings import ReadingSettings
from pagemill_core.storage.sources import SourceMeter
from pagemill_worker.cancellation import Cancellation
from pagemill_worker.coordinator.downloads import download, refuse_web_page
from pagemill_worker.decoding.interface import Document
from pagemill_worker.profiles.profile import Profile

_NEED_THE_SERVICE = ("fallback_model", "figures", "exports")


class JobInput(ReadingOptions):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    url: Url | None = Field(None, repr=False)
    base64: str | None = Field(None, repr=False)
    filename: str | None = None
    pages: str | None = None
    password: str | None = Field(None, repr=False)

    @classmethod
    def parse(cls, given: Any, profile: Profile, settings: ReadingSettings) -> Self:
        if not isinstance(given, dict):
            raise InvalidOption("`input` must be an object with `url` or `base64`.")
        try:
            asked = cls.model_validate({k: v for k, v in given.items() if v not in (None, "")})
        except ValidationError as invalid:
            faults = (f"{error['loc'][0]}: {error['msg']}" for error in invalid.errors())
            raise InvalidOption("; ".join(faults)) from None
        if (asked.url is None) == (asked.base64 is None):
            raise InvalidOption("Give exactly one of `url` and `base64`.")
        if asked.prompt and not profile.takes_prompt:
            raise InvalidOption(f"prompt: the model {profile.name} takes none. Leave it out.")
        for name in _NEED_THE_SERVICE:
            if getattr(asked, name):
                raise InvalidOption(
                    f"{name}: only the whole service has this, and not this worker."
                )
        limits = {"max_tokens": settings.max_tokens, "image_size": settings.max_image_size}
        for name, limit in limits.items():
            if (getattr(asked, name) or 0) > limit:
                raise InvalidOption(f"{name}: this worker allows at most {limit}.")
        return asked

    def page_options(self) -> PageOptions:
        return PageOptions(**self.model_dump(include=set(ReadingOptions.model_fields)))

    @contextmanager
    def document(self, settings: ReadingSettings, cancellation: Cancellation) -> Iterator[Document]:
        with NamedTemporaryFile(prefix="pagemill-document-") as file:
            writer, name = _FileWriter(file, settings.max_document_bytes), self.filename
            if self.url and not self.url.startswith("data:"):
                allowed, seconds = (
                    AllowList(settings.outbound_allow),
                    settings.fetch_timeout_seconds,
                )
                download(self.url, writer, allowed, seconds, cancellation)
                name = name or unquote(urlsplit(self.url).path)
                refuse_web_page(writer.describe(name), name)
            else:
                for piece in decode_base64(self.base64 or self.url or ""):
                    writer.write(piece)
            file.flush()
            yield Document(Path(file.name), writer.describe(name).media_type, self.password)


class _FileWriter(SourceMeter):
    def __init__(self, file: IO[bytes], max_bytes: int) -> None:
        super().__init__("", max_bytes=max_bytes)
        self._file = file

    def write(self, data: bytes | bytearray) -> None:
        super().write(data)
        self._file.write(data)
