"""Whether this machine can draw Chinese, Japanese and Korean text that a PDF does not embed."""

import subprocess
import sys

# One character in a font that every viewer is expected to have. PDFium rebuilds the missing index.
_PROBE = b"""%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Count 1/Kids[3 0 R]>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 40 40]/Contents 4 0 R/Resources<</Font<</F
<</Type/Font/Subtype/Type0/BaseFont/STSong-Light/Encoding/UniGB-UCS2-H/DescendantFonts[
<</Type/Font/Subtype/CIDFontType0/BaseFont/STSong-Light
/CIDSystemInfo<</Registry(Adobe)/Ordering(GB1)/Supplement 2>>>>]>>>>>>>> endobj
4 0 obj <</Length 32>> stream
BT /F 30 Tf 5 8 Td <4E2D> Tj ET
endstream endobj
trailer <</Root 1 0 R>>
"""

_DRAW = """
import sys, pypdfium2
page = pypdfium2.PdfDocument(sys.stdin.buffer.read())[0]
print(min(page.render().buffer))
"""


def has_cjk_font() -> bool:
    """Asks PDFium itself, in a process of its own: it finds fonts by rules that are its alone."""
    command = [sys.executable, "-c", _DRAW]
    darkest = subprocess.run(command, input=_PROBE, capture_output=True, check=True, timeout=60)
    return int(darkest.stdout) < 128
