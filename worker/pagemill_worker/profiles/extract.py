"""Any chat model for text, asked to fill a job's schema. It reads no pages."""

from pagemill_worker.decoding.interface import ImageRule
from pagemill_worker.profiles.profile import Profile, Reading


def parse(reply: str, prompt: str | None) -> Reading:
    return Reading((), "this model reads no pages")


PROFILE = Profile(
    name="extract",
    description="A chat model for text, by default Qwen3 (4B); only fills a `schema`",
    weights="Qwen/Qwen3-4B-Instruct-2507",
    licence="Apache-2.0 (unverified: see the model card)",
    reads_pages=False,
    extracts=True,
    image=ImageRule(longest_side=1540),
    max_tokens=4096,
    temperatures=(0, 0.3, 0.7),
    parse=parse,
    context_size=16_384,
    # Not vLLM's disable_any_whitespace: with no space allowed after a colon, a model finds `null`
    # likelier than a quotation mark, and leaves every field empty.
)
