"""An invoice, a schema for it, and what a model that never errs makes of both."""

import json

from tests.support.documents import text_pdf

EXTRACTOR = "Qwen/Qwen3-4B-Instruct-2507"
LINES = [
    "Harbour Paper Mills Ltd",
    "Invoice number HP-20417",
    "Issued on 14 March 2026",
    "Drying racks 1,250.00",
    "Delivery 40.50",
    "Total 1,290.50",
]
MARKDOWN = "\n\n".join(LINES)
PDF = text_pdf([MARKDOWN])
SCHEMA = {
    "type": "object",
    "properties": {
        "vendor": {"type": "string"},
        "date": {"type": "string", "format": "date"},
        "total": {"type": "number"},
        "order": {"type": ["string", "null"]},
    },
    "required": ["vendor", "date", "total"],
}
DATA = {"vendor": "Harbour Paper Mills Ltd", "date": "2026-03-14", "total": 1290.5, "order": None}


def reply(**changes):
    return json.dumps(DATA | changes)


def height_of(line):
    """The middle of that one of LINES, as a fraction of the page."""
    return (72 + 9 + 40 * LINES.index(line)) / 792
