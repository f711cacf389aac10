"""How often the verdicts cry wolf, and how often they catch a planted fault.

    python bench/verdicts.py --pdfs DIR --transcripts DIR [--readings DIR]

Three kinds of faithful text are held against a text layer:

  rewritten  a PDF's own layer, as a model writes it: paragraphs joined, hyphens and ligatures
             undone, running heads left out, markup added, paragraphs shuffled
  typeset    a true transcript, against a layer made by typesetting it: narrow hyphenated lines,
             ligatures, formulas as bare symbols, a cell a line, a running head and a folio
  read       a model's real reading of a PDF (NAME.pdf.md, as `pagemill convert -o` writes it),
             so with that model's real mistakes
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
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path

from pagemill_core.document.blocks import Block
from pagemill_core.document.lines import Line
from pagemill_core.document.spans import Span
from pagemill_core.exports.markdown.blocks import blocks_markdown
from pagemill_core.exports.text import block_text, blocks_text
from pagemill_worker.checks.agreement import compare
from pagemill_worker.checks.loops import Ending, find_loop
from pagemill_worker.decoding.interface import Document, ImageRule, TextLayer
from pagemill_worker.decoding.sandbox.decoder import Decoder
from pagemill_worker.layout.arrange import arrange
from pagemill_worker.profiles.parsers.markdown_blocks import read_markdown

PLANTED_PER_PAGE = 5
LEAST_PARAGRAPH_LETTERS = 80


@dataclass
class Page:
    name: str
    blocks: list[Block]
    layer: TextLayer


def layers(folder: Path):
    """Each page with a sound text layer: its file, its number, the layer and its size."""
    decoder = Decoder(1, timeout_seconds=120, memory_bytes=4 << 30, max_megapixels=300)
    with closing(decoder):
        for path in sorted(folder.glob("*.pdf")):
            document = Document(path, "application/pdf")
            for number in range(1, decoder.count_pages(document) + 1):
                page = decoder.render(document, number, ImageRule(longest_side=1540))
                if page.text_layer:
                    yield path, number, page.text_layer, page.original_size


def edited(node, change):
    """Blocks, with `change` made to each of them and to each item, cell and span within."""
    if isinstance(node, tuple | list):
        return tuple(edited(part, change) for part in node)
    if not is_dataclass(node):
        return node
    parts = {field.name: edited(getattr(node, field.name), change) for field in fields(node)}
    return change(replace(node, **parts))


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


def with_wrong_digit(blocks: list[Block], chance: random.Random) -> list[Block] | None:
    if not (digits := re.findall("[0-9]", blocks_text(blocks))):
        return None
    chosen, seen = chance.randrange(len(digits)), itertools.count()

    def misread(digit: re.Match[str]) -> str:
        shift = chance.randrange(1, 10) if next(seen) == chosen else 0
        return str((int(digit[0]) + shift) % 10)

    def change(node):
        texts = {name: getattr(node, name, None) for name in ("text", "latex", "number")}
        return replace(node, **{k: re.sub("[0-9]", misread, v) for k, v in texts.items() if v})

    return list(edited(blocks, change))


def without_paragraph(blocks: list[Block], chance: random.Random) -> list[Block] | None:
    paragraphs = [
        block
        for block in blocks
        if block.type == "text"
        and sum(map(str.isalpha, block_text(block))) >= LEAST_PARAGRAPH_LETTERS
    ]
    dropped = chance.choice(paragraphs) if paragraphs else None
    return dropped and [block for block in blocks if block is not dropped]


def report_agreement(kind: str, pages: list[Page], chance: random.Random) -> None:
    started = time.process_time()
    results = [(page, result) for page in pages if (result := compare(page.blocks, page.layer))]
    if not results:
        return
    milliseconds = 1000 * (time.process_time() - started) / len(pages)
    quiet = [page for page, result in results if not result.disagrees]
    median = statistics.median(result.score for _, result in results)
    print(f"{kind}: median agreement {median:.3f}, {milliseconds:.1f} ms of CPU a page")
    print(f"  disagrees on {len(results) - len(quiet)} of {len(results)} pages")
    for page, result in results:
        if result.disagrees:
            print(f"    {page.name}: {result}")
    for fault, plant in (("wrong digit", with_wrong_digit), ("lost paragraph", without_paragraph)):
        caught = [
            compare(blocks, page.layer).disagrees
            for page in quiet * PLANTED_PER_PAGE
            if (blocks := plant(page.blocks, chance)) is not None
        ]
        print(f"  catches a {fault} in {sum(caught)} of {len(caught)} trials on the other pages")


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
    parser.add_argument("--readings", type=Path, help="a model's markdown for those PDFs")
    folders, chance = parser.parse_args(), random.Random(0)

    rewritten, read = [], []
    for path, number, layer, size in layers(folders.pdfs):
        name = f"{path.name} page {number}"
        rewritten.append(Page(name, rewrite(layer, size, chance), layer))
        if folders.readings and (reading := folders.readings / f"{path.name}.md").exists():
            pattern = rf"<!-- page {number} -->(.*?)(?=<!-- page \d|\Z)"
            if found := re.search(pattern, reading.read_text(), re.S):
                read.append(Page(name, read_markdown(found[1]), layer))
    transcripts = {path.name: path.read_text() for path in sorted(folders.transcripts.iterdir())}
    set_pages = [
        Page(name, read_markdown(text), typeset(text)) for name, text in transcripts.items()
    ]
    for kind, pages in (("rewritten", rewritten), ("typeset", set_pages), ("read", read)):
        report_agreement(kind, pages, chance)
    texts = [blocks_markdown(page.blocks) for page in rewritten]
    report_loops([*transcripts.values(), *texts], chance)


if __name__ == "__main__":
    main()
