"""The settings that the stack's processes get."""

import os
import shlex
from collections.abc import Mapping

from pagemill_cli.stack.programs import programs_directory
from pagemill_core.ports import LOOPBACK

# These would lead boto3, libpq and Celery to the user's other accounts, servers and keys.
WITHHELD_PREFIXES = ("AWS_", "PG", "CELERY_", "PAGEMILL_S3_ENCRYPTION", "PAGEMILL_S3_KMS_KEY_ID")
LOOPBACK_NAMES = ("localhost", "127.0.0.0/8", "::1")


def stack_settings(own: Mapping[str, str], user: Mapping[str, str]) -> dict[str, str]:
    """The user's `PAGEMILL_*` settings, except where the stack has its `own`."""
    allowed = _extended(user.get("PAGEMILL_OUTBOUND_ALLOW", ""), *LOOPBACK_NAMES)
    return {
        # Ctrl-C should not wait a minute for slow pages. They are read again at the next start.
        "PAGEMILL_DRAIN_SECONDS": "3",
        "PAGEMILL_TESSERACT_DIR": str(programs_directory()),
        **{name: value for name, value in user.items() if _is_passed_on(name) and value},
        **own,
        "PAGEMILL_OUTBOUND_ALLOW": allowed,
    }


def child_environment(settings: Mapping[str, str], user: Mapping[str, str]) -> dict[str, str]:
    unproxied = _extended(user.get("no_proxy") or user.get("NO_PROXY", ""), LOOPBACK)
    return {
        **{name: value for name, value in user.items() if not name.startswith(WITHHELD_PREFIXES)},
        **settings,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": unproxied,
        "no_proxy": unproxied,
        "PYTHONUNBUFFERED": "1",
    }


def as_env_file(settings: Mapping[str, str]) -> str:
    """A value is quoted only where a shell needs it."""
    return "".join(f"{name}={shlex.quote(value)}\n" for name, value in sorted(settings.items()))


def _is_passed_on(name: str) -> bool:
    return name.startswith("PAGEMILL_") and not name.startswith(WITHHELD_PREFIXES)


def _extended(comma_separated: str, *more: str) -> str:
    if comma_separated == "*":
        return comma_separated
    entries = [entry.strip() for entry in (*comma_separated.split(","), *more)]
    return ",".join(dict.fromkeys(filter(None, entries)))
