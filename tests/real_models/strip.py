"""The page that every real model reads."""

from rapidfuzz import fuzz

from tests.support.documents import text_pdf

TEXT = "The ferry left Oslo on 14 March with 2,750 crates of pears."
# A model's time grows with the image's area, counted in tiles.
STRIP = text_pdf([TEXT], size=(612, 150))


def assert_recognised(page):
    assert (page["status"], page["method"], page["warnings"]) == ("succeeded", "model", []), page
    assert fuzz.ratio(page["markdown"].strip(), TEXT) >= 95, page["markdown"]
    assert "2,750" in page["markdown"], page["markdown"]
    assert page["usage"]["completion_tokens"] > 0, page


def assert_granite_read(page):
    assert_recognised(page)
    # Boxes are special tokens, which each server must be told not to hide.
    assert page["blocks"][0]["bbox"], page
