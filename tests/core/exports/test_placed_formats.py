"""hOCR and ALTO."""

from types import SimpleNamespace
from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st

from pagemill_core.document.blocks import Paragraph
from pagemill_core.document.lines import PlacedLine, Word
from pagemill_core.document.page import Page
from pagemill_core.document.spans import Span
from pagemill_core.exports.alto import alto_document
from pagemill_core.exports.hocr import hocr_document
from pagemill_core.exports.job_page import JobPage

BOX = (0.1, 0.2, 0.3, 0.25)
SUMMARY = SimpleNamespace(number=3, status="succeeded", warnings=["disagrees"], confidence=0.5)
words = st.lists(st.text("a<>&\"'é中\U0001f600]-", min_size=1, max_size=5), min_size=1, max_size=4)


def parsed(write, page):
    return ElementTree.fromstring(b"".join(write([JobPage(SUMMARY, page)])))


@given(words)
def test_any_words_come_back_with_their_places(texts):
    line = PlacedLine(0, BOX, tuple(Word(text, BOX, 0.9) for text in texts))
    page = Page(size=(1000, 2000), placed=(line,))

    found = parsed(hocr_document, page).findall(".//*[@class='ocrx_word']")
    assert [(x.text, x.get("title")) for x in found] == [
        (text, "bbox 100 400 300 500; x_wconf 90") for text in texts
    ]
    place = {"WC": "0.9", "HPOS": "100", "VPOS": "400", "WIDTH": "200", "HEIGHT": "100"}
    found = parsed(alto_document, page).findall(".//{*}String")
    assert [x.attrib for x in found] == [{"CONTENT": text, **place} for text in texts]


def test_a_page_that_was_never_drawn_has_its_words_and_its_warnings():
    page = Page((Paragraph((Span("Two \0words"),)),))
    alto = parsed(alto_document, page)
    assert [x.attrib for x in alto.findall(".//{*}String")] == [
        {"CONTENT": "Two"},
        {"CONTENT": "\ufffdwords"},
    ]
    assert alto.find(".//{*}Page").get("QUALITY_DETAIL") == "disagrees"
    title = parsed(hocr_document, page).find(".//*[@class='ocr_page']").get("title")
    assert title == 'ppageno 2; x_warnings "disagrees"'
