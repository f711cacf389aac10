"""Office files, old and new: which reader takes each, and Word's own."""

import io
import re
import zipfile
from collections.abc import Iterator

import msoffcrypto
import olefile

from pagemill_core.document.comments import signed
from pagemill_core.document.page import UNREADABLE, Finding
from pagemill_core.errors import PasswordRequired, UnsupportedType, WrongPassword
from pagemill_worker.decoding.interface import Document
from pagemill_worker.decoding.native import marks, slides, workbooks
from pagemill_worker.decoding.native.anydoc_tree import AnydocTree
from pagemill_worker.decoding.native.file import NativeFile, margin, read_bytes
from pagemill_worker.decoding.native.open_document import read_open_document
from pagemill_worker.decoding.native.packages import Package, attribute, paragraphs
from pagemill_worker.markup.tree import Element, Node

_IMPORTED = Finding(
    UNREADABLE, "Text that Word has yet to import is left out. Open the file, and save it again."
)
_SHIFTS_LOST = Finding(
    UNREADABLE, "Raised and lowered type reads as level in this old format. Save it as .docx."
)
_PICTURES_LOST = Finding(
    UNREADABLE, "The pictures of this old format are left out. Save it as .pptx."
)
# The property sprmCIss of [MS-DOC], set to superscript or subscript.
_SHIFT = re.compile(rb"\x48\x2a[\x01\x02]")


def read_package(package: Package, file: NativeFile) -> None:
    main = next(iter(package.related("", "officeDocument").values()), "")
    if "content.xml" in package.sizes:
        read_open_document(package, file)
    elif "presentation" in main:
        slides.read_powerpoint(package, main, file)
    elif main.endswith(".xml") and "workbook" in main:
        workbooks.read_excel(package, main, file)
    elif main.endswith(".xml"):
        _read_word(package, main, file)
    else:
        _read(AnydocTree(package.without_media(), file, package), file)


def open_compound_file(document: Document) -> NativeFile:
    data, file = read_bytes(document.path), NativeFile()
    with olefile.OleFileIO(io.BytesIO(data)) as streams:
        if streams.exists("__properties_version1.0"):
            raise UnsupportedType("this is an Outlook message; save it as .eml")
        is_encrypted, losses = streams.exists("EncryptedPackage"), _losses(streams)
    if is_encrypted:
        read_package(Package(zipfile.ZipFile(_decrypted(data, document.password))), file)
    else:
        _read(AnydocTree(data, file), file, losses)
    return file


def open_rtf(document: Document) -> NativeFile:
    _read(AnydocTree(marks.marked_rtf(read_bytes(document.path)), file := NativeFile()), file)
    return file


def _decrypted(data: bytes, password: str | None) -> io.BytesIO:
    locked, plain = msoffcrypto.OfficeFile(io.BytesIO(data)), io.BytesIO()
    try:
        # Excel locks a workbook that is only read-only with this well-known word.
        locked.load_key(password=password or "VelvetSweatshop", verify_password=True)
    except msoffcrypto.exceptions.InvalidKeyError:
        if password:
            raise WrongPassword("the password does not open this document") from None
        raise PasswordRequired(
            "the document is encrypted; give its password in the option `password`"
        ) from None
    locked.decrypt(plain)
    return plain


def _read(tree: AnydocTree, file: NativeFile, findings: tuple[Finding, ...] = ()) -> None:
    if tree.kind == "xlsx":
        workbooks.add_sheets(tree, file, findings)
    elif tree.kind == "ppt":
        slides.add_by_titles(tree, file, findings)
    else:
        file.add_flow([*tree.nodes(tree.blocks), *tree.footnotes()], findings)


def _losses(streams: olefile.OleFileIO) -> tuple[Finding, ...]:
    """What an old binary file holds, and anydoc cannot give."""
    if streams.exists("WordDocument"):
        return (_SHIFTS_LOST,) * bool(_SHIFT.search(streams.openstream("WordDocument").read()))
    return (_PICTURES_LOST,) * bool(streams.exists("Pictures") and streams.get_size("Pictures"))


def _read_word(package: Package, main: str, file: NativeFile) -> None:
    def running(kind: str) -> Iterator[Node]:
        parts = package.present(main, kind)
        return margin(kind, (text for part in parts for text in paragraphs(package.xml(part))))

    marks.mark_runs(package, [main, *package.present(main, "footnotes", "endnotes")])
    tree = AnydocTree(package.without_media(), file, package)
    comments = (
        Element("blockquote", {}, [signed(attribute(each, "author"), " ".join(paragraphs(each)))])
        for part in package.present(main, "comments")
        for each in package.xml(part).iter("{*}comment")
    )
    body = [*tree.nodes(tree.blocks), *tree.footnotes(), *comments]
    file.add_flow(
        [*running("header"), *body, *running("footer")],
        [_IMPORTED] * bool(package.present(main, "aFChunk")),
    )
