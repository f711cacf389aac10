"""An e-mail is a page, and its attachments follow. A mailbox holds e-mails."""

import email
import email.policy
import mimetypes
import re
from collections.abc import Iterator
from email.message import EmailMessage
from typing import cast
from urllib.parse import unquote

from pagemill_worker.decoding.interface import Document
from pagemill_worker.decoding.members import Member
from pagemill_worker.decoding.native.file import NativeFile, decoded, read_bytes
from pagemill_worker.decoding.native.html import html_nodes
from pagemill_worker.decoding.native.texts import paragraphs_of
from pagemill_worker.markup.tree import Element, Node

_SHOWN_HEADERS = ("From", "To", "Cc", "Bcc", "Date")
_NEXT_IN_MAILBOX = re.compile(rb"(?m)^From \S+ +\w{3} \w{3} [^\n]*\d{4}[^\n]*\n")
_SIGNATURES = re.compile(r"application/(x-)?(pkcs7|pgp)-signature")


def open_mail(document: Document) -> NativeFile:
    data, file = read_bytes(document.path), NativeFile()
    messages = _NEXT_IN_MAILBOX.split(data)[1:] if _NEXT_IN_MAILBOX.match(data) else [data]
    if len(messages) > 1:
        file.members = [Member.of(f"{n}.eml", each) for n, each in enumerate(messages, 1)]
        return file
    message = email.message_from_bytes(messages[0], policy=email.policy.default)
    parts, shown = list(_parts(message)), set[int]()
    by_address = {address: n for n, part in enumerate(parts) for address in _addresses(part)}

    def find(address: str) -> Member | None:
        if (index := by_address.get(unquote(address))) is None:
            return None
        shown.add(index)
        return _member(parts[index], index)

    nodes = list(_heading(message))
    for index, part in enumerate(parts):
        if _is_body(part):
            shown.add(index)
            if part.get_content_subtype() == "html":
                nodes += html_nodes(_text(part), file, find)
            else:
                nodes.append(Element("div", blocks=tuple(paragraphs_of(_text(part)))))
    file.add_flow(nodes)
    file.members += (_member(part, n) for n, part in enumerate(parts) if n not in shown)
    return file


def _heading(message: EmailMessage) -> Iterator[Node]:
    yield Element("h1", {}, [str(message.get("Subject", ""))])
    lines = (f"{name}: {value}" for name in _SHOWN_HEADERS for value in message.get_all(name, []))
    yield Element("p", {}, [node for line in lines for node in (line, Element("br"))])


def _parts(part: EmailMessage) -> Iterator[EmailMessage]:
    kind = part.get_content_type()
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        is_for_programs = _SIGNATURES.fullmatch(kind) or kind in ("text/css", "text/x-amp-html")
        yield from () if is_for_programs else (part,)
        return
    inner = cast(list[EmailMessage], list(part.iter_parts()))
    if kind == "multipart/alternative":
        # They say the same, the richest last. An invitation among them is for the calendar.
        inner = [each for each in inner if each.is_multipart() or _is_body(each)][-1:] or inner
    for each in inner:
        yield from _parts(each)


def _is_body(part: EmailMessage) -> bool:
    is_text = part.get_content_type() in ("text/plain", "text/html")
    return is_text and not (part.is_attachment() or part.get_filename())


def _addresses(part: EmailMessage) -> Iterator[str]:
    if identity := part.get("Content-ID"):
        yield "cid:" + str(identity).strip("<> ")
    if location := part.get("Content-Location"):
        yield unquote(str(location))


def _text(part: EmailMessage) -> str:
    data = cast(bytes, part.get_payload(decode=True))
    try:
        return data.decode(part.get_content_charset("ascii")).replace("\r\n", "\n")
    except (LookupError, UnicodeError):
        return decoded(data).replace("\r\n", "\n")


def _member(part: EmailMessage, index: int) -> Member:
    kind = part.get_content_type()
    name = part.get_filename() or f"attachment-{index}{mimetypes.guess_extension(kind) or ''}"
    if part.is_multipart():
        inner = cast(list[EmailMessage], part.get_payload())
        return Member.of(name, b"".join(each.as_bytes() for each in inner))
    return Member.of(name, cast(bytes, part.get_payload(decode=True)))
