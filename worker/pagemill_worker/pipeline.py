"""A page's steps, in order. They need a document, a profile and a model server, and no ledger.

    decode    decoding/formats.py lists the types of file that can be opened. An Office file or the
              like is read from its structure, in decoding/native/, and only its pictures go on
    inspect   decoding/inspection/: is it blank, which way is up, has it sound text of its own
    read      that text, in decoding/own_text/; or a model, of which profiles/ has one file for each
    parse     the profile's parser makes typed blocks of the reply
    check     checks/replies.py refuses a reply, to try again; checks/verification.py holds
              the reading against the page's own text or the second reader, and warns of it
    place     reading/context.py: the file's bookmarks say which lines are headings;
              reading/places.py lays each word where it is printed, if an export needs that

`page_worker` claims the page and stores it. Every output is written in `pagemill_core.exports`.
"""

from dataclasses import replace

from pagemill_core.errors import RenderFailed
from pagemill_core.page_options import PageOptions
from pagemill_core.structure.heading_levels import HeadingLevels
from pagemill_worker.decoding.interface import Document
from pagemill_worker.decoding.sandbox.decoder import Decoder
from pagemill_worker.reading.context import in_context
from pagemill_worker.reading.figures import with_figures
from pagemill_worker.reading.model import read_with_model
from pagemill_worker.reading.native import from_structure, read_native, with_pictures
from pagemill_worker.reading.outcome import PageOutcome, blank, checked
from pagemill_worker.reading.page_run import PageRun
from pagemill_worker.reading.places import with_words_placed
from pagemill_worker.reading.text_layer import from_own_text, with_text_layer_in_place


def read_page(run: PageRun) -> PageOutcome:
    """Whatever is the page's own fault is an outcome. An outage or a cancellation is raised."""
    try:
        if native := read_native(run.decoder, run.document, run.number, run.options):
            outcome = with_pictures(run, native, _read_image)
        else:
            outcome = _read_image(run)
            outcome = replace(outcome, page=HeadingLevels().applied_to(outcome.page))
            if run.options.figures and not outcome.retry_later:
                outcome = with_figures(run, outcome)
            if run.options.needs_places:
                outcome = with_words_placed(run, outcome)
    except RenderFailed as error:
        outcome = PageOutcome(error=error, attempts=run.attempts_spent)
    run.cancellation.raise_if_cancelled()
    return _with_margins_as_asked(outcome, run.options)


def read_page_without_model(
    decoder: Decoder, document: Document, number: int, options: PageOptions
) -> PageOutcome | None:
    """None if it needs one after all. Raises RenderFailed."""
    native = read_native(decoder, document, number, options)
    if native is None or native.unread:
        return None
    return _with_margins_as_asked(from_structure(native), options)


def _read_image(run: PageRun) -> PageOutcome:
    try:
        if own := run.read_own_text():
            return in_context(from_own_text(own, run.attempts_spent), own.context)
        if not (rendered := run.render()).images:
            return in_context(blank(rendered, run.attempts_spent), rendered.context)
        rendered, transcription = read_with_model(run, rendered)
        with run.meter.timing("judge"):
            outcome = checked(run, rendered, transcription)
            if outcome.error and not outcome.retry_later:
                outcome = with_text_layer_in_place(rendered, outcome)
        return in_context(outcome, rendered.context)
    except RenderFailed as error:
        return PageOutcome(error=error, attempts=run.attempts_spent)


def _with_margins_as_asked(outcome: PageOutcome, options: PageOptions) -> PageOutcome:
    omits = options.headers_footers == "omit"
    return replace(outcome, page=replace(outcome.page, omits_headers_footers=omits))
