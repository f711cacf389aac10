"""Where Tesseract is."""

import os
import shutil
from pathlib import Path

from pagemill_core.programs.installation import Installation

PACKAGES = ("tesseract 5.*",)


def own_installation() -> Installation | None:
    """From the environment, since decoding processes and the `cpu` engine load no settings."""
    folder = os.environ.get("PAGEMILL_TESSERACT_DIR", "").strip()
    return Installation(Path(folder).expanduser(), PACKAGES) if folder else None


def find_tesseract() -> str | None:
    """Pagemill's own comes first, as it has every language."""
    if (own := own_installation()) and own.is_complete:
        return str(own.prefix / "bin/tesseract")
    return shutil.which("tesseract")
