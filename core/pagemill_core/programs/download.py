"""Usage: python download.py PREFIX CHANNEL PACKAGE...

A process of its own, because rattler's threads can crash an interpreter that shuts down. It ends
when its standard input does. On failure it prints the reason.
"""

import asyncio
import os
import sys
import threading
from pathlib import Path

import rattler

# A network that drops packets would otherwise hold the first start for many minutes.
INDEX_TIMEOUT_SECONDS = 120


async def download(prefix: Path, channel: str, packages: list[str]) -> None:
    downloads = prefix / ".downloads"
    async with asyncio.timeout(INDEX_TIMEOUT_SECONDS):
        records = await rattler.solve(
            [channel],
            packages,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)


def end_with_owner() -> None:
    sys.stdin.read()
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=end_with_owner, daemon=True).start()
    try:
        asyncio.run(download(Path(sys.argv[1]), sys.argv[2], sys.argv[3:]))
    except Exception as error:  # rattler's errors share no base class
        print(str(error) or type(error).__name__, flush=True)
        os._exit(1)
    os._exit(0)
