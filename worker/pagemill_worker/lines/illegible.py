"""Says where the line reader saw writing that it could not read."""

from collections.abc import Sequence
from statistics import fmean

from pagemill_core.document.boxes import Box, around, holds, middle
from pagemill_core.document.lines import Line
from pagemill_core.document.page import UNREADABLE, Finding
from pagemill_worker.lines import tesseract
from pagemill_worker.lines.identification import USUAL_MODELS
from pagemill_worker.lines.recognition import SURE, Transcript
from pagemill_worker.lines.words import as_line

LEAST_EMS = 3.0
"""A shorter strip may be a smudge, a bullet or an ornament."""
LEAST_CHARACTERS_IN_AN_EM = 0.6
"""Of a script that it lacks, the recogniser reads the digits and skips the rest, and is sure."""
GUESSED = 0.75
MOST_DOUBTFUL_SHARE = 0.5
MOST_FINDINGS = 10
LEAST_FOREIGN_EMS = 8
ROUGH = 0.9
"""Tesseract's mean confidence where about one letter in twenty is wrong."""

NEEDS_TESSERACT = (
    "Some writing could not be read. Unless it is handwritten, its script needs Tesseract, which "
    "the operator can install with its languages."
)
_ROUGH = "This script was read only roughly, so expect wrong letters. Another model may do better."


def illegible(
    transcripts: Sequence[Transcript],
    kept: Sequence[Line],
    size: tuple[int, int],
    *,
    is_whole_page: bool = True,
) -> tuple[Finding, ...]:
    foreign = [each for each in transcripts if each.is_foreign and not each.model]
    if _length(foreign) >= LEAST_FOREIGN_EMS and not tesseract.installed_models() >= USUAL_MODELS:
        return (Finding(UNREADABLE, NEEDS_TESSERACT, _around(foreign, size)),)
    if rough := _roughly_read(transcripts):
        return (Finding(UNREADABLE, _ROUGH, _around(rough, size)),)
    long = [each for each in transcripts if each.ems >= LEAST_EMS]
    doubtful = [each for each in long if not _is_read(each, SURE)]
    if is_whole_page and _length(doubtful) > MOST_DOUBTFUL_SHARE * _length(long):
        detail = (
            "Most of the page could not be read: it may be handwritten, blurred, or in a script "
            "that the cpu engine lacks. Read it with another model."
        )
        return (Finding(UNREADABLE, detail, _around(doubtful, size)),)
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


def _length(transcripts: Sequence[Transcript]) -> float:
    return sum(each.ems for each in transcripts)


def _around(transcripts: Sequence[Transcript], size: tuple[int, int]) -> Box:
    return around(as_line(each, size).bbox for each in transcripts)


def _roughly_read(transcripts: Sequence[Transcript]) -> list[Transcript]:
    lines = [each for each in transcripts if each.model]
    confidences = [sure for line in lines for sure in line.confidences]
    return lines if lines and fmean(confidences) < ROUGH else []


def _is_read(transcript: Transcript, sure: float) -> bool:
    if transcript.model:
        return transcript.confidence >= sure - 0.15
    is_dense = len(transcript.characters) >= LEAST_CHARACTERS_IN_AN_EM * transcript.ems
    # As before a row of dots.
    has_word = sum(map(str.isalpha, transcript.characters)) >= 3 and transcript.confidence >= SURE
    return has_word or (is_dense and transcript.confidence >= sure)
