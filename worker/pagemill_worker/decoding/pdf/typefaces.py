"""What a PDF's font says of its text: bold, italic, code or mathematics."""

import ctypes
import re
from dataclasses import dataclass
from typing import Any

import pypdfium2.raw as raw

_FIXED_PITCH_FLAG, _ITALIC_FLAG, _FORCE_BOLD_FLAG = 1, 1 << 6, 1 << 18
_LONGEST_NAME = 200

# The short forms are those of TeX's fonts and of URW's.
_BOLD = re.compile(r"(?i:bold|black|heavy|demi)|-Medi(?!um)|[-,]Bd|^(?:CM|SF|EC)(?:SS)?B|^CMMIB")
_ITALIC = re.compile(r"(?i:ital|obli|slant|kursiv)|-\w*It$|^(?:CM|SF|EC)(?:BX)?(?:TI|SL|BI|SSI)\d")
_MONOSPACED = re.compile(
    r"(?i:mono(?!type)|courier|consol|menlo|monaco|typewriter|code(?!x)|nimbusmon|lettergothic)"
    r"|^(?:CM|SF|EC)(?:SL|I)?TT\d|^(?:t1x|tx|tcx)b?tt"
)
_MATHS = re.compile(
    r"(?i:math|katex|mathjax)|^(?:CM(?:MI|B?SY|EX)|MS[AB]M|EU[FSR]M|RSFS|r?[tp]x(?:mi|sy|ex))"
    r"|^R?MT(?:MI|SY|EX)"
)
_LARGE_SYMBOLS = re.compile(r"^(?:CMEX|[tp]xex|MTEX|LMMathExtension)")
# Their flags say so of fonts whose ideographs are all one width.
_EAST_ASIAN = re.compile(r"(?i)sim|song|hei|kai|ming|mincho|gothic|gulim|batang|dotum|cjk")


@dataclass(frozen=True, slots=True)
class Typeface:
    name: str = ""
    bold: bool = False
    italic: bool = False
    monospaced: bool = False
    maths: bool = False

    @property
    def has_large_symbols(self) -> bool:
        """TeX's brackets and operators, which hang from their origin and have no true codes."""
        return self.maths and bool(_LARGE_SYMBOLS.match(self.name))


def typeface_of(font: Any) -> Typeface:
    buffer = ctypes.create_string_buffer(_LONGEST_NAME)
    raw.FPDFFont_GetBaseFontName(font, buffer, _LONGEST_NAME)
    name = buffer.value.decode("latin-1").rpartition("+")[2]
    flags = max(raw.FPDFFont_GetFlags(font), 0)
    is_fixed = bool(flags & _FIXED_PITCH_FLAG) and name.isascii() and not _EAST_ASIAN.search(name)
    maths = bool(_MATHS.search(name))
    return Typeface(
        name,
        bool(flags & _FORCE_BOLD_FLAG or _BOLD.search(name)),
        bool(flags & _ITALIC_FLAG or _ITALIC.search(name)) and not maths,
        (is_fixed or bool(_MONOSPACED.search(name))) and not maths,
        maths,
    )
