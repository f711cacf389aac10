"""The process that workers spawn to supervise their sidecar, for as long as one of them lives."""

import contextlib
import os
import sys
import traceback
from pathlib import Path
from typing import BinaryIO

from pagemill_core.errors import SetupError
from pagemill_core.settings import NodeSettings, load_settings
from pagemill_worker.sidecar.folder import SidecarFolder, release
from pagemill_worker.sidecar.supervisor import supervise


def main(folder: SidecarFolder, claim: BinaryIO) -> None:
    def is_needed() -> bool:
        with contextlib.suppress(OSError):
            folder.trim_log()
        with folder.gate():
            return folder.has_workers()

    try:
        supervise(folder.read_record().launch, load_settings(NodeSettings), is_needed)
    except Exception as error:
        failure = error.detail if isinstance(error, SetupError) else traceback.format_exc()
        with folder.gate():
            folder.failure.write_text(f"{failure}\nThe sidecar's whole log is {folder.log}.")
            release(claim)
        sys.exit(1)


if __name__ == "__main__":
    main(SidecarFolder(Path(sys.argv[1])), os.fdopen(int(sys.argv[2]), "ab"))
