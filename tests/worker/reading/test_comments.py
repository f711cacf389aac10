"""What readers have written on a PDF."""

import io

import pikepdf
import pytest

from tests.support.documents import PROSE, text_pdf


def annotated(text, kind, **entries):
    with pikepdf.open(io.BytesIO(text_pdf([text]))) as pdf:
        note = pikepdf.Dictionary(Subtype=pikepdf.Name(kind), Rect=[72, 72, 300, 100], **entries)
        pdf.pages[0].Annots = [pdf.make_indirect(note)]
        pdf.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("kind", ["/Text", "/FreeText"])
@pytest.mark.parametrize("text", ["", PROSE], ids=["blank", "written"])
def test_a_comment_comes_back_once(read_with_cpu, kind, text):
    page = read_with_cpu(annotated(text, kind, Contents="Pay 40, not 50.", T="Clerk"))
    assert page.markdown.count("Pay 40, not 50.") == 1
    # Free text is drawn on the page, and read there.
    assert kind == "/FreeText" or page.markdown.endswith("> Comment by Clerk: Pay 40, not 50.")
    assert page.method != "blank"


def test_a_hidden_comment_stays_hidden(read_with_cpu):
    assert "Pay" not in read_with_cpu(annotated(PROSE, "/Text", Contents="Pay", F=2)).markdown


def test_a_pinned_file_is_warned_of(read_with_cpu):
    assert read_with_cpu(annotated(PROSE, "/FileAttachment")).warnings == ("attachments",)
