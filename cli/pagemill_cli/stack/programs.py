"""Postgres, Redis and Garage, installed from conda-forge once for all of a user's stacks."""

import os
import platform
import sys
from collections.abc import Callable
from pathlib import Path

import platformdirs

from pagemill_core.errors import SetupError
from pagemill_core.programs.installation import CHANNEL, DownloadFailed, Installation

# A data directory opens under no other major version.
POSTGRES_MAJOR = "18"
PACKAGES = (f"postgresql {POSTGRES_MAJOR}.*", "redis-server 8.*", "garage 2.*")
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
    servers = Installation(root, PACKAGES)
    try:
        servers.install(
            lambda: say(f"Installing Postgres, Redis and Garage from {CHANNEL} into {root}")
        )
    except OSError as error:
        raise SetupError(
            f"Cannot install the local servers into {root}: {error.strerror}. "
            "Set PAGEMILL_PROGRAMS_DIR to a writable directory with 500 MB free."
        ) from error
    except DownloadFailed as reason:
        raise SetupError(
            f"Cannot get Postgres, Redis and Garage from {CHANNEL} for {platform.system()} "
            f"{platform.machine()} ({reason}). The first start needs the network. {INSTEAD}"
        ) from None
    return servers.prefix / "bin"
