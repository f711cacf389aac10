"""The command's help, and its list in docs/commands.md."""

import re
import subprocess
import sys
from pathlib import Path

import typer

from pagemill_cli.commands import app

DOCS = Path(__file__).parents[3] / "docs"


def test_importing_the_client_and_asking_for_help_load_no_server_code():
    program = """
import sys, pagemill, pagemill_cli.commands
assert not {"httpx2", "pydantic"} & set(sys.modules)
for arguments in (["--help"], ["convert", "--help"], ["dataset", "--help"], ["--version"]):
    pagemill_cli.commands.app(arguments, standalone_mode=False)
for name in pagemill.__all__:
    getattr(pagemill, name)
print(*{name.partition(".")[0] for name in sys.modules}, file=sys.stderr)
"""
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)

    assert ran.returncode == 0, ran.stderr
    assert "pagemill 0." in ran.stdout
    loaded = set(ran.stderr.split())
    assert {name for name in loaded if name.startswith("pagemill")} == {"pagemill", "pagemill_cli"}
    assert not loaded & {"boto3", "celery", "datasets", "fastapi", "numpy", "PIL", "sqlalchemy"}


def test_every_command_is_documented():
    overview = (DOCS / "commands.md").read_text().partition("\n## ")[0]

    assert set(typer.main.get_command(app).commands) <= set(re.findall(r"`(\w+)", overview))
