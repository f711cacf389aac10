"""Small real file systems, which can be filled or cut off from their power."""

import shutil
import subprocess
from contextlib import contextmanager, suppress

import pytest

MIB = 2**20


@contextmanager
def _mounted(path, *arguments):
    path.mkdir(parents=True, exist_ok=True)
    attempt = subprocess.run(["mount", *arguments, path], capture_output=True, text=True)
    if attempt.returncode:
        pytest.skip(f"nothing can be mounted here: {attempt.stderr.strip()}")
    try:
        yield path
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)


def tmpfs(path, megabytes):
    return _mounted(path, "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs")


def fill(path, *, leaving):
    """Grows or shrinks a file on that disk, so that `leaving` bytes stay free."""
    ballast = path / "ballast"
    ballast.unlink(missing_ok=True)
    with suppress(OSError), ballast.open("wb", buffering=0) as file:
        while (excess := shutil.disk_usage(path).free - leaving) > 0:
            file.write(bytes(min(excess, MIB)))
    return ballast


def new_ext4_image(file, megabytes):
    if not (mkfs := shutil.which("mkfs.ext4") or shutil.which("mkfs.ext4", path="/usr/sbin:/sbin")):
        pytest.skip("mkfs.ext4 is not installed")
    command = [mkfs, "-q", "-E", "lazy_itable_init=0,lazy_journal_init=0", file, f"{megabytes}M"]
    subprocess.run(command, check=True, capture_output=True)
    return file


def ext4(path, image):
    """Only what is synced reaches `image` soon, so a copy of it is the disk after a power cut."""
    return _mounted(path, "-t", "ext4", "-o", "loop,commit=600", image)
