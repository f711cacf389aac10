"""Granite-Docling: a very small model that answers in DocTags."""

from pagemill_core.exports.markdown.escape import printable
from pagemill_worker.decoding.interface import ImageRule
from pagemill_worker.profiles.parsers.doctags import UNTAGGED, doctags_blocks, parse_doctags
from pagemill_worker.profiles.profile import UNCACHED_IMAGES, Gguf, Profile, Reading


def parse(reply: str, prompt: str | None) -> Reading:
    page = parse_doctags(printable(reply))
    blocks = tuple(doctags_blocks(page))
    if blocks and all(element.tag == UNTAGGED for element in page.elements()):
        return Reading(
            blocks,
            "it holds no DocTags, as when a server hides special tokens "
            "(llama-server needs --special)",
        )
    return Reading(blocks)


PROFILE = Profile(
    name="granite-docling",
    description="Granite-Docling (258M): very small; typed blocks with boxes, tables and formulas",
    weights="ibm-granite/granite-docling-258M",
    licence="Apache-2.0",
    prompt="Convert this page to docling.",
    image=ImageRule(dpi=144, longest_side=2048),
    max_tokens=4096,
    temperatures=(0.0, 0.2, 0.5),
    retry_top_p=0.95,
    # The structure is made of special tokens, which servers hide unless told otherwise.
    request_fields={"skip_special_tokens": False, "stop": ["</doctag>", "<|end_of_text|>"]},
    parse=parse,
    context_size=8192,
    serve_flags=UNCACHED_IMAGES,
    gguf=Gguf(repository="ibm-granite/granite-docling-258M-GGUF", serve_flags=("--special",)),
)
