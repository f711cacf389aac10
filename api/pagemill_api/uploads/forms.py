"""A multipart form, read as it arrives. The file passes through and is never spooled."""

from collections.abc import Awaitable, Callable
from email.message import Message
from email.utils import collapse_rfc2231_value

from pydantic import BaseModel
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from pagemill_api.context import Context
from pagemill_api.options import parse_options
from pagemill_api.uploads.bodies import document_chunks
from pagemill_core.errors import InvalidOption, TooLarge
from pagemill_core.settings import KIB

FILE_FIELD = "file"
MOST_FIELDS = 64
# Of a whole form, since `email` takes time that grows with the square of each one's length.
_MOST_DISPOSITION_BYTES = 8192


class Form:
    """What the parser has found so far."""

    def __init__(self, options: type[BaseModel], max_field_bytes: int) -> None:
        self.fields: dict[str, str] = {}
        self.filename: str | None = None
        self.file_data: list[bytes] = []
        self.has_file = self.is_complete = False
        self._options, self._max_field_bytes = options, max_field_bytes
        self._header_name = self._header_value = self._disposition = b""
        self._name, self._value = "", bytearray()
        self._disposition_bytes = 0

    def parser(self, boundary: bytes) -> MultipartParser:
        return MultipartParser(
            boundary,
            {
                "on_header_field": self._add_to_header_name,
                "on_header_value": self._add_to_header_value,
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin_part,
                "on_part_data": self._add_to_part,
                "on_part_end": self._end_part,
                "on_end": self._end,
            },
        )

    def _add_to_header_name(self, data: bytes, start: int, end: int) -> None:
        self._header_name += data[start:end]

    def _add_to_header_value(self, data: bytes, start: int, end: int) -> None:
        self._header_value += data[start:end]

    def _end_header(self) -> None:
        if self._header_name.lower() == b"content-disposition":
            self._disposition = self._header_value
        self._header_name = self._header_value = b""

    def _begin_part(self) -> None:
        self._disposition_bytes += len(self._disposition)
        if self._disposition_bytes > _MOST_DISPOSITION_BYTES:
            raise TooLarge("The names of the form's fields and of its file are too long.")
        self._name, filename = _disposition(self._disposition)
        self._disposition, self._value = b"", bytearray()
        if self._name in self.fields or len(self.fields) >= MOST_FIELDS:
            raise InvalidOption(f"{self._name[:100]!r} is given twice, or is one field too many.")
        if self._name == FILE_FIELD:
            if self.has_file:
                raise InvalidOption("A job takes one file. Submit each file as a job of its own.")
            self.has_file, self.filename = True, filename
            parse_options(self._options, self.fields)
        elif filename and self._name not in ("metadata", "schema"):
            raise InvalidOption(f"The document belongs in `file`, not in {self._name[:100]!r}.")

    def _add_to_part(self, data: bytes, start: int, end: int) -> None:
        if self._name == FILE_FIELD:
            self.file_data.append(data[start:end])
            return
        self._value += data[start:end]
        if len(self._value) > self._max_field_bytes:
            raise TooLarge(f"{self._name[:100]}: it is larger than any option may be.")

    def _end_part(self) -> None:
        if self._name != FILE_FIELD:
            try:
                self.fields[self._name] = self._value.decode()
            except UnicodeDecodeError:
                raise InvalidOption(f"{self._name[:100]}: it is not UTF-8 text.") from None

    def _end(self) -> None:
        self.is_complete = True


async def read_form(
    context: Context,
    options: type[BaseModel],
    max_field_bytes: int,
    write_file: Callable[[bytes], Awaitable[None]],
) -> Form:
    """Fields that precede the file are checked as `options` at once, which may spare the upload."""
    content_type = context.request.headers.get("content-type")
    if not (boundary := parse_options_header(content_type)[1].get(b"boundary")):
        raise InvalidOption("The multipart Content-Type has no boundary. Let your client set it.")
    form, spare = Form(options, max_field_bytes), 2 * max(max_field_bytes, 32 * KIB)
    try:
        parser = form.parser(boundary)
        async for chunk in document_chunks(
            context.request, context.settings, context.max_document_bytes, spare
        ):
            parser.write(chunk)
            if form.file_data:
                await write_file(b"".join(form.file_data))
                form.file_data.clear()
    except FormParserError:
        raise InvalidOption("The body is not a valid multipart form.") from None
    if not form.is_complete:
        raise InvalidOption("The multipart form is cut off. Send it again.")
    return form


def _disposition(raw: bytes) -> tuple[str, str | None]:
    """The field's name and the file's. Clients send raw UTF-8, Latin-1, or `filename*=`."""
    try:
        text = raw.decode()
    except UnicodeDecodeError:
        text = raw.decode("latin-1")
    header = Message()
    header["Content-Disposition"] = text
    try:
        # An extended parameter comes after a plain one of the same name, and so wins.
        parameters = {
            name: collapse_rfc2231_value(value) if isinstance(value, tuple) else value
            for name, value in header.get_params([], header="Content-Disposition")
        }
    except (TypeError, ValueError):
        raise InvalidOption("A part of the form has a malformed Content-Disposition.") from None
    return parameters.get("name", ""), parameters.get("filename") or None
