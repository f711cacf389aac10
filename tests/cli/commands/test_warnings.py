"""The commands name the pages in doubt."""

import re
from pathlib import Path

import pytest

from tests.cli.commands.dataset_files import load
from tests.support.documents import PROSE
from tests.support.numbered_pages import numbered_document
from tests.support.warned_pages import document_warned_on, read_prose

pytestmark = pytest.mark.usefixtures("client")


@pytest.fixture(autouse=True)
def _one_reply(model):
    model.script = read_prose


@pytest.fixture
def scans():
    Path("in").mkdir()
    Path("in/a.pdf").write_bytes(document_warned_on(2, 3))
    Path("in/b.pdf").write_bytes(document_warned_on(pages=1))


def test_convert_names_them_also_when_quiet_and_when_the_result_is_up_to_date(command, scans):
    first, again = (
        command("convert", "in", "-o", "out"),
        command("convert", "in", "-o", "out", "-q"),
    )

    assert (first.status, again.status) == (0, 0)
    assert re.fullmatch(r"Warned:\n(  in/a.pdf: pages 2-3: disagrees: .+\n)+", again.err)
    assert again.err in first.err
    assert "2 pages with a warning" in first.err
    assert Path("out/a.pdf.md").read_text().count("-->\n\n<!-- warning: disagrees: ") == 2


def test_the_commands_on_jobs_and_batches_name_them(command, tenant, folder):
    folder.grant(tenant)
    folder.put("a.pdf", document_warned_on(2))
    folder.put("b.pdf", document_warned_on(pages=1))
    batch = command("submit", folder.url).out.strip()

    assert "Warned     a.pdf: page 2: disagrees: " in command("status", batch, "--wait").out
    _, row = command("jobs", "--warned").out.splitlines()
    assert "2/2 (1 warned)" in row
    assert "Warned     page 2: disagrees: " in command("status", row.split()[0]).out
    result = command("result", row.split()[0])
    assert (result.status, result.err[:19]) == (0, "page 2: disagrees: ")


def test_pages_that_nothing_checked_are_told_apart_from_sound_ones(command, client):
    Path("scan.tif").write_bytes(numbered_document(2))

    assert "2 pages not checked" in command("convert", "scan.tif", "--verify", "off").err
    assert "Unchecked  pages 1-2\n" in command("status", next(client.jobs()).id).out


def test_a_datasets_warned_row_keeps_its_text_beside_the_warning(command, hub, scans):
    ran = command("dataset", "in", "out")

    rows = load("out")
    assert ran.status == 0
    assert "1 row warned, first row 0: pages 2-3: disagrees" in ran.err
    assert [text.count(PROSE.strip()) for text in rows["markdown"]] == [3, 1]
    assert [text and text[:20] for text in rows["markdown_warnings"]] == [
        "pages 2-3: disagrees",
        None,
    ]
