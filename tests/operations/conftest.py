import os
from unittest import mock

import pytest
from typer.testing import CliRunner

from pagemill_cli.commands import app
from tests.operations.tools import Checkout


@pytest.fixture
def pagemill():
    """Runs a command in this process, which is quick, with just the given environment."""

    def pagemill(environment, *arguments):
        with mock.patch.dict(os.environ, environment, clear=True):
            return CliRunner().invoke(app, arguments, catch_exceptions=False)

    return pagemill


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path / "checkout")
