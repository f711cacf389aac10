"""A font for text that is never painted: one box stands for every character of every script."""

import io

import pikepdf
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from pikepdf import Dictionary, Name

NAME = "PagemillText"
ADVANCE, ASCENT, DESCENT = 500, 800, -200
"""In thousandths of an em."""

_MOST_CODES = 0xFFFF


class Font:
    def __init__(self) -> None:
        self._codes: dict[str, int] = {" ": 1}

    def encode(self, text: str) -> str:
        """As a hexadecimal string."""
        for character in text:
            if character not in self._codes and len(self._codes) < _MOST_CODES:
                self._codes[character] = len(self._codes) + 1
        return "<" + "".join(f"{self._codes.get(character, 1):04X}" for character in text) + ">"

    def embed(self, pdf: pikepdf.Pdf) -> pikepdf.Object:
        """Once all text is encoded."""
        program, name = _program(), Name(f"/{NAME}")
        descriptor = Dictionary(
            Type=Name.FontDescriptor,
            FontName=name,
            Flags=4,
            FontBBox=[0, DESCENT, ADVANCE, ASCENT],
            ItalicAngle=0,
            Ascent=ASCENT,
            Descent=DESCENT,
            CapHeight=ASCENT,
            StemV=80,
            FontFile2=pdf.make_stream(program, Length1=len(program)),
        )
        glyphs = Dictionary(
            Type=Name.Font,
            Subtype=Name.CIDFontType2,
            BaseFont=name,
            CIDSystemInfo=Dictionary(Registry="Adobe", Ordering="Identity", Supplement=0),
            FontDescriptor=pdf.make_indirect(descriptor),
            DW=ADVANCE,
            CIDToGIDMap=pdf.make_stream(b"\0\0" + b"\0\1" * len(self._codes)),
        )
        font = Dictionary(
            Type=Name.Font,
            Subtype=Name.Type0,
            BaseFont=name,
            Encoding=Name("/Identity-H"),
            DescendantFonts=[pdf.make_indirect(glyphs)],
            ToUnicode=pdf.make_stream(self._to_unicode().encode()),
        )
        return pdf.make_indirect(font)

    def _to_unicode(self) -> str:
        pairs = [
            f"<{code:04X}> <{character.encode('utf-16-be', 'replace').hex()}>"
            for character, code in self._codes.items()
        ]
        groups = (pairs[start : start + 100] for start in range(0, len(pairs), 100))
        return "\n".join(
            [
                "/CIDInit /ProcSet findresource begin 12 dict begin begincmap",
                "/CIDSystemInfo << /Registry (Adobe) /Ordering (UCS) /Supplement 0 >> def",
                "/CMapName /Adobe-Identity-UCS def /CMapType 2 def",
                "1 begincodespacerange <0000> <FFFF> endcodespacerange",
                *("\n".join([f"{len(each)} beginbfchar", *each, "endbfchar"]) for each in groups),
                "endcmap CMapName currentdict /CMap defineresource pop end end",
            ]
        )


def _program() -> bytes:
    """The box has an outline, by which viewers size a selection."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, DESCENT))
    for corner in ((0, ASCENT), (ADVANCE, ASCENT), (ADVANCE, DESCENT)):
        pen.lineTo(corner)
    pen.closePath()
    glyphs = {".notdef": TTGlyphPen(None).glyph(), "box": pen.glyph()}
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (ADVANCE, 0)))
    builder.setupHorizontalHeader(ascent=ASCENT, descent=DESCENT)
    builder.setupNameTable({"familyName": NAME, "styleName": "Regular"})
    builder.setupPost()
    builder.save(file := io.BytesIO())
    return file.getvalue()
