"""Images as the pages of a PDF/A-2b."""

import zlib
from datetime import UTC, datetime

import numpy as np
import pikepdf
from pikepdf import Dictionary, Name
from PIL import ImageCms

from pagemill_worker.decoding import geometry, pixels
from pagemill_worker.decoding.images.image_file import ImagePage
from pagemill_worker.decoding.interface import ImageRule

LEAST_DPI = 100
"""Less is a camera's or a screen's default, and says nothing of the paper."""
LEAST_POINTS, MOST_POINTS = 3, 14_400
"""Of a page's side."""


def paper_for(page: ImagePage) -> tuple[float, float]:
    scale = 72 / (page.dpi if page.dpi >= LEAST_DPI else geometry.PDF_DPI)
    scale = min(scale, MOST_POINTS / max(page.size))
    width, height = (max(round(side * scale, 3), LEAST_POINTS) for side in page.size)
    return width, height


def image_stream(page: ImagePage) -> tuple[bytes, str]:
    """Its data and its entries. A JPEG is kept as it is, and what was lossless stays so."""
    bits, compression = 8, "DCTDecode"
    if data := page.as_jpeg(page.size):
        is_grey = page.is_stored_grey
    else:
        drawn = page.draw(page.size)
        is_grey = drawn.ndim == 2
        if page.is_lossy:
            data = pixels.encode(drawn, ImageRule()).data
        elif is_grey and not np.any((drawn > 0) & (drawn < 255)):
            data, bits, compression = (
                zlib.compress(np.packbits(drawn > 0, axis=1).tobytes()),
                1,
                "FlateDecode",
            )
        else:
            rows = drawn if is_grey else drawn[:, :, ::-1]
            data, compression = zlib.compress(rows.tobytes()), "FlateDecode"
    return data, (
        f"/Type/XObject/Subtype/Image/Width {page.size[0]}/Height {page.size[1]}"
        f"/ColorSpace/Device{'Gray' if is_grey else 'RGB'}/BitsPerComponent {bits}"
        f"/Filter/{compression}"
    )


def declare_pdfa(pdf: pikepdf.Pdf) -> None:
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    intent = Dictionary(
        Type=Name.OutputIntent,
        S=Name.GTS_PDFA1,
        OutputConditionIdentifier="sRGB",
        DestOutputProfile=pdf.make_stream(profile, N=3),
    )
    pdf.Root.OutputIntents = [intent]
    with pdf.open_metadata(set_pikepdf_as_editor=False) as metadata:
        metadata["pdfaid:part"], metadata["pdfaid:conformance"] = "2", "B"
        metadata["pdf:Producer"] = "Pagemill"
        metadata["xmp:CreateDate"] = datetime.now(UTC).isoformat(timespec="seconds")
