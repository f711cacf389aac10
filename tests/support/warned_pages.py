"""Documents of which a model that always gives the same reply reads some pages wrongly."""

from functools import cache

from tests.support.documents import PROSE, text_pdf

OTHER_PROSE = (
    "Orchards cover both slopes above this village, although hardly anyone still picks their "
    "fruit. Wasps arrive during late August, followed by starlings, whose noise carries across "
    "several valleys. Visitors usually photograph an abandoned cider press before driving home."
)


@cache
def document_warned_on(*numbers, pages=None):
    """A PDF with a text layer, for the script `read_prose`."""
    texts = (OTHER_PROSE if n in numbers else PROSE for n in range(1, (pages or max(numbers)) + 1))
    return text_pdf([*texts], size=(420, 300))


def read_prose(request):
    return PROSE
