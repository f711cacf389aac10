"""What one check found."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Finding:
    check: str
    status: Literal["ok", "warning", "failed", "skipped"]
    detail: str
    remedy: str | None = None


def remedy_for(reason: str, remedies: dict[tuple[str, ...], str], otherwise: str) -> str:
    """The first remedy of which `reason` shows a sign."""
    fitting = (remedy for signs, remedy in remedies.items() if any(s in reason for s in signs))
    return next(fitting, otherwise)
