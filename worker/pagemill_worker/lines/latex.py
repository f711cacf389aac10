"""Recognised characters to LaTeX. Only known symbols pass, so a page cannot smuggle in markup."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby
from typing import Literal

Level = Literal["", "^", "_"]

FUNCTIONS = (
    "arcsin|arccos|arctan|sinh|cosh|tanh|sin|cos|tan|cot|sec|csc|log|exp|det|dim|ker|deg|gcd|arg|"
    "max|min|sup|inf|lim|ln"
)
_PLAIN = frozenset("+-=()[]|/,.;:!'*")
_COMMANDS = {
    "−": "-",
    "–": "-",
    "—": "-",
    "′": "'",
    "<": r"\lt ",
    ">": r"\gt ",
    "≤": r"\le ",
    "≥": r"\ge ",
    "≠": r"\ne ",
    "≈": r"\approx ",
    "≡": r"\equiv ",
    "±": r"\pm ",
    "×": r"\times ",
    "÷": r"\div ",
    "·": r"\cdot ",
    "⋅": r"\cdot ",
    "∂": r"\partial ",
    "∇": r"\nabla ",
    "∞": r"\infty ",
    "→": r"\to ",
    "∈": r"\in ",
    "%": r"\%",
    "{": r"\{",
    "}": r"\}",
    "ε": r"\varepsilon ",
    "ϵ": r"\epsilon ",
    "φ": r"\varphi ",
    "ϕ": r"\phi ",
    "ϑ": r"\vartheta ",
    "ϱ": r"\varrho ",
    "µ": r"\mu ",
    "∆": r"\Delta ",
    "\u2126": r"\Omega ",
    "∗": "*",
    "\u0338": r"\not ",
    "∣": "|",
    **{
        symbol: f"\\{name} "
        for symbol, name in re.findall(
            r"(\S)([A-Za-z]+)",
            "∑sum ∏prod ∫int ∮oint ⋃bigcup ⋂bigcap ⨁bigoplus ⨂bigotimes √surd ∓mp ∘circ ◦circ "
            "•bullet ⋆star ⊕oplus ⊗otimes ⊙odot ∧wedge ∨vee ∩cap ∪cup ∖setminus ∼sim ≃simeq ≅cong "
            "∝propto ≪ll ≫gg ⩽leqslant ⩾geqslant ≲lesssim ≳gtrsim ≺prec ≻succ ⊂subset ⊃supset "
            "⊆subseteq ⊇supseteq ∉notin ∋ni ⊥perp ⊤top ∥Vert ‖Vert ⊢vdash ←leftarrow ↦mapsto "
            "↔leftrightarrow ⇒Rightarrow ⇐Leftarrow ⇔Leftrightarrow ⟶longrightarrow ↑uparrow "
            "↓downarrow ∀forall ∃exists ¬neg ∅emptyset ℓell ℏhbar ℵaleph ∠angle †dagger …ldots "
            "⋯cdots ⟨langle ⟩rangle ⌊lfloor ⌋rfloor ⌈lceil ⌉rceil",
        )
    },
}
_GREEK = "αβγδζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"


def looks_like_formula(text: str) -> bool:
    """An equation with no words in it, and no number of a list before it."""
    rest = re.sub(FUNCTIONS, "", text)
    wordy = re.search(r"[A-Za-z]{4}|[\u3400-\u9fff]|(?:^|\s)[A-Za-z]{3}(?:\s|$)", rest)
    if wordy or re.match(r"[0-9]+\.\s", text):
        return False
    return bool(re.search(r"\S\s*[=≡]", text)) and any(map(str.isalpha, text))


def to_latex(characters: Sequence[tuple[str, Level]]) -> str | None:
    """None where a character has no known spelling."""
    parts = []
    for level, run in groupby(characters, key=lambda pair: pair[1]):
        # Compatibility forms are plain letters, but some of them are symbols of their own.
        text = "".join(c if c in _COMMANDS else unicodedata.normalize("NFKC", c) for c, _ in run)
        spelt = [_spell(token) for token in re.findall(f"{FUNCTIONS}|.", text)]
        if None in spelt:
            return None
        body = "".join(filter(None, spelt))
        parts.append(f"{level}{{{body.strip()}}}" if level else body)
    return re.sub(r" (?=[_^])", "", "".join(parts))


def _spell(token: str) -> str | None:
    if len(token) > 1:
        return f"\\{token} "
    if token in _GREEK:
        name = unicodedata.name(token).split()[-1].replace("LAMDA", "LAMBDA")
        return f"\\{name.title() if token.isupper() else name.lower()} "
    if token in _PLAIN or (token.isascii() and token.isalnum()):
        return token
    return _COMMANDS.get(token)
