"""The `language` option: the languages that the line readers know."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

TESSERACT_MODELS = {
    "ru": "rus",
    "uk": "ukr",
    "bg": "bul",
    "sr": "srp",
    "mk": "mkd",
    "be": "bel",
    "kk": "kaz",
    "el": "ell",
    "hy": "hye",
    "ka": "kat",
    "he": "heb",
    "yi": "yid",
    "am": "amh",
    "ar": "ara",
    "fa": "fas",
    "ur": "urd",
    "ps": "pus",
    "hi": "hin",
    "mr": "mar",
    "ne": "nep",
    "bn": "ben",
    "as": "asm",
    "gu": "guj",
    "pa": "pan",
    "or": "ori",
    "ta": "tam",
    "te": "tel",
    "kn": "kan",
    "ml": "mal",
    "si": "sin",
    "th": "tha",
    "lo": "lao",
    "km": "khm",
    "my": "mya",
    "ko": "kor",
    "vi": "vie",
}
"""By a tag's first part."""
BUILT_IN = frozenset(
    re.findall(
        "[a-z]+",
        "af az bs ca cs cy da de en es et eu fi fil fr ga gl hr hu id is it ja la lb lt lv mi ms "
        "mt nb nl nn no pl pt ro sk sl sq sv sw tl tr uz zh",
    )
)
"""These need no hint."""


def _plain(typed: str) -> str:
    """The first part of each tag, once. Serbian in Latin letters needs what Croatian needs."""
    tags = re.findall(r"[^,;+\s]+", typed.lower().replace("_", "-").replace("sr-latn", "hr"))
    languages = dict.fromkeys(tag.partition("-")[0] for tag in tags)
    if unknown := [each for each in languages if each not in BUILT_IN | TESSERACT_MODELS.keys()]:
        raise ValueError(
            f"no line reader knows {unknown[0]!r}. Give tags such as `ar,en`, or leave it out"
        )
    return ",".join(languages)


Languages = Annotated[str, Field(max_length=200), AfterValidator(_plain)]
