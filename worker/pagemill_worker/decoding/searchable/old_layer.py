"""Takes an earlier OCR program's text off a page."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pikepdf

from pagemill_worker.decoding import geometry
from pagemill_worker.decoding.pdf.pdf_file import PdfPage

_SHOWING = ("Tj", "TJ", "'", '"')
_INVISIBLE = 3
_MOST_DEPTH = 8


def hidden_text(page: PdfPage) -> tuple[bool, bool]:
    """Whether some of its text is hidden, and whether all is, as when it lies under the scan."""
    if all(word.painted for word in page.content.words()):
        return False, False
    size = geometry.scaled(page.size, 1200 / max(page.size))
    whole = page.draw(size, (0, 0, 1, 0.9999), in_grey=True)  # Not by the short way for scans.
    with page.content.without_text():
        return True, np.array_equal(whole, page.draw(size, (0, 0, 1, 0.9999), in_grey=True))


def without_hidden_text(page: pikepdf.Page, pdf: pikepdf.Pdf, *, is_all: bool) -> bytes:
    """The page's content. Its forms are replaced by copies, as other pages may share them."""
    return _stripped(page.obj, page, pdf, is_all, 0, 0)


def _stripped(
    owner: pikepdf.Object,
    content: pikepdf.Object | pikepdf.Page,
    pdf: pikepdf.Pdf,
    is_all: bool,
    mode: int,
    depth: int,
) -> bytes:
    kept, modes = [], [mode]
    forms: dict[str, int] = {}
    for stretch in _text_objects(pikepdf.parse_content_stream(content)):
        shown_in = set()
        for instruction in stretch:
            match str(instruction.operator), instruction.operands:
                case "q", _:
                    modes.append(modes[-1])
                case "Q", _ if len(modes) > 1:
                    modes.pop()
                case "Tr", operands if len(operands):
                    modes[-1] = int(operands[0])
                case "Do", operands if len(operands):
                    forms[str(operands[0])] = modes[-1]
                case operator, _ if operator in _SHOWING:
                    shown_in.add(modes[-1])
        # Among visible text, to drop some would move the rest.
        drops = is_all or shown_in == {_INVISIBLE}
        kept += [each for each in stretch if not (drops and str(each.operator) in _SHOWING)]
    if depth < _MOST_DEPTH:
        _strip_forms(owner, forms, pdf, is_all, depth + 1)
    return pikepdf.unparse_content_stream(kept)


def _strip_forms(
    owner: pikepdf.Object, modes: dict[str, int], pdf: pikepdf.Pdf, is_all: bool, depth: int
) -> None:
    known = owner.get("/Resources", pikepdf.Dictionary()).get("/XObject", pikepdf.Dictionary())
    forms = {name: known[name] for name in modes if name in known}
    if not (forms := {name: x for name, x in forms.items() if x.get("/Subtype") == "/Form"}):
        return
    owner.Resources = pikepdf.Dictionary(dict(owner.Resources.items()))
    owner.Resources.XObject = pikepdf.Dictionary(dict(known.items()))
    for name, form in forms.items():
        copy = pdf.make_stream(b"", {k: v for k, v in form.items() if k != "/Length"})
        copy.write(_stripped(copy, form, pdf, is_all, modes[name], depth))
        owner.Resources.XObject[name] = copy


def _text_objects(instructions: list[Any]) -> Iterator[list[Any]]:
    """In stretches, each of which ends with a text object."""
    start = 0
    for end, instruction in enumerate(instructions, 1):
        if str(instruction.operator) == "ET":
            yield instructions[start:end]
            start = end
    yield instructions[start:]
