"""A document that is a ZIP file of XML parts and pictures."""

import io
import posixpath
import re
import zipfile
import zlib
from functools import partial
from urllib.parse import unquote

from lxml import etree

from pagemill_worker.decoding.members import Member
from pagemill_worker.decoding.native.file import MOST_FILE_BYTES, refuse_beyond

Xml = etree._Element

MOST_PART_BYTES = 128 << 20
DAMAGED = (KeyError, zipfile.BadZipFile, zlib.error, etree.XMLSyntaxError)
"""What a part that is missing or unreadable raises."""
_PARSER = etree.XMLParser(resolve_entities=False, no_network=True)
_MEDIA = re.compile(r"(?i)(^|/)(media|pictures|embeddings|objectreplacements|fonts)/")


class Package:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self.sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
        self._changed: dict[str, bytes] = {}
        unpacked = sum(size for name, size in self.sizes.items() if not _MEDIA.search(name))
        refuse_beyond(MOST_FILE_BYTES, unpacked)

    def read(self, name: str) -> bytes:
        refuse_beyond(MOST_PART_BYTES, self.sizes[name])
        return self._changed.get(name) or self._archive.read(name)

    def xml(self, name: str) -> Xml:
        return etree.fromstring(self.read(name), _PARSER)

    def change(self, name: str, root: Xml) -> None:
        self._changed[name] = etree.tostring(root, encoding="utf-8")

    def member(self, name: str) -> Member:
        refuse_beyond(MOST_FILE_BYTES, self.sizes[name])
        return Member(name, self.sizes[name], partial(self._archive.open, name))

    def resolve(self, part: str, link: str) -> str:
        path = posixpath.join(posixpath.dirname(part), unquote(link.partition("#")[0]))
        return posixpath.normpath(path).lstrip("/")

    def related(self, part: str, kind: str) -> dict[str, str]:
        """The parts of one kind that `part` refers to, by the id of the reference."""
        folder, name = posixpath.split(part)
        if (list_ := posixpath.join(folder, "_rels", f"{name}.rels")) not in self.sizes:
            return {}
        return {
            link.get("Id", ""): self.resolve(part, link.get("Target", ""))
            for link in self.xml(list_).iter("{*}Relationship")
            if link.get("Type", "").endswith(f"/{kind}") and link.get("TargetMode") != "External"
        }

    def present(self, part: str, *kinds: str) -> list[str]:
        """The related parts of these kinds that the package really holds."""
        parts = (each for kind in kinds for each in self.related(part, kind).values())
        return [each for each in parts if each in self.sizes]

    def without_media(self) -> bytes:
        """With its changes. Each picture is a mere name, since anydoc would hold them all."""
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as copy:
            for name in self.sizes:
                try:
                    copy.writestr(name, name if _MEDIA.search(name) else self.read(name))
                except DAMAGED:
                    # Slides and sheets fail one by one.
                    if not re.search("(slides|worksheets)/", name):
                        raise
        return packed.getvalue()


def attribute(element: Xml, name: str) -> str:
    """In whichever namespace: strict and transitional files differ in nothing else."""
    found = (value for key, value in element.attrib.items() if key.rpartition("}")[2] == name)
    return next(found, "")


def reference(element: Xml) -> str:
    """Its `r:id`, beside which a plain `id` may stand."""
    return next((value for key, value in element.attrib.items() if key.endswith("}id")), "")


def paragraphs(element: Xml) -> list[str]:
    """Their plain text."""
    runs = (each.iter("{*}t", "{*}tab", "{*}br") for each in element.iter("{*}p"))
    texts = ("".join(piece.text or " " for piece in run).strip() for run in runs)
    return list(dict.fromkeys(filter(None, texts)))
