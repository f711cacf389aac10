"""The share of a manual's chunks whose headings are those that its publisher's bookmarks give.

    pagemill convert MANUALS -o OUT --format chunks --pages 1-60 --headers-footers omit
    python -m bench.exports.chunks MANUALS OUT

A chunk belongs under the last bookmark that points above its last block. It is right if its
headings are that bookmark and its parents, under at most one title. Chunks before the first
bookmark are not counted. The manuals must be set in one column.
"""

import argparse
import json
import re
import unicodedata
from bisect import bisect_right
from pathlib import Path

import pypdfium2

NUMBERING = re.compile(r"^((chapter|appendix|part)\s+\w+\.?\s*|[a-z]?[\d.]+\s*|[a-z]\s+)+")

Place = tuple[int, float]


def bare(title: str) -> str:
    """Bookmarks often leave out a heading's number and quotation marks."""
    folded = unicodedata.normalize("NFKC", title).strip().casefold()
    return "".join(filter(str.isalnum, NUMBERING.sub("", folded)))


def sections(pdf: pypdfium2.PdfDocument) -> list[tuple[Place, list[str]]]:
    found, path = [], list[str]()
    for bookmark in pdf.get_toc():
        path = [*path[: bookmark.level], bare(bookmark.get_title())]
        page, (_, position) = bookmark.get_dest().get_index(), bookmark.get_dest().get_view()
        top = 1 - position[1] / pdf.get_page_size(page)[1] if len(position) > 1 else 0.0
        found.append(((page + 1, top), path))
    return sorted(found, key=lambda section: section[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("manuals", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--show", action="store_true", help="print the chunks that are wrong")
    flags = parser.parse_args()
    for manual in sorted(flags.manuals.glob("*.pdf")):
        truth, outcomes = sections(pypdfium2.PdfDocument(manual)), []
        chunks = json.loads((flags.out / f"{manual.name}.chunks.json").read_bytes())["items"]
        for chunk in filter(lambda chunk: chunk["boxes"], chunks):
            last = chunk["boxes"][-1]
            place = last["page"], last["bbox"][3]
            if index := bisect_right(truth, place, key=lambda section: section[0]):
                path, headings = truth[index - 1][1], list(map(bare, chunk["headings"]))
                outcomes.append(path in (headings, headings[1:]))
                if flags.show and not outcomes[-1]:
                    print(f"  page {last['page']}: {headings} for {path}")
        print(f"{manual.name}: {sum(outcomes) / len(outcomes):.1%} of {len(outcomes)} chunks")


if __name__ == "__main__":
    main()
