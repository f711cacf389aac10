"""Sets a PDF's words in lines, as they read: spaced, raised or lowered, styled and in order."""

import re
import statistics
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np

from pagemill_core.document.boxes import DECIMALS, Box, around, turn_box
from pagemill_core.document.lines import Line, Word
from pagemill_core.document.spans import Span, Spans, Style, coalesced, sliced
from pagemill_worker.decoding import geometry
from pagemill_worker.decoding.interface import Size
from pagemill_worker.decoding.pdf import maths
from pagemill_worker.decoding.pdf.runs import Placed, Run, is_letter, runs_of
from pagemill_worker.decoding.pdf.typefaces import Typeface
from pagemill_worker.decoding.pdf.words import PdfWord
from pagemill_worker.layout.shapes import grouped
from pagemill_worker.layout.text_patterns import LEADER
from pagemill_worker.lines import bidi

NARROWEST_SPACE = 0.13  # ems
LEAST_SPACED_LETTERS = 4
LEAST_DOTS_IN_A_LEADER = 5

_SCRIPTS: dict[Style, dict[int, int]] = {
    "superscript": str.maketrans("0123456789+-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻"),
    "subscript": str.maketrans("0123456789+-−", "₀₁₂₃₄₅₆₇₈₉₊₋₋"),
}
_SMALL_NUMBER = re.compile(r"[-+−0-9]+")
_RAISED_BY_NATURE = re.compile(r"[*∗†‡®™°′'’]+")
_ALEF_LAM = re.compile("[\u0622\u0623\u0625\u0627]\u0644")
_LEADER = re.compile(rf"(?:[.…] ?){{{LEAST_DOTS_IN_A_LEADER - 1},}}[.…]")
_DINGBATS = re.compile("dings|dingbat", re.IGNORECASE)
_AROUND_LINK = re.compile(r"[(\[<“‘\"]*(.*?)[)\]>”’\".,;:]*")

Token = list[Placed]
"""The parts of one word."""


def set_in_lines(
    words: Sequence[PdfWord], size: Size, rotation: int, *, styled: bool
) -> list[Line]:
    """On the page of `size` once it is turned by `rotation`. Only `styled` words have spans."""
    runs = runs_of(Placed.on(word, size) for word in words)
    tokens = [_tokens(run, with_maths=styled) for run in runs]
    # Every born-digital page pays for this, so all its boxes are turned and rounded at once.
    sides = np.nan_to_num([_box(token) for line in tokens for token in line]).reshape(-1, 4)
    turned = np.round(turn_box(tuple(sides.clip(0, 1).T), rotation), DECIMALS)
    boxes = zip(*turned.tolist(), strict=True)
    lines = []
    for run, own in zip(runs, tokens, strict=True):
        typed = tuple([_word(token, run.main, next(boxes), styled) for token in own])
        line = Line(
            " ".join([word.text for word in typed]),
            turn_box(_line_box(run, size), rotation),
            typed,
            "text_layer",
            bold=_is_bold(run),
            latex=maths.displayed(typed) if styled else None,
            rotation=(run.main.word.rotation - rotation) % 360,
        )
        lines.append(line)
    return lines


def _tokens(run: Run, *, with_maths: bool) -> list[Token]:
    parts = run.parts
    text = "".join([part.word.text for part in parts])
    if not text.isascii() and bidi.RIGHT_TO_LEFT.search(text):
        return _right_to_left_tokens(parts, bidi.reads_right_to_left(text))
    if len(parts[0].word.text) == 1 and _is_bullet(parts[0]):
        _respelt(parts[0], "•")
    has_leader = text.count(".") + text.count("…") >= LEAST_DOTS_IN_A_LEADER
    has_leader = has_leader and bool(_LEADER.search(text))
    if with_maths and not has_leader:
        parts = maths.with_inline_formulas(parts)
    tokens, right = [[parts[0]]], parts[0].right
    for part in parts[1:]:
        joined = part.word.joined
        widest = NARROWEST_SPACE * (3 if part.word.text[0] in ".,;)" else 1) * run.main.height
        if joined or (joined is None and part.left - right < widest):
            tokens[-1].append(part)
            right = max(right, part.right)
        else:
            tokens.append([part])
            right = part.right
    if has_leader:
        tokens = _with_short_leaders(tokens)
    singles = sum([len(part.word.text) == 1 for part in parts])
    return _without_letter_spacing(tokens) if singles >= LEAST_SPACED_LETTERS - 1 else tokens


def _is_bullet(part: Placed) -> bool:
    """A font's dot or arrow may have any letter for its code."""
    text, name = part.word.text, part.word.typeface.name
    return text.isalnum() and ("\uff61" <= text <= "\uff9f" or bool(_DINGBATS.search(name)))


def _with_short_leaders(tokens: list[Token]) -> list[Token]:
    """The dots that lead to a page number become one mark, however many there are."""
    text = " ".join("".join(part.word.text for part in token) for token in tokens)
    if not (leader := _LEADER.search(text)) or "..." in text[leader.end() :]:
        return tokens
    before, dots, after, at = list[Token](), list[Placed](), list[Token](), 0
    for token in tokens:
        head, tail = list[Placed](), list[Placed]()
        for part in token:
            own, at = part.word.text, at + len(part.word.text)
            start, end = (max(edge - at + len(own), 0) for edge in leader.span())
            head += [_cut(part, 0, start)] if start else []
            dots += [_cut(part, start, end)] if own[start:end] else []
            tail += [_cut(part, end, len(own))] if own[end:] else []
        before, after, at = before + [head] * bool(head), after + [tail] * bool(tail), at + 1
    mark = replace(dots[0].word, text=LEADER, bbox=_box(dots), link=None, typeface=Typeface())
    return [*before, [replace(dots[0], word=mark)], *after]


def _cut(part: Placed, start: int, end: int) -> Placed:
    """Its box is shared out evenly, which will do for so few letters beside the dots."""
    word, (left, top, right, bottom) = part.word, part.word.bbox
    xs = [left + (right - left) * min(at / len(word.text), 1) for at in (start, end)]
    box = word.bbox if word.rotation else (xs[0], top, xs[1], bottom)
    return replace(part, word=replace(word, text=word.text[start:end], bbox=box))


def _right_to_left_tokens(parts: list[Placed], leftwards: bool) -> list[Token]:
    """By their places alone: files store such text in either order, and PDFium reverses some."""
    marks = [part for part in parts if all(map(unicodedata.combining, part.word.text))]
    glyphs = sorted(set(parts) - set(marks) or parts, key=lambda part: part.x)
    tokens = grouped(glyphs, lambda t, g: g.left - t[-1].right < NARROWEST_SPACE * g.height)

    def text_of(token: Token) -> str:
        return "".join(part.word.text for part in token)

    for token in tokens:
        if leftwards or bidi.RIGHT_TO_LEFT.search(text_of(token)):
            token[:] = _leftwards(token)
    ordered = bidi.in_reading_order(tokens, text_of, leftwards=leftwards)
    for mark in marks if len(marks) < len(parts) else ():
        base = min(glyphs, key=lambda glyph: abs(glyph.x - mark.x))
        base.word = replace(base.word, text=base.word.text + mark.word.text)
    return ordered


def _leftwards(token: Token) -> Token:
    """A number or a Latin word inside it keeps its direction, but not the marks at its ends."""
    glyphs: Token = []
    for is_own, run in groupby(token, key=lambda p: bool(bidi.RIGHT_TO_LEFT.search(p.word.text))):
        parts = list(run)
        if is_own:
            glyphs += (_respelt(part, _unreversed(part.word.text)) for part in parts)
        else:
            text = "".join(part.word.text for part in parts)
            core = re.search(r"\w(?:.*\w)?%?", text)
            start, end = core.span() if core else (0, 0)
            text = text[end:][::-1] + text[start:end] + text[:start][::-1]
            glyphs += [*(_respelt(part, "") for part in parts[1:]), _respelt(parts[0], text)]
    return glyphs[::-1]


def _respelt(part: Placed, text: str) -> Placed:
    part.word = replace(part.word, text=text)
    return part


def _unreversed(glyph: str) -> str:
    """PDFium reverses a ligature's letters too, unless the font has it as one character."""
    text = glyph[::-1]
    text = "".join(sorted(text, key=lambda letter: bool(unicodedata.combining(letter))))
    return unicodedata.normalize("NFKC", text[::-1] if _ALEF_LAM.fullmatch(text) else text)


def _without_letter_spacing(tokens: list[Token]) -> list[Token]:
    def is_spaced(token: Token) -> bool:
        word = token[0].word
        is_one = len(token) == 1 and is_letter(word.text.rstrip(".,:;!?"))
        return is_one and not (word.typeface.monospaced or word.typeface.maths)

    closed: list[Token] = []
    for may_be, group in groupby(tokens, key=is_spaced):
        letters = list(group)
        codes = [ord(token[0].word.text[0]) for token in letters] if may_be else []
        is_series = all(b == a + 1 for a, b in pairwise(codes)) or len(set(codes)) < 3
        is_list = any(len(token[0].word.text) > 1 for token in letters[:3])
        if len(codes) < LEAST_SPACED_LETTERS or is_series or is_list:
            closed += letters
            continue
        parts = [token[0] for token in letters]
        usual = statistics.median_low(b.left - a.right for a, b in pairwise(parts))
        widest = 1.35 * usual + 0.05 * parts[0].height
        closed += grouped(parts, lambda word, part: part.left - word[-1].right < widest)  # noqa: B023
    return closed


def _box(token: Token) -> Box:
    return token[0].word.bbox if len(token) == 1 else around([part.word.bbox for part in token])


def _line_box(run: Run, size: Size) -> Box:
    """Not rounded: layout compares the sizes of lines, and equal ones must stay equal."""
    main = run.main
    if main.word.is_oblique:
        left, top, right, bottom = _box(run.parts)
    else:
        width, height = geometry.turn_size(size, main.word.rotation)
        level = run.left / width, main.top / height, run.right / width, main.bottom / height
        left, top, right, bottom = turn_box(level, -main.word.rotation)
    return max(0, left), max(0, top), min(1, right), min(1, bottom)


def _is_bold(run: Run) -> bool:
    """Code and mathematics seldom follow their heading into bold."""
    if not any(part.word.typeface.bold for part in run.parts):
        return False
    words = (part.word for part in run.parts if any(map(str.isalnum, part.word.text)))
    return all(w.typeface.bold or w.typeface.monospaced or w.typeface.maths for w in words)


def _word(token: Token, main: Placed, box: Box, styled: bool) -> Word:
    first = token[0]
    word, typeface = first.word, first.word.typeface
    is_marked = typeface.bold or typeface.italic or typeface.monospaced or typeface.maths
    is_plain = not styled or not (is_marked or word.link or word.is_struck or word.latex)
    if is_plain and len(token) == 1 and (first.top, first.bottom) == (main.top, main.bottom):
        return Word(word.text, box)
    spans = coalesced(span for part in token for span in _spans(part, main, len(token) > 1))
    text = "".join(span.text for span in spans)
    if not text.isascii() and bidi.RIGHT_TO_LEFT.search(main.word.text + text):
        text = bidi.with_brackets_facing(text)
        spans = tuple(replace(span, text=bidi.with_brackets_facing(span.text)) for span in spans)
    if any(span.kind == "latex" for span in spans):
        text = "".join(part.word.text for part in token)
    return Word(text, box, spans=spans if styled and spans != (Span(text),) else ())


def _spans(part: Placed, main: Placed, is_attached: bool) -> Iterator[Span]:
    word, typeface = part.word, part.word.typeface
    if word.latex:
        # The mark after a formula is the sentence's.
        latex = word.latex.rstrip(",.;")
        yield from (Span(latex, "latex"), *sliced((Span(word.latex),), len(latex)))
        return
    text, script = word.text, _script(part, main, is_attached)
    if script and _SMALL_NUMBER.fullmatch(text):
        text, script = text.translate(_SCRIPTS[script]), None
    is_variable = typeface.maths and text.isalpha() and text.isascii()
    flags: dict[Style | None, bool] = {
        "strike": word.is_struck,
        "bold": typeface.bold and not typeface.monospaced,
        "italic": (typeface.italic and not typeface.monospaced) or is_variable,
        script: True,
    }
    styles = tuple([style for style, is_set in flags.items() if style and is_set])
    plain: Spans = (Span(text, "code" if typeface.monospaced else "text", styles),)
    if word.link and (label := _AROUND_LINK.fullmatch(text)) and label[1]:
        start, end = label.span(1)
        yield from sliced(plain, 0, start)
        yield replace(plain[0], text=label[1], link=word.link)
        yield from sliced(plain, end)
    elif text:
        yield from plain


def _script(part: Placed, main: Placed, is_attached: bool) -> Style | None:
    rise = (main.baseline - part.baseline) / (main.height or 1)
    is_small = part.height < 0.88 * main.height
    if -0.08 < rise < 0.15 or part.word.is_oblique or not part.word.text.replace("−", "").isascii():
        return None
    if rise > 0 and (is_small or (is_attached and rise > 0.25)):
        return None if _RAISED_BY_NATURE.fullmatch(part.word.text) else "superscript"
    return "subscript" if rise < 0 and is_small and is_attached else None
