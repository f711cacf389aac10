"""The checks against a page's own text, and the check for loops.

    python -m bench.checks.text_layers --pdfs DIR --transcripts DIR

Two kinds of faithful text are held against a text layer:

  rewritten  a PDF's own layer, as a model writes it: paragraphs joined, hyphens and ligatures
             undone, running heads left out, markup added, paragraphs shuffled
  typeset    a true transcript, against a layer made by typesetting it: narrow hyphenated lines,
             ligatures, formulas as bare symbols, a cell a line, a running head and a folio
"""

import argparse
import html
import itertools
import random
import re
import statistics
import textwrap
import time
import unicodedata
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from bench.checks.faults import FAULTS, edited
from pagemill_core.document.blocks import Block
from pagemill_core.document.lines import Line
from pagemill_core.document.page import Page as ReadPage
from pagemill_core.document.spans import Span
from pagemill_core.exports.markdown.blocks import blocks_markdown
from pagemill_worker.checks.loops import Ending, find_loop
from pagemill_worker.checks.verification import Verified, verified
from pagemill_worker.decoding.interface import Document, ImageRule, RenderedPage, TextLayer
from pagemill_worker.decoding.sandbox.decoder import Decoder
from pagemill_worker.layout.arrange import arrange
from pagemill_worker.markup.markdown_blocks import read_markdown

PLANTED_PER_PAGE = 5


@dataclass
class Page:
    name: str
    blocks: list[Block]
    layer: TextLayer
    size: tuple[int, int] = (1700, 2200)


def layers(folder: Path):
    """Each page with a sound text layer: its file, its number, the layer and its size."""
    decoder = Decoder(1, timeout_seconds=120, memory_bytes=4 << 30, max_megapixels=300)
    with closing(decoder):
        for path in sorted(folder.glob("*.pdf")):
            document = Document(path, "application/pdf")
            for number in range(1, decoder.survey(document).pages + 1):
                page = decoder.render(document, number, ImageRule(longest_side=1540))
                if page.text_layer:
                    yield path, number, page.text_layer, page.original_size


def rewrite(layer: TextLayer, size, chance: random.Random) -> list[Block]:
    def restyled(span: Span):
        text = re.sub(r"(?<=[a-z])-\s(?=[a-z])", "", span.text)
        for index, piece in enumerate(re.split(r"([²³¹⁴-⁹]+|\b[A-Z][a-z]{6,}\b)", text)):
            plain = unicodedata.normalize("NFKC", piece).translate(
                str.maketrans("“”‘’–", "\"\"''-")
            )
            if index % 2 == 0:
                yield replace(span, text=plain)
            else:
                yield (
                    Span(f"^{{{plain}}}", "latex")
                    if plain.isdigit()
                    else Span(plain, styles=("bold",))
                )

    def change(node):
        if not hasattr(node, "spans"):
            return node
        return replace(node, spans=tuple(itertools.chain(*map(restyled, node.spans))))

    blocks, _ = arrange(layer.lines, size)
    body = [block for block in blocks if block.type not in ("header", "footer")]
    return chance.sample(edited(body, change), len(body))


def typeset(transcript: str) -> TextLayer:
    def symbol(command: re.Match[str]) -> str:
        name = command[1].removeprefix("var")
        case = "CAPITAL" if name[:1].isupper() else "SMALL"
        try:
            return unicodedata.lookup(f"GREEK {case} LETTER {name.replace('ambda', 'amda')}")
        except KeyError:
            return name if name in ("sin", "cos", "log", "exp", "lim") else "∘"

    def formula(latex: re.Match[str]) -> str:
        bare = re.sub(r"\\(?:begin|end)\{\w+\}(?:\s*\{[lcr ]+\})?", "", latex[0])
        return re.sub(r"[$^_{}\\\s]", "", re.sub(r"\\([A-Za-z]+)", symbol, bare))

    text = re.sub(r"\$\$.*?\$\$|\$[^$\n]+\$", formula, transcript, flags=re.S)
    text = re.sub(r"!\[[^\]]*\]\([^)]*\)|^#+ |\*\*", "", text, flags=re.M)
    text = html.unescape(re.sub(r"</?(?:t[a-z]+|br)\b[^<>]*>", "\n\n", text))
    rows = []
    for paragraph in text.replace("fi", "ﬁ").replace("fl", "ﬂ").split("\n\n"):
        # A soft hyphen in each long word becomes a real one where the line breaks there.
        breakable = re.sub(r"([a-z]{4})([a-z]{4})", "\\1\xad \\2", paragraph)
        for row in textwrap.wrap(breakable, 46 if paragraph.isascii() else 28):
            rows.append(row.replace("\xad ", "").replace("\xad", "-"))
    placed = [("Proceedings of the Society, volume 12 (2019)", (0.1, 0.04, 0.9, 0.06))]
    for index, row in enumerate(rows):
        top = 0.08 + 0.82 * index / len(rows)
        placed.append((row, (0.1, top, 0.9, top + 0.01)))
    placed.append(("347", (0.48, 0.93, 0.52, 0.95)))
    return TextLayer(tuple(Line(*line, (), "text_layer") for line in placed), complete=True)


def check(blocks: list[Block], page: Page) -> Verified:
    rendered = RenderedPage((), page.size, 0, page.layer)
    return verified(ReadPage(tuple(blocks)), rendered, "off", None)


def report_agreement(kind: str, pages: list[Page], chance: random.Random) -> None:
    started = time.process_time()
    results = [(page, check(page.blocks, page)) for page in pages]
    milliseconds = 1000 * (time.process_time() - started) / len(pages)
    quiet = [page for page, result in results if not result.page.is_contradicted]
    median = statistics.median(r.agreement for _, r in results if r.agreement is not None)
    print(f"{kind}: median agreement {median:.3f}, {milliseconds:.1f} ms of CPU a page")
    print(f"  disagrees on {len(results) - len(quiet)} of {len(results)} pages")
    for page, result in results:
        for finding in result.page.findings[:3]:
            print(f"    {page.name}: read {finding.read!r:.60} for {finding.expected!r:.60}")
    for fault, plant in FAULTS.items():
        caught = [
            check(blocks, page).page.is_contradicted
            for page in quiet * PLANTED_PER_PAGE
            if (other := chance.choice(pages)) is not page
            and (blocks := plant(page.blocks, other.blocks, chance))
        ]
        print(f"  {fault}: {sum(caught)} of {len(caught)} flagged on the other pages")


def report_loops(texts: list[str], chance: random.Random) -> None:
    started = time.process_time()
    finished = sum(bool(find_loop(text, Ending.FINISHED)) for text in texts)
    milliseconds = 1000 * (time.process_time() - started) / len(texts)
    prefixes = [text[:end] for text in texts for end in range(100, len(text), 100)]
    print(f"loops: {milliseconds:.1f} ms of CPU a page")
    print(f"  found in {finished} of {len(texts)} faithful texts")
    for ending in (Ending.RUNNING, Ending.CUT_OFF):
        hits = sum(bool(find_loop(prefix, ending)) for prefix in prefixes)
        print(f"  found in {hits} of {len(prefixes)} of their beginnings, as {ending.name}")
    delays = []
    for text in chance.choices(prefixes, k=300):
        runaway = text + text[-chance.randrange(5, 300) :] * 4000
        ends = range(len(text), len(text) + 16_000, 500)
        delays += [end - len(text) for end in ends if find_loop(runaway[:end], Ending.RUNNING)][:1]
    print(f"  stops {len(delays)} of 300 planted loops,", end=" ")
    print(f"after a median of {statistics.median(delays):.0f} characters")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--pdfs", type=Path, required=True, help="PDFs with their own text")
    parser.add_argument("--transcripts", type=Path, required=True, help="true text, a page a file")
    folders, chance = parser.parse_args(), random.Random(0)

    rewritten = []
    for path, number, layer, size in layers(folders.pdfs):
        name = f"{path.name} page {number}"
        rewritten.append(Page(name, rewrite(layer, size, chance), layer, size))
    transcripts = {path.name: path.read_text() for path in sorted(folders.transcripts.iterdir())}
    set_pages = [
        Page(name, read_markdown(text), typeset(text)) for name, text in transcripts.items()
    ]
    for kind, pages in (("rewritten", rewritten), ("typeset", set_pages)):
        report_agreement(kind, pages, chance)
    texts = [blocks_markdown(page.blocks) for page in rewritten]
    report_loops([*transcripts.values(), *texts], chance)


if __name__ == "__main__":
    main()
