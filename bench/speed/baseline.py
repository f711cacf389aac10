"""The usual client script: 32 threads, 200 DPI, Lanczos, default PNG, base64, one POST a page."""

import base64
import io
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pypdfium2 as pdfium
import requests
from PIL import Image
from requests.adapters import HTTPAdapter

from bench.speed.workloads import File
from pagemill_worker.profiles.profile import Profile

THREADS = 32
DPI = 200
LONGEST_SIDE = 1540


class Baseline:
    """It keeps its connections, opens a PDF once, never enlarges, and does not stream."""

    def __init__(self, url: str, profile: Profile, api_key: str | None = None) -> None:
        self._url = url.rstrip("/").removesuffix("/v1") + "/v1/chat/completions"
        self._profile = profile
        self._pdfium = threading.Lock()
        self._http = requests.Session()
        self._http.trust_env = False
        self._http.mount(self._url, HTTPAdapter(pool_maxsize=THREADS))
        if api_key:
            self._http.headers["Authorization"] = f"Bearer {api_key}"

    def convert(self, files: Sequence[File]) -> list[str]:
        """Returns each page's text."""
        sources = [pdfium.PdfDocument(file.data) if file.is_pdf else file.data for file in files]
        with ThreadPoolExecutor(THREADS) as pool:
            pages = [
                pool.submit(self._read, source, index)
                for source, file in zip(sources, files, strict=True)
                for index in range(file.pages)
            ]
        for source in sources:
            if isinstance(source, pdfium.PdfDocument):
                source.close()
        return [page.result() for page in pages]

    def _read(self, source: pdfium.PdfDocument | bytes, index: int) -> str:
        picture = (
            _frame(source, index) if isinstance(source, bytes) else self._render(source, index)
        )
        scale = (self._profile.image.longest_side or LONGEST_SIDE) / max(picture.size)
        if scale < 1:
            size = (max(1, round(picture.width * scale)), max(1, round(picture.height * scale)))
            picture = picture.resize(size, Image.Resampling.LANCZOS)
        png = io.BytesIO()
        picture.save(png, "PNG")
        reply = self._http.post(self._url, json=self._request(png.getvalue()))
        reply.raise_for_status()
        return reply.json()["choices"][0]["message"]["content"]

    def _render(self, document: pdfium.PdfDocument, index: int) -> Image.Image:
        # PDFium is not thread-safe, even across documents. Copying the pixels needs no lock.
        with self._pdfium:
            page = document[index]
            bitmap = page.render(scale=DPI / 72)
            page.close()
        picture = bitmap.to_pil()
        with self._pdfium:
            bitmap.close()
        return picture

    def _request(self, png: bytes) -> dict[str, Any]:
        profile = self._profile
        image = {"url": "data:image/png;base64," + base64.b64encode(png).decode()}
        content = [{"type": "image_url", "image_url": image}]
        if profile.prompt:
            content.insert(
                0 if profile.prompt_first else 1, {"type": "text", "text": profile.prompt}
            )
        return {
            "model": profile.weights,
            "messages": [{"role": "user", "content": content}],
            "max_tokens": profile.max_tokens,
            "temperature": profile.temperatures[0],
            **({"top_p": profile.top_p} if profile.top_p else {}),
            **profile.request_fields,
        }


def _frame(data: bytes, index: int) -> Image.Image:
    picture = Image.open(io.BytesIO(data))
    picture.seek(index)
    return picture if picture.mode == "RGB" else picture.convert("RGB")
