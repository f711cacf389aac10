"""`pagemill convert --format`."""

import json
from pathlib import Path

import pytest

from tests.support.files import write
from tests.support.numbered_pages import numbered_document, text_of

pytestmark = pytest.mark.usefixtures("client")


def test_every_format_is_written_and_then_up_to_date(command):
    write({"in/a.tif": numbered_document(2)})
    arguments = "convert", "in", "-o", "in", "--format", "MD, txt,json,chunks,pdf,hocr,alto"

    assert command(*arguments).status == 0
    suffixes = {"", ".md", ".txt", ".json", ".chunks.json", ".pdf", ".hocr", ".alto.xml"}
    assert {path.name for path in Path("in").glob("a*")} == {f"a.tif{x}" for x in suffixes}
    assert "1 file up to date." in command(*arguments).err


def test_one_format_goes_to_standard_output(command):
    write({"a.tif": numbered_document(1)})
    assert command("convert", "a.tif", "--format", "txt").out == f"{text_of(1)}\n\f"
    chunks = json.loads(command("convert", "a.tif", "--format", "chunks", "--max-chars", 200).out)
    assert chunks["items"][0]["markdown"] == text_of(1)


def test_an_export_that_fails_costs_no_other_and_no_input_is_replaced(command):
    write({"in/a": b"Typed.", "in/a.txt": b"Mine."})
    ran = command("convert", "in", "-o", "in", "--format", "txt,pdf")
    assert (ran.status, "in/a: pdf: export_failed: Only PDFs and images" in ran.err) == (1, True)
    assert (Path("in/a.txt").read_text(), Path("in/a~2.txt").read_text()) == ("Mine.", "Typed.\n\f")


@pytest.mark.parametrize(
    "flags",
    [["--format", "docx"], ["--format", "pdf"], ["--format", "md,txt"], ["--max-chars", 500]],
)
def test_what_cannot_be_written_is_refused(command, flags):
    write({"a.tif": numbered_document(1)})
    assert command("convert", "a.tif", *flags).status == 2
