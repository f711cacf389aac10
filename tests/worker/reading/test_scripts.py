"""Scans in the scripts that Tesseract reads."""

import io
import threading

import pytest
from PIL import Image, ImageFilter
from rapidfuzz import fuzz

from pagemill_worker.lines.illegible import NEEDS_TESSERACT
from tests.support.documents import drawn_pdf, image_file, scanned
from tests.support.model_server import in_turn
from tests.support.scripts import GREEK, HEBREW, RUSSIAN, UKRAINIAN, VIETNAMESE, written

ENGLISH = (
    "The mill stood where the river narrows, and for",
    "ninety years it turned rags into paper.",
)


def scan(*paragraphs, turn=0):
    painters = [written(lines, 330 - 100 * n) for n, lines in enumerate(paragraphs)]
    return scanned(
        drawn_pdf(lambda c: [paint(c) for paint in painters], size=(400, 380)), turn=turn
    )


def likeness(page, *paragraphs):
    return fuzz.ratio(" ".join(page.markdown.split()), " ".join(sum(paragraphs, ())))


@pytest.mark.parametrize(
    "paragraphs",
    [[UKRAINIAN], [GREEK], [HEBREW], [VIETNAMESE], [RUSSIAN, ENGLISH, GREEK]],
    ids=["Ukrainian", "Greek", "Hebrew", "Vietnamese", "three scripts"],
)
def test_a_scan_is_read_with_no_option(read_with_cpu, paragraphs):
    page = read_with_cpu(scan(*paragraphs))
    assert likeness(page, *paragraphs) >= 99
    assert not page.warnings


@pytest.mark.parametrize("turn", [90, 180, 270])
def test_a_scan_is_turned_upright_for_any_model(read, model, turn):
    model.script = in_turn(" ".join(HEBREW * 2))
    assert read(scan(HEBREW, HEBREW, turn=turn)).rotation == turn


def test_faded_print_is_not_taken_for_blank(read, model):
    model.script = in_turn(" ".join(RUSSIAN * 3))
    picture = Image.open(io.BytesIO(scan(RUSSIAN, RUSSIAN, RUSSIAN))).convert("L")
    faded = picture.filter(ImageFilter.GaussianBlur(1.2)).point(lambda grey: 222 + grey // 16)
    assert read(image_file(faded), verify="off").method == "model"


def test_a_hint_gets_a_word_that_passes_for_latin_read_in_its_own_script(read_with_cpu):
    assert read_with_cpu(scan(("РЕСТОРАН МОСКВА",)), language="RU-ru").markdown.endswith(
        "РЕСТОРАН МОСКВА"
    )


@pytest.mark.parametrize(
    ("reply", "warnings"), [(RUSSIAN, ()), (UKRAINIAN[:1] * 4, ("disagrees",))]
)
def test_the_second_reader_checks_these_scripts(read, model, reply, warnings):
    model.script = in_turn(" ".join(reply))
    page = read(scan(RUSSIAN), changes={"can_loop": False})
    assert page.page.checked_by
    assert page.warnings == warnings


@pytest.mark.parametrize(
    "lines", [RUSSIAN, GREEK, VIETNAMESE], ids=["Russian", "Greek", "Vietnamese"]
)
def test_without_tesseract_the_page_says_what_is_missing(cpu_engine, monkeypatch, tmp_path, lines):
    monkeypatch.delenv("PAGEMILL_TESSERACT_DIR", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    (tmp_path / "scan.png").write_bytes(scan(lines))
    page = cpu_engine.read(Image.open(tmp_path / "scan.png").convert("RGB"), threading.Event())
    assert [finding.detail for finding in page.findings] == [NEEDS_TESSERACT]
