"""The LangChain loader of docs/exports.md."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

(SAMPLE,) = re.findall(
    r"^```python\n(.*?)^```",
    (Path(__file__).parents[2] / "docs/exports.md").read_text(),
    re.S | re.M,
)


@pytest.mark.slow
def test_the_loader_gives_langchain_its_documents(tenant, tmp_path):
    libraries = tmp_path / "libraries"
    install = "uv", "pip", "install", "--quiet", "--target", libraries, "langchain-core==1.9.8"
    subprocess.check_call([sys.executable, "-m", *install])
    (tmp_path / "a.md").write_text("# Mill\n\n## Wheel\n\nIt turns.")
    settings = {"PAGEMILL_URL": tenant.url, "PAGEMILL_API_KEY": tenant.key}
    settings |= {"PYTHONPATH": str(libraries), "LANGSMITH_TRACING": "false"}

    program = f"{SAMPLE}\nfor each in load('a.md'): print(each.metadata, each.page_content[-9:])"
    printed = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=os.environ | settings, text=True
    )

    assert printed == "{'source': 'a.md', 'section': 'Mill > Wheel', 'page': 1} It turns.\n"
