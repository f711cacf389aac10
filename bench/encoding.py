"""What PNG and JPEG at several qualities cost in recognition errors, bytes and CPU time.

    python bench/encoding.py --model cpu
    python bench/encoding.py --model granite-docling --server http://127.0.0.1:8000

Each sample is a strip of a letter-size page at the scale that the profile asks for. Its text is
shuffled words and random figures, so that a model cannot guess what it fails to see. Every encoding
gets the same pixels, and is read once, at the profile's first temperature.
"""

import argparse
import io
import random
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import pypdfium2
from rapidfuzz.distance import Levenshtein
from reportlab.pdfgen.canvas import Canvas

from pagemill_core.exports.text import blocks_text
from pagemill_core.settings import NodeSettings, load_settings
from pagemill_worker.cancellation import Cancellation
from pagemill_worker.decoding.geometry import PDF_DPI, page_scale
from pagemill_worker.decoding.interface import ImageRule, PageImage
from pagemill_worker.decoding.pixels import Pixels, encode
from pagemill_worker.model_client.chat import ChatRequest
from pagemill_worker.model_client.client import ModelClient
from pagemill_worker.model_client.meter import Meter
from pagemill_worker.model_client.slots import Slots
from pagemill_worker.profiles.catalogue import load_catalogue
from pagemill_worker.profiles.profile import Profile
from pagemill_worker.sidecar.node import attach

STRIP = (612, 150)
MARGIN = 36
WORDS = (
    "account barley clause cotton dividend ferry freight gauge harbour invoice kiln ledger lime "
    "meadow mill nominal orchard parcel quarry rebate river schedule tariff timber union vellum "
    "warrant yield Amsterdam Birmingham Cornwall Illinois Marseille Oslo"
)


@dataclass(frozen=True)
class Sample:
    kind: str
    text: str
    pixels: Pixels


def make_samples(rule: ImageRule, sizes: list[float], count: int, lines: int) -> Iterator[Sample]:
    scale = page_scale((round(8.5 * PDF_DPI), 11 * PDF_DPI), rule, scalable=True) * PDF_DPI / 72
    for size, look, seed in product(sizes, ("digital", "scanned"), range(count)):
        chance = random.Random(f"{size} {look} {seed}")
        text = [make_line(chance) for _ in range(lines)]
        pixels = draw(text, size, ("Times-Roman", "Helvetica")[seed % 2], scale)
        if look == "scanned":
            pixels = scan(pixels, seed)
        yield Sample(f"{size:g} pt {look}", " ".join(text), pixels)


def make_line(chance: random.Random) -> str:
    words = [*chance.sample(WORDS.split(), 8), f"{chance.uniform(10, 99_999):,.2f}"]
    words.append(str(chance.randrange(1000, 10_000)))
    chance.shuffle(words)
    return " ".join(words)


def draw(lines: list[str], size: float, font: str, scale: float) -> Pixels:
    file = io.BytesIO()
    canvas = Canvas(file, pagesize=STRIP)
    block = canvas.beginText(MARGIN, STRIP[1] - MARGIN)
    block.setFont(font, size, leading=1.3 * size)
    block.textLines(lines)
    canvas.drawText(block)
    canvas.save()
    page = pypdfium2.PdfDocument(file.getvalue())[0]
    return np.array(page.render(scale=scale).to_pil().convert("L"))


def scan(pixels: Pixels, seed: int) -> Pixels:
    """Soft focus, grey paper and sensor noise."""
    soft = cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), 0.6) * 0.8 + 30
    noisy = soft + np.random.default_rng(seed).normal(0, 6, soft.shape)
    return noisy.clip(0, 255).astype(np.uint8)


def timed_encode(pixels: Pixels, rule: ImageRule) -> tuple[PageImage, float]:
    seconds = []
    for _ in range(5):
        began = time.thread_time()
        image = encode(pixels, rule)
        seconds.append(time.thread_time() - began)
    return image, statistics.median(seconds)


def recognise(server: ModelClient, profile: Profile, image: PageImage, max_tokens: int) -> str:
    request = ChatRequest(
        model=profile.weights,
        image=image,
        prompt=profile.prompt,
        prompt_first=profile.prompt_first,
        max_tokens=max_tokens,
        temperature=profile.temperatures[0],
        top_p=profile.top_p,
        fields=profile.request_fields,
    )
    reply = server.complete(request, Cancellation(), Meter())
    blocks = profile.parse(reply.text, profile.prompt).blocks
    return " ".join(blocks_text(blocks).split())


def measure(server: ModelClient, profile: Profile, rule: ImageRule, samples: list[Sample]) -> list:
    errors, characters = defaultdict(int), defaultdict(int)
    images, seconds = zip(*(timed_encode(sample.pixels, rule) for sample in samples), strict=True)
    # A token for each character is ample, and ends a loop early.
    limits = [len(sample.text) + 100 for sample in samples]
    with ThreadPoolExecutor(server.slots.size) as threads:
        texts = list(threads.map(partial(recognise, server, profile), images, limits))
    for sample, text in zip(samples, texts, strict=True):
        for kind in (sample.kind, "all"):
            errors[kind] += min(Levenshtein.distance(sample.text, text), len(sample.text))
            characters[kind] += len(sample.text)
    return [
        "PNG" if rule.encoding == "png" else f"JPEG {rule.jpeg_quality}",
        f"{statistics.mean(len(image.data) for image in images) / 1000:.0f}",
        f"{statistics.mean(seconds) * 1000:.1f}",
        *(f"{errors[kind] / characters[kind]:.2%}" for kind in [*kinds_of(samples), "all"]),
    ]


def kinds_of(samples: list[Sample]) -> list[str]:
    return list(dict.fromkeys(sample.kind for sample in samples))


def print_row(cells: list) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", default="cpu")
    parser.add_argument("--server", help="a running model server; by default one is started")
    parser.add_argument("--qualities", type=int, nargs="+", default=[95, 85, 75, 50])
    parser.add_argument("--sizes", type=float, nargs="+", default=[10, 6, 4], help="in points")
    parser.add_argument("--samples", type=int, default=4, help="of each size and look")
    parser.add_argument("--lines", type=int, choices=range(1, 9), default=6, help="in a sample")
    parser.add_argument("--concurrency", type=int, default=1, help="requests in flight")
    flags = parser.parse_args()

    settings = load_settings(NodeSettings)
    profile = load_catalogue(settings.profiles_file).require(flags.model)
    samples = list(make_samples(profile.image, flags.sizes, flags.samples, flags.lines))
    rules = [replace(profile.image, encoding="png")]
    rules += [replace(profile.image, encoding="jpeg", jpeg_quality=q) for q in flags.qualities]

    with ExitStack() as stack:
        sidecar = None
        if not flags.server:
            directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            sidecar = stack.enter_context(
                attach(profile, slots=flags.concurrency, directory=directory)
            )
        server = ModelClient(
            sidecar.url if sidecar else flags.server,
            api_key=settings.server_api_key,
            timeout_seconds=3600,
            slots=Slots(flags.concurrency),
        )
        while sidecar and not server.is_healthy():
            sidecar.ensure()
            time.sleep(0.5)
        server.check(profile)

        height, width = samples[0].pixels.shape
        total = sum(len(sample.text) for sample in samples)
        print(f"{profile.name}: {len(samples)} strips of {width} x {height}, {total} characters.")
        print("Size and CPU time are means for a strip; percentages are character errors.\n")
        headings = ["Encoding", "kB", "ms", *kinds_of(samples), "All"]
        print_row(headings)
        print_row(["---"] * len(headings))
        for rule in rules:
            print_row(measure(server, profile, rule, samples))


if __name__ == "__main__":
    main()
