import sys

import pytest

from pagemill_cli.stack.child import Child
from pagemill_cli.stack.directory import DataDirectory


@pytest.fixture
def directory(tmp_path):
    with DataDirectory.claim(tmp_path / "data") as claimed:
        yield claimed


@pytest.fixture
def python_child(directory):
    """Makes children that run a few lines of Python, and kills them afterwards."""
    made = []

    def make(code):
        command = [sys.executable, "-I", "-S", "-u", "-c", code]
        made.append(Child("script", directory, command, environment={}))
        return made[-1]

    yield make
    for child in made:
        child.kill()
