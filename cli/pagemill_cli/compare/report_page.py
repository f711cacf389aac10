"""A comparison as one HTML file, which runs no script and loads nothing."""

import base64
import re
from collections.abc import Callable, Iterator, Sequence
from html import escape

from rapidfuzz.distance import Levenshtein

from pagemill_cli.compare.differences import Difference, fate
from pagemill_cli.compare.trial import Trial

_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif; }
body { max-width: 100rem; margin: 2rem auto; padding: 0 1rem; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 0.25rem 1rem; border-bottom: 1px solid #8884; text-align: right; }
th:first-child { padding-left: 0; text-align: left; font-weight: normal; }
h2 { margin: 2.5rem 0 0; overflow-wrap: anywhere; }
h3 { margin-top: 0; }
section > div { display: grid; gap: 1.5rem; grid: auto / repeat(auto-fit, minmax(18rem, 1fr)); }
img { width: 100%; border: 1px solid #8884; }
pre { font-size: 0.8rem; white-space: pre-wrap; overflow-wrap: anywhere; }
mark { background: #f59e0b55; color: inherit; }
</style>"""
_PIECE = re.compile(r"\s+|[\u3000-\u9fff]|[^\s\u3000-\u9fff]+")


def report_page(
    trials: Sequence[Trial],
    summary: str,
    shown: Sequence[Difference],
    image_of: Callable[[Difference], bytes | None],
) -> Iterator[str]:
    title = escape(" against ".join(trial.model for trial in trials))
    yield f"{_HEAD}<title>{title}</title><h1>{title}</h1><table>"
    figures = [trial.figures() for trial in trials]
    for name in figures[0]:
        cells = "".join(f"<td>{escape(str(each[name]))}</td>" for each in figures)
        yield f"<tr><th>{name.replace('_', ' ').capitalize()}</th>{cells}</tr>"
    yield f"</table><p>{escape(summary)}</p>"
    for difference in shown:
        number = difference.readings[0].number
        yield f"<section><h2><bdi>{escape(difference.document)}</bdi>, page {number}</h2>"
        yield f"<p>{difference.share:.1%} of the words and {difference.numbers} of the numbers "
        yield "differ.</p><div>"
        if image := image_of(difference):
            data = base64.b64encode(image).decode()
            yield f'<img alt="Page {number}" src="data:image/jpeg;base64,{data}">'
        texts = _marked(*(page.markdown or "" for page in difference.readings))
        for trial, page, text in zip(trials, difference.readings, texts, strict=True):
            heading = escape(" · ".join(filter(None, (trial.model, fate(page)))))
            yield f'<div><h3>{heading}</h3><pre dir="auto">{text}</pre></div>'
        yield "</div></section>"


def _marked(one: str, other: str) -> tuple[str, str]:
    def stretch(pieces: list[str], is_same: bool) -> str:
        text = escape("".join(pieces))
        return text if is_same or not text.strip() else f"<mark>{text}</mark>"

    first, second = _PIECE.findall(one), _PIECE.findall(other)
    steps = Levenshtein.opcodes(first, second)
    return (
        "".join(stretch(first[x.src_start : x.src_end], x.tag == "equal") for x in steps),
        "".join(stretch(second[x.dest_start : x.dest_end], x.tag == "equal") for x in steps),
    )
