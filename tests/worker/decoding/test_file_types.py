import gzip
import io
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagemill_core.errors import EmptyFile, UnsupportedType
from pagemill_core.storage.file_types import PDF, sniff
from pagemill_worker.decoding.formats import OPENERS
from tests.support.documents import image_file, text_image, text_pdf, text_picture

A_PDF = text_pdf(["Hello"])


def zipped(**entries):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("format", "subtype"),
    {
        "PNG": "png",
        "JPEG": "jpeg",
        "TIFF": "tiff",
        "JPEG2000": "jp2",
        "WEBP": "webp",
        "AVIF": "avif",
        "BMP": "bmp",
        "GIF": "gif",
    }.items(),
)
def test_an_image_is_known_by_its_bytes(format, subtype):
    assert sniff(text_image("x", format, (32, 32))) == f"image/{subtype}"
    assert f"image/{subtype}" in OPENERS


def test_rarer_spellings_of_a_format_are_known():
    picture = text_picture("x", (32, 32))
    assert sniff(image_file(picture, "TIFF", big_tiff=True)) == "image/tiff"
    assert sniff(image_file(picture, "JPEG2000", no_jp2=True)) == "image/jp2"
    assert sniff(b"\0\0\0\x18ftypmif1\0\0\0\0mif1heic") == "image/heic"


@pytest.mark.parametrize(
    "junk",
    [b"", b"\xef\xbb\xbf", b"HTTP/1.1 200 OK\r\n\r\n", b"<br>Notice", bytes(4000), b"x" * 500],
)
def test_junk_may_come_before_a_pdf(junk):
    assert sniff(junk + A_PDF) == PDF


@pytest.mark.parametrize(
    ("named", "data"),
    {
        "XPS": zipped(**{"Documents/1/a.fpage": ""}),
        "compressed": gzip.compress(A_PDF, compresslevel=0, mtime=0),
        "SVG": b'<?xml version="1.0"?><svg/>',
        "PostScript": b"%!PS-Adobe-3.0",
        "DjVu": b"AT&TFORM\0\0",
        "video": b"\0\0\0\x18ftypisom\0\0\0\0isommp42",
        "base64": b"JVBERi0xLjQK",
        "unknown": bytes(range(256)),
    }.items(),
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_any_other_file_is_refused_by_name(named, data):
    with pytest.raises(UnsupportedType, match=named):
        sniff(data)


@pytest.mark.parametrize(
    ("data", "name", "media_type"),
    [
        (zipped(**{"report.pdf": A_PDF}), "a.pdf", "application/zip"),
        (b"X-Mailer: a\r\nFrom: a@example.com\r\n\r\n" + A_PDF, None, "message/rfc822"),
        (b"Subject: rags\nFrom: the foreman\n", None, "text/plain"),
        (b"BMW says that files start with %PDF-1.7 or so", None, "text/plain"),
        ("a;b".encode("utf-16"), "A.Csv", "text/csv"),
        (b"\n<table><tr><td>1", "export.xls", "text/html"),
        (b"<p align=center>Logo</p>\n\n# Title", "README.md", "text/markdown"),
    ],
    ids=range(7),
)
def test_only_text_goes_by_its_name(data, name, media_type):
    assert sniff(data, name) == media_type


def test_a_web_page_that_is_named_as_a_pdf_is_taken_for_a_failed_download():
    with pytest.raises(UnsupportedType, match="web page"):
        sniff(b"<!DOCTYPE html><html>Sign in", "report.PDF")


def test_an_empty_file_is_called_empty():
    with pytest.raises(EmptyFile):
        sniff(b"")


@given(st.binary(min_size=1))
def test_any_bytes_get_a_type_or_a_refusal(data):
    try:
        media_type = sniff(data)
    except UnsupportedType:
        return
    assert media_type in OPENERS
