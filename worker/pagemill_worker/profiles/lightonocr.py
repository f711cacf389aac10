"""LightOnOCR: the image alone goes in, and markdown with HTML tables and LaTeX comes out."""

from dataclasses import replace

from pagemill_worker.documents.pages import ImageRule
from pagemill_worker.markdown.commonmark import read_markdown
from pagemill_worker.profiles.profile import UNCACHED_IMAGES, Profile, Reading


def parse(reply: str, prompt: str | None) -> Reading:
    return Reading(tuple(read_markdown(reply)))


_SECOND = Profile(
    name="lightonocr-2",
    description="LightOnOCR-2 (1B): fast and accurate on whole pages, with tables and formulas",
    weights="lightonai/LightOnOCR-2-1B",
    licence="Apache-2.0",
    image=ImageRule(longest_side=1540),
    max_tokens=4096,
    temperatures=(0.2, 0.4, 0.7),
    top_p=0.9,
    parse=parse,
    context_size=8192,
    serve_flags=("--limit-mm-per-prompt", '{"image": 1}', *UNCACHED_IMAGES),
    # 0.27.1 makes these models loop, and transformers 5.17 breaks them: keep to 5.16.1.
    vllm_version="0.30.0",
)

PROFILES = (
    _SECOND,
    replace(
        _SECOND,
        name="lightonocr-3",
        description="LightOnOCR-3 (1B): the successor of LightOnOCR-2",
        weights="lightonai/LightOnOCR-3-1B",
        licence="unverified: see the model card",
        top_p=1.0,
        request_fields={"chat_template_kwargs": {"enable_thinking": False}},
    ),
)
