"""A Pagemill whose processes run a released commit, until they are replaced."""

import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.support.deployment import Deployment

RELEASES = ["2df0558"]
"""One commit for each version of the stored formats."""

ROOT = Path(__file__).parents[2]
SOURCE = ("api", "client", "core", "migrations", "worker")


class ReleasedDeployment(Deployment):
    """Starts the release's commands while `is_released`, and this checkout's otherwise."""

    def __init__(self, servers, directory, checkout):
        self.checkout, self.is_released = checkout, True
        super().__init__(servers, directory)

    def command(self, *arguments):
        if not self.is_released:
            return super().command(*arguments)
        path = os.pathsep.join(str(self.checkout / folder) for folder in SOURCE)
        return ["env", f"PYTHONPATH={path}", sys.executable, "-m", "pagemill", *map(str, arguments)]

    def migrate(self):
        self.output_of("migrate")

    def workers(self, state="ready"):
        # This checkout's query needs this checkout's schema.
        return self.database.rows("SELECT id FROM workers WHERE state = :state", state=state)

    def output_of(self, *arguments):
        ran = self.run(*arguments)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout.strip()


@pytest.fixture(scope="session", params=RELEASES)
def checkout(request, tmp_path_factory):
    archive = subprocess.run(
        ["git", "-C", ROOT, "archive", request.param, *SOURCE], capture_output=True
    )
    if archive.returncode:
        pytest.skip(f"This copy has no history, so no {request.param}: {archive.stderr.decode()}")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        for member in filter(tarfile.TarInfo.isfile, files):
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(files.extractfile(member).read())
    return folder


@pytest.fixture
def released(servers, tmp_path, checkout):
    with ReleasedDeployment(servers, tmp_path, checkout) as deployment:
        yield deployment
        print(deployment.logs)
