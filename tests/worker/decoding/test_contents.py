"""All the pages of a file, and of the files inside it."""

import io
import zipfile

import pikepdf
import pytest
from PIL import Image

from pagemill_core.errors import CorruptDocument, EmptyFile, TooLarge
from pagemill_worker.cancellation import Cancellation
from pagemill_worker.decoding.contents import list_parts
from pagemill_worker.decoding.interface import ImageRule
from tests.support.documents import image_file, text_pdf, text_picture
from tests.support.office import mail, zipped

PDF = text_pdf(["One", "Two"])


@pytest.fixture
def parts(decoder, document):
    def parts(data):
        found = list_parts(decoder, document(data), Cancellation(), most_bytes=4 << 30)
        return [(part.name, None if part.is_unopened else part.pages) for part in found]

    return parts


def test_members_follow_in_natural_order_and_fail_alone(parts):
    letter = bytes(mail("Hello", attachments={"b.pdf": PDF, "a.zip": zipped({"x.txt": "x"})}))
    entries = {"Page 10.pdf": PDF, "page 2.pdf": PDF[:99], "in/ü.eml": letter, "in/": b""}
    assert parts(zipped(entries | {"__MACOSX/._a.pdf": b"\0", ".DS_Store": b"\0"})) == [
        ("in/ü.eml", 1),
        ("in/ü.eml/b.pdf", 2),
        ("in/ü.eml/a.zip/x.txt", 1),
        ("page 2.pdf", None),
        ("Page 10.pdf", 2),
    ]


def test_a_pdfs_attached_documents_follow_its_pages(parts):
    with pikepdf.open(io.BytesIO(text_pdf(["Cover"]))) as pdf:
        pdf.attachments["survey.pdf"], pdf.attachments["factur-x.xml"] = PDF, b"<a/>"
        pdf.save(file := io.BytesIO())
    assert parts(file.getvalue()) == [(None, 1), ("survey.pdf", 2)]


def test_a_mailbox_holds_its_messages(parts):
    message = b"From mill@example.com Mon Mar  2 09:00:00 2026\n" + bytes(mail("Hello")) + b"\n"
    assert parts(message * 2) == [("1.eml", 1), ("2.eml", 1)]


def test_an_archive_of_nothing_is_called_empty(parts):
    with pytest.raises(EmptyFile):
        parts(zipped({}))


def nested(depth):
    return zipped({"a.zip": nested(depth - 1)}) if depth else zipped({"a.txt": "a"})


def swelling():
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.txt", "a")
        archive.filelist[0].file_size = 1 << 30
    return zipped({"inner.zip": file.getvalue()})


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (nested(5), "deep"),
        (zipped({f"{n}.txt": "a" for n in range(10_001)}), "number more"),
        (swelling(), "unpack to more"),
    ],
    ids=["depth", "count", "size"],
)
def test_past_a_limit_the_whole_is_refused(parts, data, cause):
    with pytest.raises(TooLarge, match=cause):
        parts(data)


@pytest.mark.parametrize("format", ["GIF", "WEBP", "PNG", "AVIF"])
def test_every_picture_of_an_animation_is_a_page(decoder, document, format):
    frames = [text_picture("Page", (200, 80), paper=paper) for paper in (255, 200, 150)]
    file = document(image_file(frames[0], format, save_all=True, append_images=frames[1:]))
    assert decoder.survey(file).pages == 3
    (image,) = decoder.render(file, 2, ImageRule(encoding="png"), tiles=False).images
    assert abs(Image.open(io.BytesIO(image.data)).convert("L").getpixel((2, 2)) - 200) < 5


def test_a_pdf_that_is_cut_off_within_an_update_is_refused(decoder, document):
    update = b"\n99 0 obj\n<< /Length 500 >>\nstream\nBT (The new price"
    with pytest.raises(CorruptDocument, match="older revision"):
        decoder.survey(document(PDF + update))
    assert (
        decoder.survey(document(PDF + b"\n<html>Served in 2 ms</html>" + bytes(70_000))).pages == 2
    )
