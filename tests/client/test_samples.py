"""The samples in docs/client.md."""

import re
from pathlib import Path

import pytest

from tests.support.documents import text_pdf
from tests.support.files import write
from tests.support.numbered_pages import expected_markdown, numbered_document

DOCS = Path(__file__).parents[2] / "docs"
SAMPLES = re.findall(r"^```python\n(.*?)^```", (DOCS / "client.md").read_text(), re.S | re.M)
STARTS_A_STACK = "Client.local"


def test_the_samples_run(client, tenant, folder, peer, capsys):
    write({"report.pdf": numbered_document(3)})
    folder.grant(tenant, write=True)
    for name, content in {
        "a.tif": numbered_document(1),
        "b.exe": b"\x7fELF",
        "c.pdf": b"%PDF-",
    }.items():
        folder.put(f"scans/{name}", content)
    names = {}

    for sample in SAMPLES:
        if STARTS_A_STACK not in sample:
            exec(sample.replace("s3://archive/", folder.url), names)

    printed = capsys.readouterr().out
    assert printed.startswith(expected_markdown([1, 2, 3]))
    assert {
        "2 full [] ['text']",
        "100%",
        "b.exe unsupported_type",
        "c.pdf corrupt_document",
    } <= set(printed.splitlines())
    client.submit("report.pdf", pages=2, webhook_url=peer.url)
    (call,) = peer.wait_for_calls(1)
    assert names["receive"](b"{}", call.headers) == 400
    assert names["receive"](call.body, call.headers) == 204
    assert capsys.readouterr().out.startswith("{} " + expected_markdown([2]))


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_the_sample_that_starts_a_stack_runs(capsys):
    write({"report.pdf": text_pdf(["The mill stood by the river."])})
    (sample,) = (sample for sample in SAMPLES if STARTS_A_STACK in sample)

    exec(sample, {})

    assert "The mill stood by the river." in capsys.readouterr().out
