"""The test page: a page whose text is known, by which a model server shows that it is well.

It asks little, so as to be fair to the smallest model: large black print, plain English, and a
reply that need only resemble it.
"""

import io
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from rapidfuzz import fuzz

from pagemill_core.errors import RenderFailed, Unavailable
from pagemill_core.exports.text import blocks_text
from pagemill_core.ledger.fleet.servers import Fault
from pagemill_core.page_options import PageOptions
from pagemill_worker.cancellation import Cancellation
from pagemill_worker.decoding.interface import Document
from pagemill_worker.decoding.sandbox.decoder import Decoder
from pagemill_worker.model_client.client import ModelClient
from pagemill_worker.model_client.errors import ServerCrashed
from pagemill_worker.pipeline import read_page
from pagemill_worker.profiles.profile import Profile
from pagemill_worker.reading.page_run import PageRun

LINES = (
    "The night train left the harbour station at a quarter",
    "past nine with 14 carriages and 382 passengers. It",
    "crossed the river twice, climbed slowly through the",
    "forest, and reached the capital early the next morning,",
    "where the driver handed his report to the manager.",
)
SIZE = (1000, 424)
LEAST_LIKENESS = 75
"""Out of 100. Other English prose of this length gets about 45."""
# Ample for these lines in any markup, and soon reached by a server that babbles.
_OPTIONS = PageOptions(verify="off", max_tokens=1024)


@dataclass(frozen=True, slots=True)
class Verdict:
    fault: Fault | None = None
    detail: str = ""
    seconds: float = 0
    """At the model."""


@cache
def picture() -> Image.Image:
    page, font = Image.new("RGB", SIZE, "white"), ImageFont.load_default(32)
    for row, line in enumerate(LINES):
        ImageDraw.Draw(page).text((90, 90 + 50 * row), line, fill="black", font=font)
    return page


def read_test_page(
    profile: Profile, decoder: Decoder, client: ModelClient, cancellation: Cancellation
) -> Verdict:
    """Raises what says nothing of how the server reads: that it is down, or this node's trouble."""
    with tempfile.NamedTemporaryFile(prefix="pagemill-test-page-") as file:
        file.write(as_png())
        file.flush()
        document = Document(Path(file.name), "image/png")
        run = PageRun(profile, decoder, client, document, 1, _OPTIONS, cancellation)
        try:
            outcome = read_page(run)
        except ServerCrashed as crash:
            if not client.is_healthy():
                raise Unavailable(str(crash)) from crash
            return Verdict("fails", f"It did not finish the test page. {crash}")
    if isinstance(error := outcome.error, RenderFailed):
        raise Unavailable(f"The test page could not be drawn. {error.sentence}")
    if error:
        cause = error.sentence.partition(". ")[0].removesuffix(".")
        return Verdict("fails", f"It failed the test page with {error.code}. {cause}.")
    if likeness(blocks_text(outcome.page.blocks)) < LEAST_LIKENESS:
        return Verdict("invents", "It answered the test page with other text.")
    return Verdict(seconds=run.meter.usage.inference_seconds)


def likeness(text: str) -> float:
    return fuzz.ratio(text, "".join(LINES), processor=_letters_and_digits)


def _letters_and_digits(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


@cache
def as_png() -> bytes:
    picture().save(file := io.BytesIO(), "PNG")
    return file.getvalue()
