"""A document's pages, through all the files that it holds."""

from collections.abc import Iterator

from pagemill_core.document.parts import Part
from pagemill_core.errors import EmptyFile, PagemillError, TooLarge, Unavailable
from pagemill_core.storage.file_names import storable_name
from pagemill_worker.cancellation import Cancellation
from pagemill_worker.decoding.interface import Document, Survey
from pagemill_worker.decoding.sandbox.decoder import Decoder

MOST_DEPTH = 5
MOST_MEMBERS = 10_000
# Blank scans and spreadsheets pack a hundredfold. A bomb packs a thousandfold at each level.
FREE_BYTES = 256 << 20
MOST_GROWTH = 100


def list_parts(
    decoder: Decoder, document: Document, cancellation: Cancellation, *, most_bytes: int
) -> list[Part]:
    """Each file is opened by a call of its own, so one that hangs or crashes fails alone."""
    most_bytes = min(most_bytes, FREE_BYTES + MOST_GROWTH * document.path.stat().st_size)
    members = unpacked = 0

    def within(file: Document, survey: Survey, name: str | None) -> Iterator[Part]:
        nonlocal members, unpacked
        members += len(survey.members)
        unpacked += sum(member.size for member in survey.members)
        if survey.members and len(file.member) == MOST_DEPTH:
            raise _past_the_limit(f"lie more than {MOST_DEPTH} deep within each other")
        if members > MOST_MEMBERS:
            raise _past_the_limit(f"number more than {MOST_MEMBERS:,}")
        if unpacked > most_bytes:
            raise _past_the_limit(f"unpack to more than {most_bytes:,} bytes")
        if survey.pages:
            yield Part(survey.pages, name, file.member, survey.is_native)
        for member in survey.members:
            cancellation.raise_if_cancelled()
            inner = file.inner(member.index)
            path = storable_name(f"{name}/{member.name}" if name else member.name)
            try:
                inside = decoder.survey(inner)
            except Unavailable:
                raise
            except PagemillError:
                yield Part(1, path, inner.member, is_native=True, is_unopened=True)
            else:
                yield from within(inner, inside, path)

    if not (parts := list(within(document, decoder.survey(document), None))):
        raise EmptyFile("the file holds no document")
    return parts


def _past_the_limit(what: str) -> TooLarge:
    return TooLarge(f"the files inside this one {what}; unpack it, and send them as a batch")
