"""A page's steps, in order. They need a document, a profile and a model server, and no ledger.

    decode    decoding/formats.py lists the types of file that can be opened
    inspect   decoding/inspection/: is it blank, which way is up, has it sound text of its own
    read      that text, in decoding/own_text/; or a model, of which profiles/ has one file for each
    parse     the profile's parser makes typed blocks of the reply
    check     checks/replies.py refuses a reply, to try again; checks/verification.py holds
              the reading against the page's own text or the second reader, and warns of it
    place     reading/context.py: the file's bookmarks say which lines are headings

`page_worker` claims the page and stores it. Every output is written in `pagemill_core.exports`.
"""

from dataclasses import replace

from pagemill_core.errors import RenderFailed
from pagemill_core.structure.heading_levels import HeadingLevels
from pagemill_worker.reading.context import in_context
from pagemill_worker.reading.figures import with_figures
from pagemill_worker.reading.model import read_with_model
from pagemill_worker.reading.outcome import PageOutcome, blank, checked
from pagemill_worker.reading.page_run import PageRun
from pagemill_worker.reading.text_layer import from_own_text, with_text_layer_in_place


def read_page(run: PageRun) -> PageOutcome:
    """Whatever is the page's own fault is an outcome. An outage or a cancellation is raised."""
    try:
        if own := run.read_own_text():
            outcome = in_context(from_own_text(own, run.attempts_spent), own.context)
        elif not (rendered := run.render()).images:
            outcome = in_context(blank(rendered, run.attempts_spent), rendered.context)
        else:
            rendered, transcription = read_with_model(run, rendered)
            with run.meter.timing("judge"):
                outcome = checked(run, rendered, transcription)
                if outcome.error and not outcome.retry_later:
                    outcome = with_text_layer_in_place(rendered, outcome)
            outcome = in_context(outcome, rendered.context)
    except RenderFailed as error:
        outcome = PageOutcome(error=error, attempts=run.attempts_spent)
    if run.options.figures and not outcome.retry_later:
        outcome = with_figures(run, outcome)
    run.cancellation.raise_if_cancelled()
    omits = run.options.headers_footers == "omit"
    page = HeadingLevels().applied_to(outcome.page)
    return replace(outcome, page=replace(page, omits_headers_footers=omits))
