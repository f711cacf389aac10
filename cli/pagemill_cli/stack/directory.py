"""A stack's data directory: its lock, its layout and the secrets that go with its data."""

import json
import os
import secrets
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self, TextIO

from pagemill_core.errors import SetupError
from pagemill_core.ports import free_port, is_free
from pagemill_core.programs.locks import try_lock

LAYOUT_VERSION = 1
STATE_FILE = "stack.json"
OWN_NAMES = ("cache", "env", "logs", "postgres", "postgres.new", "run", "s3")


def write_private(path: Path, text: str) -> None:
    """Replaces the file in one step, durably, and with mode 600 from its first byte."""
    draft = path.with_name(f".{path.name}.new")
    with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(os.fsencode(text))
        file.flush()
        os.fsync(file.fileno())
    rename_durably(draft, path)


def rename_durably(source: Path, target: Path) -> None:
    source.replace(target)
    parent = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(parent)
    finally:
        os.close(parent)


class DataDirectory:
    """A directory that this process has to itself. `claim` makes one."""

    def __init__(self, path: Path, lock_file: TextIO) -> None:
        self.path = path
        self.run = path / "run"
        self.logs = path / "logs"
        self.lock_descriptor = lock_file.fileno()
        self._lock_file = lock_file
        self._ports_given: set[int] = set()
        self._state = self._read_state()
        self._save()
        # Process ids of an earlier run may be anybody's by now.
        shutil.rmtree(self.run, ignore_errors=True)
        for folder in (self.run, self.logs):
            folder.mkdir(mode=0o700, exist_ok=True)

    @classmethod
    def claim(cls, path: Path) -> Self | None:
        """Returns None while another process has the directory."""
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock_file = (path / "stack.lock").open("a")
            claimed = None
            try:
                claimed = cls(path, lock_file) if try_lock(lock_file) else None
            finally:
                if claimed is None:
                    lock_file.close()
        except OSError as error:
            raise SetupError(
                f"Cannot keep data in {path}: {error.strerror}. "
                "Choose another directory with --data or PAGEMILL_DATA_DIR."
            ) from error
        return claimed

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lock_file.close()

    def secret(self, name: str, generate: Callable[[], str] = lambda: secrets.token_hex(32)) -> str:
        """Generated on first use, and the same ever after."""
        if name not in self._state["secrets"]:
            self.set_secret(name, generate())
        return str(self._state["secrets"][name])

    def set_secret(self, name: str, value: str) -> None:
        self._state["secrets"][name] = value
        self._save()

    def port(self, name: str) -> int:
        """Last time's port if that is still free, so that copies of the settings stay true."""
        ports: dict[str, int] = self._state["ports"]
        if name not in ports or ports[name] in self._ports_given or not is_free(ports[name]):
            ports[name] = free_port(other_than={*ports.values(), *self._ports_given})
            self._save()
        self._ports_given.add(ports[name])
        return ports[name]

    def reserve_port(self, port: int) -> None:
        self._ports_given.add(port)

    def _read_state(self) -> dict[str, Any]:
        file = self.path / STATE_FILE
        if not file.exists():
            if taken := [name for name in OWN_NAMES if (self.path / name).exists()]:
                raise SetupError(
                    f"{self.path} holds {', '.join(taken)} but no {STATE_FILE}, so it is not "
                    "Pagemill's to change. Choose an empty directory with --data."
                )
            return {"layout": LAYOUT_VERSION, "secrets": {}, "ports": {}}
        if file.stat().st_uid != os.geteuid():
            # Files written under sudo would lock the owner out.
            raise SetupError(
                f"{self.path} belongs to another user. Run this command as that user, "
                "or choose another directory with --data."
            )
        try:
            state = json.loads(file.read_bytes())
            if state["layout"] > LAYOUT_VERSION:
                raise SetupError(
                    f"{self.path} was written by a newer Pagemill. "
                    "Upgrade Pagemill, or choose another directory with --data."
                )
            return {**state, "secrets": dict(state["secrets"]), "ports": dict(state["ports"])}
        except (ValueError, KeyError, TypeError) as error:
            raise SetupError(
                f"{file} is damaged, and it holds the passwords of the data beside it. "
                "Restore it from a backup, or choose another directory with --data."
            ) from error

    def _save(self) -> None:
        write_private(self.path / STATE_FILE, json.dumps(self._state, indent=2) + "\n")
