"""Every sample in docs/protocols.md."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.support.documents import text_pdf

PAGE = Path(__file__).parents[3] / "docs" / "protocols.md"
SAMPLES = re.findall(r"^```(\w*)\n(.*?)^```$", PAGE.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(("language", "code"), SAMPLES, ids=[name for name, _ in SAMPLES])
def test_a_sample_prints_the_documents_text(
    tenant, model, tmp_path, monkeypatch, capfd, language, code
):
    model.script = lambda request: "Quarterly report"
    (tmp_path / "report.pdf").write_bytes(text_pdf(["Quarterly report"]))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PAGEMILL_URL", tenant.url)
    monkeypatch.setenv("PAGEMILL_API_KEY", tenant.key)

    if language == "python":
        exec(code, {})
    else:
        subprocess.run([language, "-c", code], check=True)

    assert "Quarterly report" in capfd.readouterr().out
