"""The CPU engine's time on a folder of documents, as a ratio to bare rapidocr's in the same run.

    python bench/cpu_engine.py FOLDER [--every N]

Both start from the same encoded page image and take turns page by page, so that other load on the
machine falls on both alike. rapidocr runs with its defaults, less the direction classifier.
"""

import argparse
import io
import threading
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from PIL import Image
from rapidocr import RapidOCR

from pagemill_core.errors import PagemillError
from pagemill_worker.decoding.interface import Document
from pagemill_worker.decoding.sandbox.decoder import Decoder
from pagemill_worker.engines.cpu.engine import CpuEngine
from pagemill_worker.profiles.cpu import PROFILE

MEDIA_TYPES = {
    ".pdf": "application/pdf",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".png": "image/png",
    ".tif": "image/tiff",
    ".tiff": "image/tiff",
}


def page_images(folder: Path) -> Iterator[bytes]:
    decoder = Decoder(1, timeout_seconds=120, memory_bytes=4 << 30, max_megapixels=200)
    for path in sorted(folder.iterdir()):
        if media_type := MEDIA_TYPES.get(path.suffix.lower()):
            document = Document(path, media_type)
            try:
                for number in range(1, decoder.survey(document).pages + 1):
                    page = decoder.render(document, number, PROFILE.image)
                    yield from (image.data for image in page.images)
            except PagemillError as error:
                print(f"Skipped {path.name}: {error}")
    decoder.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="read every Nth page")
    flags = parser.parse_args()
    pages = list(islice(page_images(flags.folder), 0, None, flags.every))
    if not pages:
        parser.error(f"{flags.folder} holds no PDF, JPEG, PNG or TIFF page")

    engine, never = CpuEngine(), threading.Event()
    readers = {
        "engine": lambda data: engine.read(Image.open(io.BytesIO(data)).convert("RGB"), never),
        "rapidocr": RapidOCR(params={"Global.use_cls": False, "Global.log_level": "error"}),
    }
    wall, cpu = dict.fromkeys(readers, 0.0), dict.fromkeys(readers, 0.0)
    for read in readers.values():
        read(pages[0])
    for data in pages:
        for name, read in readers.items():
            wall_before, cpu_before = time.perf_counter(), time.process_time()
            read(data)
            wall[name] += time.perf_counter() - wall_before
            cpu[name] += time.process_time() - cpu_before

    print(f"{len(pages)} pages; seconds a page")
    for title, seconds in (("wall", wall), ("CPU", cpu)):
        ours, bare = (total / len(pages) for total in seconds.values())
        print(f"{title:>4}: engine {ours:.2f}, rapidocr {bare:.2f}, ratio {ours / bare:.2f}")


if __name__ == "__main__":
    main()
