"""A multipart form, read as it arrives. The file passes through and is never spooled."""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from email.message import Message
from email.utils import collapse_rfc2231_value

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from pagemill_core.errors import InvalidOption, TooLarge

FILE_FIELD = "file"
MOST_FIELDS = 64
# Of a whole form, since `email` takes time that grows with the square of each one's length.
_MOST_DISPOSITION_BYTES = 8192


@dataclass(slots=True)
class Form:
    fields: dict[str, str] = field(default_factory=dict)
    has_file: bool = False
    filename: str | None = None


async def read_form(
    content_type: str,
    chunks: AsyncIterator[bytes],
    *,
    max_field_bytes: int,
    check_fields: Callable[[dict[str, str]], object],
    write_file: Callable[[bytes], Awaitable[None]],
) -> Form:
    """`check_fields` sees the fields that precede the file, so that it can spare the upload."""
    boundary = parse_options_header(content_type)[1].get(b"boundary")
    if not boundary:
        raise InvalidOption("The multipart Content-Type has no boundary. Let your client set it.")
    parts = _Parts(max_field_bytes, check_fields)
    try:
        parser = MultipartParser(
            boundary,
            {
                "on_header_field": parts.header_name,
                "on_header_value": parts.header_value,
                "on_header_end": parts.header_end,
                "on_headers_finished": parts.begin,
                "on_part_data": parts.data,
                "on_part_end": parts.end,
                "on_end": parts.complete,
            },
        )
        async for chunk in chunks:
            parser.write(chunk)
            if parts.file_data:
                await write_file(b"".join(parts.file_data))
                parts.file_data.clear()
    except FormParserError:
        raise InvalidOption("The body is not a valid multipart form.") from None
    if not parts.is_complete:
        raise InvalidOption("The multipart form is cut off. Send it again.")
    return parts.form


class _Parts:
    def __init__(
        self, max_field_bytes: int, check_fields: Callable[[dict[str, str]], object]
    ) -> None:
        self.form = Form()
        self.file_data: list[bytes] = []
        self.is_complete = False
        self._max_field_bytes, self._check_fields = max_field_bytes, check_fields
        self._header_name = self._header_value = self._disposition = b""
        self._name, self._value = "", bytearray()
        self._disposition_bytes = 0

    def header_name(self, data: bytes, start: int, end: int) -> None:
        self._header_name += data[start:end]

    def header_value(self, data: bytes, start: int, end: int) -> None:
        self._header_value += data[start:end]

    def header_end(self) -> None:
        if self._header_name.lower() == b"content-disposition":
            self._disposition = self._header_value
        self._header_name = self._header_value = b""

    def begin(self) -> None:
        self._disposition_bytes += len(self._disposition)
        if self._disposition_bytes > _MOST_DISPOSITION_BYTES:
            raise TooLarge("The names of the form's fields and of its file are too long.")
        self._name, filename = _disposition(self._disposition)
        self._disposition, self._value = b"", bytearray()
        if self._name in self.form.fields or len(self.form.fields) >= MOST_FIELDS:
            raise InvalidOption(f"{self._name[:100]!r} is given twice, or is one field too many.")
        if self._name == FILE_FIELD:
            if self.form.has_file:
                raise InvalidOption("A job takes one file. Submit each file as a job of its own.")
            self.form.has_file, self.form.filename = True, filename
            self._check_fields(self.form.fields)
        elif filename and self._name != "metadata":
            raise InvalidOption(f"The document belongs in `file`, not in {self._name[:100]!r}.")

    def data(self, data: bytes, start: int, end: int) -> None:
        if self._name == FILE_FIELD:
            self.file_data.append(data[start:end])
            return
        self._value += data[start:end]
        if len(self._value) > self._max_field_bytes:
            raise TooLarge(f"{self._name[:100]}: it is larger than any option may be.")

    def end(self) -> None:
        if self._name != FILE_FIELD:
            try:
                self.form.fields[self._name] = self._value.decode()
            except UnicodeDecodeError:
                raise InvalidOption(f"{self._name[:100]}: it is not UTF-8 text.") from None

    def complete(self) -> None:
        self.is_complete = True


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
