"""Whether the searchable PDFs of some scans look as their sources do, and give their words back.

    pagemill convert SCANS -o OUT --format txt,pdf
    python -m bench.exports.searchable SCANS OUT

It needs `qpdf` and `pdftotext`. A word is a run of letters and digits, or an ideograph.
"""

import argparse
import re
import subprocess
import unicodedata
from collections import Counter
from pathlib import Path

import numpy as np
import pypdfium2
from PIL import Image, ImageOps

WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")


def words(text: str) -> Counter[str]:
    return Counter(WORD.findall(unicodedata.normalize("NFKC", text)))


def difference(source: Path, exported: pypdfium2.PdfDocument) -> float:
    """The largest mean difference of a page, in grey levels."""
    if source.suffix.lower() == ".pdf":
        pairs = zip(pypdfium2.PdfDocument(source), exported, strict=True)
        pictures = [[page.render(1).to_pil() for page in pair] for pair in pairs]
    else:
        picture = ImageOps.exif_transpose(Image.open(source)).convert("RGB")
        drawn = exported[0].render(picture.width / exported[0].get_width()).to_pil()
        small = picture.width // 4, picture.height // 4
        pictures = [[each.resize(small, Image.Resampling.BOX) for each in (picture, drawn)]]
    return max(
        float(np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()) for a, b in pictures
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scans", type=Path)
    parser.add_argument("out", type=Path)
    flags, totals = parser.parse_args(), Counter[str]()
    for source in sorted(flags.scans.iterdir()):
        path = flags.out / f"{source.name}.pdf"
        pdf = pypdfium2.PdfDocument(path)
        read = words(re.sub(r"\[page \d+ .*\]", "", path.with_suffix(".txt").read_text()))
        found = {
            "PDFium": " ".join(page.get_textpage().get_text_bounded() for page in pdf),
            "Poppler": subprocess.check_output(["pdftotext", path, "-"], text=True),
        }
        counts = {viewer: (read & words(text)).total() for viewer, text in found.items()}
        is_sound = subprocess.run(["qpdf", "--check", path], capture_output=True).returncode == 0
        totals.update(counts, words=read.total(), files=1, sound=is_sound)
        print(
            source.name, read.total(), counts, f"qpdf {is_sound}", f"{difference(source, pdf):.2f}"
        )
    for viewer in ("PDFium", "Poppler"):
        print(f"{viewer}: {totals[viewer] / totals['words']:.2%} of {totals['words']:,} words")
    print(f"qpdf passes {totals['sound']} of {totals['files']}")


if __name__ == "__main__":
    main()
