"""What the simulated model writes, cut into tokens: a known page's text, or varied markdown."""

import random
import re
import zlib
from math import exp
from statistics import NormalDist

SPREAD = 0.45
"""The sigma of the log-normal lengths: nine replies in ten are 0.4 to 1.9 times the mean."""
DIFFERENT_REPLIES = 64

_TOKEN = re.compile(r" ?[A-Za-z]{1,7}|\d|\s+|</?|.")
_WORDS = re.findall(
    r"\w+",
    """the of and to in a is that for with as was by on are from which this at an be were or it
    has not their between during each under after before when more than both these other about
    mill river paper sheet water pressure figure method result sample measured average annual
    report section value increase reduced quarter revenue contract surface temperature process
    experiment observed following respectively committee distribution approximately function
    equation property material structure previous estimate condition agreement department""",
)


def fingerprint(base64_image: bytes | memoryview) -> str:
    """Blind to the last bytes: a JPEG may be sent as it came, with its own random ending."""
    return f"{len(base64_image)}-{zlib.crc32(base64_image[:-32])}"


def tokens_of(text: str) -> tuple[str, ...]:
    """At least one, since the last token carries the end of the reply."""
    return tuple(_TOKEN.findall(text)) or ("",)


def make_replies(mean_tokens: int, seed: int) -> list[tuple[str, ...]]:
    """Their lengths are even quantiles, so that every seed has the same mean and spread."""
    chance = random.Random(seed)
    logarithm = NormalDist(-(SPREAD**2) / 2, SPREAD)
    quantiles = ((index + 0.5) / DIFFERENT_REPLIES for index in range(DIFFERENT_REPLIES))
    return [_page(chance, round(mean_tokens * exp(logarithm.inv_cdf(q)))) for q in quantiles]


def _page(chance: random.Random, length: int) -> tuple[str, ...]:
    tokens: list[str] = []
    while len(tokens) < length:
        (write,) = chance.choices((_paragraph, _heading, _list, _table, _formula), (12, 3, 2, 1, 1))
        block = _TOKEN.findall(write(chance) + "\n\n")
        if len(tokens) + len(block) > length:
            block = _TOKEN.findall(_words(chance, length))[: length - len(tokens)]
        tokens += block
    return tuple(tokens)


def _words(chance: random.Random, count: int) -> str:
    return " ".join(chance.choices(_WORDS, k=count)).capitalize()


def _sentence(chance: random.Random) -> str:
    word, number = chance.choice(_WORDS), chance.randrange(2000)
    ending = chance.choice((f" in {number}", f" **{word}**", f" ({word})", f" $x_{{{number}}}$"))
    return _words(chance, chance.randint(8, 24)) + (ending if chance.random() < 0.3 else "") + "."


def _paragraph(chance: random.Random) -> str:
    return " ".join(_sentence(chance) for _ in range(chance.randint(2, 6)))


def _heading(chance: random.Random) -> str:
    return f"## {_words(chance, chance.randint(2, 6))}"


def _list(chance: random.Random) -> str:
    return "\n".join(f"- {_sentence(chance)}" for _ in range(chance.randint(2, 5)))


def _table(chance: random.Random) -> str:
    def row() -> str:
        cells = [_words(chance, 2), *(f"{chance.uniform(0, 900):.1f}" for _ in range(3))]
        return "<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>"

    return "\n".join(["<table>", *(row() for _ in range(chance.randint(3, 8))), "</table>"])


def _formula(chance: random.Random) -> str:
    return rf"$$y = \frac{{a^{chance.randint(2, 9)} + {chance.randrange(99)}}}{{\sqrt{{b}}}}$$"
