"""Says where the line reader saw writing that it could not read."""

from collections.abc import Sequence

from pagemill_core.document.boxes import Box, around, holds, middle
from pagemill_core.document.lines import Line
from pagemill_core.document.page import UNREADABLE, Finding
from pagemill_worker.lines.recognition import SURE, Transcript
from pagemill_worker.lines.words import as_line

LEAST_EMS = 3.0
"""A shorter strip may be a smudge, a bullet or an ornament."""
LEAST_CHARACTERS_IN_AN_EM = 0.6
"""Of a script that it lacks, the recogniser reads the digits and skips the rest, and is sure."""
GUESSED = 0.75
MOST_DOUBTFUL_SHARE = 0.5
MOST_FINDINGS = 10


def illegible(
    transcripts: Sequence[Transcript],
    kept: Sequence[Line],
    size: tuple[int, int],
    *,
    is_whole_page: bool = True,
) -> tuple[Finding, ...]:
    long = [each for each in transcripts if _ems(each) >= LEAST_EMS]
    doubtful = [each for each in long if not _is_read(each, SURE)]
    if is_whole_page and sum(map(_ems, doubtful)) > MOST_DOUBTFUL_SHARE * sum(map(_ems, long)):
        detail = (
            "Most of the page could not be read: it may be handwritten, blurred, or in a script "
            "that the cpu engine lacks. Read it with another model."
        )
        return (Finding(UNREADABLE, detail, around(as_line(each, size).bbox for each in doubtful)),)
    formulas: list[Box] = [line.bbox for line in kept if line.latex]
    lines = (as_line(each, size) for each in doubtful if not _is_read(each, GUESSED))
    return tuple(
        Finding(
            UNREADABLE,
            "A line could not be read, and is missing or wrong.",
            line.bbox,
            line.text or None,
        )
        for line in lines
        if not any(holds(box, middle(line.bbox)) for box in formulas)
    )[:MOST_FINDINGS]


def _ems(transcript: Transcript) -> float:
    sides = transcript.strip.width, transcript.strip.height
    return max(sides) / max(min(sides), 1)


def _is_read(transcript: Transcript, sure: float) -> bool:
    is_dense = len(transcript.characters) >= LEAST_CHARACTERS_IN_AN_EM * _ems(transcript)
    # As before a row of dots.
    has_word = sum(map(str.isalpha, transcript.characters)) >= 3 and transcript.confidence >= SURE
    return has_word or (is_dense and transcript.confidence >= sure)
