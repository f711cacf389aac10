"""Postgres, Redis and Garage, installed from conda-forge once for all of a user's stacks."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import platformdirs

from pagemill_cli.stack.locks import lock
from pagemill_core.errors import SetupError

# A data directory opens under no other major version.
POSTGRES_MAJOR = "18"
PACKAGES = (f"postgresql {POSTGRES_MAJOR}.*", "redis-server 8.*", "garage 2.*")
CHANNEL = "conda-forge"
DOWNLOADER = Path(__file__).with_name("download.py")
INSTEAD = (
    "Instead, start the service with `docker compose up` or on servers of your own "
    "(docs/deployment.md), and point PAGEMILL_URL at it."
)


def require_supported_platform() -> None:
    if sys.platform == "win32":
        raise SetupError(f"The local stack does not run on Windows outside WSL. {INSTEAD}")
    if sys.platform != "linux" and os.geteuid() == 0:
        raise SetupError("Postgres refuses to run as root. Run this command without sudo.")


def programs_directory() -> Path:
    if chosen := os.environ.get("PAGEMILL_PROGRAMS_DIR"):
        return Path(chosen).expanduser().absolute()
    if os.geteuid() == 0:
        # Postgres will run as another user, who cannot enter root's home.
        return Path("/var/cache/pagemill/programs")
    return platformdirs.user_cache_path("pagemill") / "programs"


def install_programs(say: Callable[[str], None]) -> Path:
    """Returns the directory that holds the executables."""
    root = programs_directory()
    recipe = " ".join((sys.platform, platform.machine(), *PACKAGES))
    prefix = root / hashlib.sha256(recipe.encode()).hexdigest()[:12]
    # Packages record the path that they were installed at, so they cannot be renamed into place.
    complete = prefix / ".complete"
    try:
        if not complete.exists():
            _make_public_directory(root)
            with (root / "install.lock").open("a") as lock_file:
                lock(lock_file)
                if not complete.exists():
                    say(f"Installing Postgres, Redis and Garage from {CHANNEL} into {root}")
                    _install_afresh(prefix)
                    complete.touch()
    except OSError as error:
        raise SetupError(
            f"Cannot install the local servers into {root}: {error.strerror}. "
            "Set PAGEMILL_PROGRAMS_DIR to a writable directory with 500 MB free."
        ) from error
    return prefix / "bin"


def _make_public_directory(path: Path) -> None:
    """Whatever the umask. A directory that exists already keeps its mode."""
    if not path.exists():
        _make_public_directory(path.parent)
        path.mkdir(exist_ok=True)
        if os.geteuid() == 0:
            path.chmod(0o755)


def _install_afresh(prefix: Path) -> None:
    shutil.rmtree(prefix, ignore_errors=True)
    prefix.mkdir()
    with subprocess.Popen(
        [sys.executable, "-P", DOWNLOADER, prefix, CHANNEL, *PACKAGES],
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
        raise SetupError(
            f"Cannot get Postgres, Redis and Garage from {CHANNEL} for {platform.system()} "
            f"{platform.machine()} ({reason}). The first start needs the network. {INSTEAD}"
        )
    for path in (prefix, *prefix.rglob("*")):
        if not path.is_symlink():
            mode = path.stat().st_mode
            path.chmod(mode | (0o055 if mode & 0o100 else 0o044))
    os.sync()
