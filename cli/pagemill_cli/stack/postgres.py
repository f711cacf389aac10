"""The local stack's Postgres."""

import os
import shutil
import signal
from pathlib import Path
from typing import Any

import psutil
from psycopg import sql

from pagemill_cli.stack.child import Child
from pagemill_cli.stack.directory import DataDirectory, rename_durably
from pagemill_cli.stack.programs import POSTGRES_MAJOR
from pagemill_core.errors import SetupError
from pagemill_core.ports import LOOPBACK

ROLE = DATABASE = "pagemill"
NOBODY = 65534
_SET_UP = sql.SQL("ALTER ROLE {} PASSWORD {}\nCREATE DATABASE {}\n")


class Postgres(Child):
    """Postgres refuses root, so under root it runs as `nobody`.

    That user may not be able to reach the data by its path, in root's home for one. The process
    therefore enters the data directory while it is still root, and calls it /proc/self/cwd.
    """

    # The "fast" shutdown. SIGTERM would wait for every client to leave.
    stop_signal = signal.SIGINT

    def __init__(self, directory: DataDirectory, programs: Path) -> None:
        port = directory.port("postgres")
        self._programs = programs
        self._data = directory.path / "postgres"
        self._password = directory.secret("postgres")
        self._as_root = os.geteuid() == 0
        self.url = f"postgresql://{ROLE}:{self._password}@{LOOPBACK}:{port}/{DATABASE}"
        settings = {
            "listen_addresses": LOOPBACK,
            "port": port,
            "unix_socket_directories": "",
            "max_connections": 300,
            # Well within the reserve that Pagemill keeps free on the disk.
            "max_wal_size": "256MB",
            # Errors would otherwise quote rows and statements, and with them users' data.
            "log_error_verbosity": "terse",
            "log_min_error_statement": "panic",
        }
        flags = [f"--{name}={value}" for name, value in settings.items()]
        super().__init__(
            "postgres", directory, [programs / "postgres", *flags], **self._working_in(self._data)
        )

    def spawn(self) -> None:
        self.kill()
        if not self._data.exists():
            self._initialise()
        self._require_own_version()
        self._hand_over(self._data)
        self._remove_stale_lock()
        super().spawn()

    def is_ready(self) -> bool:
        lines = self._lock_lines()
        return len(lines) >= 8 and lines[0] == str(self.pid) and lines[7].strip() == "ready"

    def _working_in(self, data: Path) -> dict[str, Any]:
        identity = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        return {
            "cwd": data,
            "environment": {
                "PGDATA": "/proc/self/cwd" if self._as_root else str(data),
                "LC_ALL": "C",
                "TZ": "UTC",
            },
            "identity": identity if self._as_root else None,
        }

    def _hand_over(self, data: Path) -> None:
        """Root's own copy of a data directory, such as a restored backup, needs this too."""
        if self._as_root and data.stat().st_uid == 0:
            for path in (*data.rglob("*"), data):
                os.chown(path, NOBODY, NOBODY, follow_symlinks=False)

    def _initialise(self) -> None:
        """Builds the cluster under another name, so that an interrupted start leaves none."""
        draft = self._data.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        self._hand_over(draft)

        def run(program: str, *arguments: str, input: str = "") -> None:
            command: list[str | Path] = [self._programs / program, *arguments]
            step = Child(program, self.directory, command, input=input, **self._working_in(draft))
            step.run_to_end()

        run("initdb", f"--username={ROLE}", "--auth=reject", "--encoding=UTF8", "--locale=C")
        statements = _SET_UP.format(sql.Identifier(ROLE), self._password, sql.Identifier(DATABASE))
        run("postgres", "--single", "--exit_on_error=on", "postgres", input=statements.as_string())
        with (draft / "pg_hba.conf").open("w") as rules:
            rules.write(f"host all all {LOOPBACK}/32 scram-sha-256\n")
            rules.flush()
            os.fsync(rules.fileno())
        rename_durably(draft, self._data)

    def _require_own_version(self) -> None:
        file = self._data / "PG_VERSION"
        if file.exists() and (found := file.read_text().strip()) != POSTGRES_MAJOR:
            raise SetupError(
                f"{self._data} holds data of Postgres {found}, and this Pagemill runs Postgres "
                f"{POSTGRES_MAJOR}. Convert it with pg_upgrade, or choose another directory "
                "with --data."
            )

    def _remove_stale_lock(self) -> None:
        """After a reboot the lock may name some other process, and Postgres would refuse."""
        try:
            holder = psutil.Process(abs(int(self._lock_lines()[0])))
            if self._data.samefile(holder.cwd()) and holder.name() == "postgres":
                return
        except (IndexError, ValueError, OSError, psutil.Error):
            pass
        (self._data / "postmaster.pid").unlink(missing_ok=True)

    def _lock_lines(self) -> list[str]:
        try:
            return (self._data / "postmaster.pid").read_text(errors="replace").splitlines()
        except FileNotFoundError:
            return []
