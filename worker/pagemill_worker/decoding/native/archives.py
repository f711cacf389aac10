"""A ZIP file: an archive of documents, or one document in many parts."""

import re
import zipfile
from contextlib import ExitStack, suppress
from functools import partial
from typing import IO

from pagemill_core.errors import PasswordRequired, UnsupportedType, WrongPassword
from pagemill_worker.decoding.interface import Document
from pagemill_worker.decoding.members import Member, in_natural_order
from pagemill_worker.decoding.native.epub import read_epub
from pagemill_worker.decoding.native.file import NativeFile
from pagemill_worker.decoding.native.office import read_package
from pagemill_worker.decoding.native.packages import Package

_ENCRYPTED, _NAMED_IN_UTF8 = 0x1, 0x800
_AES = 99
_LEFT_BY_SYSTEMS = re.compile(
    r"(^|/)(__MACOSX/|\._|~\$|(\.DS_Store|Thumbs\.db|desktop\.ini)$)|/$", re.IGNORECASE
)


def open_zip(document: Document) -> NativeFile:
    with ExitStack() as on_failure:
        file = NativeFile(handle=on_failure.enter_context(document.path.open("rb")))
        assert file.handle
        archive = zipfile.ZipFile(file.handle)
        names = set(archive.namelist())
        if "META-INF/container.xml" in names:
            read_epub(Package(archive), file)
        elif "[Content_Types].xml" in names or {"content.xml", "META-INF/manifest.xml"} <= names:
            read_package(Package(archive), file)
        else:
            file.members = _members(archive, document.password)
        on_failure.pop_all()
    return file


def _members(archive: zipfile.ZipFile, password: str | None) -> list[Member]:
    entries = [entry for entry in archive.infolist() if not _LEFT_BY_SYSTEMS.search(_name(entry))]
    if entries and all(entry.flag_bits & _ENCRYPTED for entry in entries):
        # As the job's own error, which a retry with the password can mend.
        _open(archive, entries[0], password).close()
    members = (Member(_name(x), x.file_size, partial(_open, archive, x, password)) for x in entries)
    return in_natural_order(list(members))


def _name(entry: zipfile.ZipInfo) -> str:
    name = entry.filename
    if not entry.flag_bits & _NAMED_IN_UTF8:
        with suppress(UnicodeError):  # macOS and Linux write UTF-8, and do not say so.
            name = name.encode("cp437").decode()
    return name.replace("\\", "/")


def _open(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, password: str | None) -> IO[bytes]:
    if entry.compress_type == _AES:
        raise UnsupportedType("the archive is encrypted with AES; unpack it, and send its files")
    if entry.flag_bits & _ENCRYPTED and not password:
        raise PasswordRequired(
            "the archive is encrypted; give its password in the option `password`"
        )
    try:
        return archive.open(entry, pwd=password.encode() if password else None)
    except NotImplementedError:
        raise UnsupportedType("it is packed in a rare way; pack it again with Deflate") from None
    except RuntimeError:
        raise WrongPassword("the password does not open this archive") from None
