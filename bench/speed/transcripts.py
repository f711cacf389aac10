"""What each image that Pagemill will send really says, so that the simulator can answer rightly."""

import base64
import hashlib
import io
import os
import tempfile
import threading
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from PIL import Image

from bench.speed.replies import fingerprint
from bench.speed.workloads import File, one_long_pdf
from pagemill_core.exports.markdown.blocks import blocks_markdown
from pagemill_core.storage.file_types import SNIFF_BYTES, sniff
from pagemill_worker.decoding.interface import Document, ImageRule, PageImage, RenderedPage
from pagemill_worker.decoding.sandbox.decoder import Decoder
from pagemill_worker.engines.cpu.engine import CpuEngine
from pagemill_worker.layout.arrange import arrange
from pagemill_worker.page_worker import known_page


class Transcripts:
    """A page is drawn here as a worker draws it, which gives the same bytes every time."""

    def __init__(self, rule: ImageRule) -> None:
        self._rule = rule
        self._rendered: dict[bytes, list[RenderedPage]] = {}
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self._readings = cache / "pagemill-bench/readings"

    def by_image(self, files: Sequence[File]) -> dict[str, str]:
        """For the files as they are, and for their pages once they are bound into a PDF."""
        files = [*files, File(known_page.as_png(), 1, False, " ".join(known_page.LINES))]
        bound = [one_long_pdf([file], file.pages) for file in files]
        rendered = self._render([*files, *bound])
        texts = {}
        for file, pages, copies in zip(files, rendered, rendered[len(files) :], strict=False):
            for page, copy in zip(pages, copies, strict=True):
                for images in (page.images, copy.images):
                    for image in images:
                        # No transcript says where a tile ends.
                        is_whole = len(images) == 1 and page.images
                        text = self._text(file, page, image) if is_whole else self._read(image)
                        texts[fingerprint(base64.b64encode(image.data))] = text
        return texts

    def scans_among(self, files: Sequence[File]) -> list[File]:
        """The files without a text layer or, if there are none, a picture of every page."""
        rendered = list(zip(files, self._render(files), strict=True))
        scans = [file for file, pages in rendered if not any(page.text_layer for page in pages)]
        return scans or [
            File(page.images[0].data, 1, False, self._text(file, page, page.images[0]))
            for file, pages in rendered
            for page in pages
            if len(page.images) == 1
        ]

    def _text(self, file: File, page: RenderedPage, image: PageImage) -> str:
        if file.transcript:
            return file.transcript
        layer = page.text_layer
        own = blocks_markdown(arrange(layer.lines, page.original_size)[0]) if layer else ""
        if layer and layer.complete:
            return own
        # An incomplete layer may lack only a figure's labels, or be a mere stamp on a scan.
        read = self._read(page.images[0] if len(page.images) == 1 else image)
        return own if 2 * len(own) > len(read) else read

    def _read(self, image: PageImage) -> str:
        path = self._readings / f"{hashlib.sha256(image.data).hexdigest()}.md"
        if not path.exists():
            picture = Image.open(io.BytesIO(image.data)).convert("RGB")
            text = blocks_markdown(self._engine.read(picture, threading.Event()).blocks)
            path.parent.mkdir(parents=True, exist_ok=True)
            (unfinished := path.with_suffix(f".{os.getpid()}")).write_text(text, "utf-8")
            unfinished.replace(path)
        return path.read_text("utf-8")

    @cached_property
    def _engine(self) -> CpuEngine:
        return CpuEngine()

    def _render(self, files: Sequence[File]) -> list[list[RenderedPage]]:
        if new := {file.data: file for file in files if file.data not in self._rendered}:
            self._render_anew(new.values())
        return [self._rendered[file.data] for file in files]

    def _render_anew(self, files: Iterable[File]) -> None:
        decoder = Decoder(1, timeout_seconds=120, memory_bytes=4 << 30, max_megapixels=200)
        try:
            for file in files:
                with tempfile.NamedTemporaryFile(prefix="pagemill-speed-") as copy:
                    Path(copy.name).write_bytes(file.with_ending(0).data)
                    document = Document(Path(copy.name), sniff(file.data[:SNIFF_BYTES]))
                    self._rendered[file.data] = [
                        decoder.render(document, number, self._rule)
                        for number in range(1, file.pages + 1)
                    ]
        finally:
            decoder.close()
