"""One folder of packages, which any number of processes may ask for at once."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from pagemill_core.programs.locks import lock

CHANNEL = "conda-forge"
DOWNLOADER = Path(__file__).with_name("download.py")


class DownloadFailed(Exception):
    pass


class Installation:
    def __init__(self, root: Path, packages: Sequence[str]) -> None:
        recipe = " ".join((sys.platform, platform.machine(), *packages))
        self._root, self._packages = root, packages
        self.prefix = root / hashlib.sha256(recipe.encode()).hexdigest()[:12]
        # Packages record the path that they were installed at, so they cannot be renamed into it.
        self._complete = self.prefix / ".complete"

    @property
    def is_complete(self) -> bool:
        return self._complete.exists()

    def install(self, announce: Callable[[], object]) -> None:
        """Unless it is complete. Raises OSError or DownloadFailed."""
        if self.is_complete:
            return
        _make_public_directory(self._root)
        with (self._root / "install.lock").open("a") as lock_file:
            lock(lock_file)
            if not self._complete.exists():
                announce()
                _install_afresh(self.prefix, self._packages)
                self._complete.touch()


def _make_public_directory(path: Path) -> None:
    """Whatever the umask. A directory that exists already keeps its mode."""
    if not path.exists():
        _make_public_directory(path.parent)
        path.mkdir(exist_ok=True)
        if os.geteuid() == 0:
            path.chmod(0o755)


def _install_afresh(prefix: Path, packages: Sequence[str]) -> None:
    shutil.rmtree(prefix, ignore_errors=True)
    prefix.mkdir()
    with subprocess.Popen(
        [sys.executable, "-P", DOWNLOADER, prefix, CHANNEL, *packages],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as download:
        assert download.stdout
        reason = " ".join(download.stdout.read().decode(errors="replace").split())
        download.wait()
    shutil.rmtree(prefix / ".downloads", ignore_errors=True)
    if download.returncode != 0:
        raise DownloadFailed(reason)
    for path in (prefix, *prefix.rglob("*")):
        if not path.is_symlink():
            mode = path.stat().st_mode
            path.chmod(mode | (0o055 if mode & 0o100 else 0o044))
    os.sync()
