"""The second reader, on scans whose true text is known.

    python -m bench.checks.scans DIR... [--handwritten NAME...] [--readings DIR] [--half held-out]

The truth of NAME.jpg is markdown in `truth/NAME.*`, or NAME.json with a list of `lines`.
It stands for a faithful reply, and is then spoilt in each way of `faults.py`. A fault counts as
flagged if it adds a warning to those of the faithful reply. Of each folder's sorted pages, the
first, third and so on are for tuning, and the others are held out.

`--readings` holds a model's real readings as NAME.md, and only those pages are then used. They are
checked as they are, with that model's own mistakes, and then spoilt like the truth.
"""

import argparse
import json
import random
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from bench.checks.faults import FAULTS
from pagemill_core.document.blocks import Paragraph
from pagemill_core.document.page import Page
from pagemill_core.document.spans import Span
from pagemill_worker.checks.verification import verified
from pagemill_worker.decoding.interface import Document, ImageRule, RenderedPage
from pagemill_worker.decoding.sandbox.decoder import Decoder
from pagemill_worker.markup.markdown_blocks import read_markdown

TRIALS = 10
MEDIA_TYPES = {
    ".pdf": "application/pdf",
    ".jpg": "image/jpeg",
    ".png": "image/png",
    ".tif": "image/tiff",
}
HALVES = {"tuning": slice(0, None, 2), "held-out": slice(1, None, 2), "all": slice(None)}
RULE = ImageRule(longest_side=1540)


@dataclass
class Scan:
    """It is its own second reader, which remembers what it has read."""

    document: Document
    truth: list
    decoder: Decoder
    rendered: RenderedPage
    lines: tuple | None = None
    words: dict = field(default_factory=dict)
    whole_readings: int = 0

    def read_lines(self, known):
        self.whole_readings += 1
        if self.lines is None:
            self.lines = self.decoder.read_lines(self.document, 1, self.rendered.rotation, known)
        return self.lines

    def read_words(self, boxes):
        if new := [box for box in boxes if box not in self.words]:
            looks = self.decoder.read_words(self.document, 1, self.rendered.rotation, new)
            self.words.update(zip(new, looks, strict=True))
        return tuple(self.words[box] for box in boxes)

    def shows_writing(self):
        return self.decoder.shows_writing(self.document, 1, RULE, self.rendered.rotation)

    def check(self, blocks, verify) -> Page:
        return verified(Page(tuple(blocks)), self.rendered, verify, self).page


def truth_of(path: Path) -> list | None:
    for transcript in (path.parent / "truth").glob(f"{path.stem}.*"):
        return read_markdown(transcript.read_text())
    if (labels := path.with_suffix(".json")).exists():
        return [Paragraph((Span(line),)) for line in json.loads(labels.read_text())["lines"]]
    return None


def load(folder: Path, half: slice, readings: Path | None, decoder: Decoder) -> list[Scan]:
    paths = sorted(folder.iterdir(), key=lambda path: path.name)
    known = [(p, truth) for p in paths if p.suffix in MEDIA_TYPES and (truth := truth_of(p))]
    scans = []
    for path, truth in known[half]:
        if readings:
            if not (reading := readings / f"{path.stem}.md").exists():
                continue
            truth = read_markdown(reading.read_text())
        document = Document(path, MEDIA_TYPES[path.suffix])
        rendered = decoder.render(document, 1, RULE, sample=True)
        if not rendered.text_layer:
            scans.append(Scan(document, truth, decoder, rendered))
    return scans


def warnings(page: Page) -> set:
    return {(f.detail, f.read, f.expected) for f in page.findings if f.is_warning}


def report_readings(title: str, readings: list[tuple[Scan, list]], verify: str) -> None:
    before = sum(scan.whole_readings for scan, _ in readings)
    pages = [(scan, scan.check(blocks, verify)) for scan, blocks in readings]
    whole = sum(scan.whole_readings for scan, _ in readings) - before
    flagged, unchecked = (
        sum(map(test, (p for _, p in pages)))
        for test in (lambda page: page.is_contradicted, lambda page: page.checked_by is None)
    )
    print(
        f"  {title}: {flagged} of {len(pages)} flagged, {unchecked} unchecked, {whole} read whole"
    )
    for scan, page in pages:
        for finding in page.findings:
            texts = (f"{(text or '')[:60]!r}" for text in (finding.read, finding.expected))
            print(f"    {scan.document.path.name}: read {' for '.join(texts)} at {finding.bbox}")


def report_faults(sets: list[list[Scan]], verify: str, trials: int = TRIALS) -> None:
    chance, tried, flagged = random.Random(0), Counter(), Counter()
    for scans in sets:
        for scan in scans:
            known = warnings(scan.check(scan.truth, verify))
            others = [other.truth for other in scans if other is not scan] or [[]]
            for name, spoil in [*FAULTS.items()] * trials:
                if blocks := spoil(scan.truth, chance.choice(others), chance):
                    tried[name] += 1
                    flagged[name] += bool(warnings(scan.check(blocks, verify)) - known)
    for name, count in tried.items():
        print(f"  {name}: {flagged[name]} of {count} flagged ({flagged[name] / count:.1%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--handwritten", nargs="*", default=[], help="no fault is planted in these")
    parser.add_argument("--readings", type=Path)
    parser.add_argument("--half", choices=HALVES, default="held-out")
    arguments = parser.parse_args()
    decoder = Decoder(1, timeout_seconds=120, memory_bytes=4 << 30, max_megapixels=300)
    with closing(decoder):
        sets = [
            load(folder, HALVES[arguments.half], arguments.readings, decoder)
            for folder in arguments.folders
        ]
        scans = [scan for each in sets for scan in each]
        for verify in ("sample", "full"):
            print(f"verify={verify}")
            report_readings(
                "as read" if arguments.readings else "faithful",
                [(scan, scan.truth) for scan in scans],
                verify,
            )
            printed = [
                [scan for scan in each if scan.document.path.stem not in arguments.handwritten]
                for each in sets
            ]
            report_faults(printed, verify)


if __name__ == "__main__":
    main()
