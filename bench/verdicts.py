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
import random
import re
import statistics
import textwrap
import time
import unicodedata
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from pagemill_core.document.lines import Line
from pagemill_core.document.written import WrittenBlock
from pagemill_core.exports.markdown.blocks import block_markdown
from pagemill_worker.checks.agreement import compare
from pagemill_worker.checks.loops import Ending, find_loop
from pagemill_worker.decoding.interface import Document, ImageRule, TextLayer
from pagemill_worker.decoding.sandbox.decoder import Decoder
from pagemill_worker.layout.arrange import arrange
from pagemill_worker.profiles.parsers.markdown_blocks import read_markdown

PLANTED_PER_PAGE = 5
LEAST_PARAGRAPH_LETTERS = 80
NOT_PRINTED = re.compile(r"<[^<>]*>|!?\[[^\]]*\]\([^)]*\)|&#?\w+;")


@dataclass
class Page:
    name: str
    blocks: list[WrittenBlock]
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


def rewrite(layer: TextLayer, size, chance: random.Random) -> list[WrittenBlock]:
    blocks = []
    for block in arrange(layer.lines, size)[0]:
        if block.type not in ("header", "footer"):
            text = re.sub(r"(?<=[a-z])-\s(?=[a-z])", "", block_markdown(block))
            text = re.sub("[²³¹⁴-⁹]+", r"$^{\g<0>}$", text)
            text = re.sub(r"\b[A-Z][a-z]{6,}\b", r"**\g<0>**", unicodedata.normalize("NFKC", text))
            blocks.append(
                WrittenBlock(block.type, text.translate(str.maketrans("“”‘’–", "\"\"''-")))
            )
    return chance.sample(blocks, len(blocks))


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
    lines = [
        Line(
            "Proceedings of the Society, volume 12 (2019)", (0.1, 0.04, 0.9, 0.06), (), "text_layer"
        )
    ]
    for index, row in enumerate(rows):
        top = 0.08 + 0.82 * index / len(rows)
        lines.append(Line(row, (0.1, top, 0.9, top + 0.01), (), "text_layer"))
    return TextLayer(
        (*lines, Line("347", (0.48, 0.93, 0.52, 0.95), (), "text_layer")), complete=True
    )


def with_wrong_digit(
    blocks: list[WrittenBlock], chance: random.Random
) -> list[WrittenBlock] | None:
    places = [
        (index, digit.start())
        for index, block in enumerate(blocks)
        for digit in re.finditer(
            "[0-9]", NOT_PRINTED.sub(lambda m: " " * len(m[0]), block.markdown)
        )
    ]
    if not places:
        return None
    index, at = chance.choice(places)
    text = blocks[index].markdown
    wrong = f"{text[:at]}{(int(text[at]) + chance.randrange(1, 10)) % 10}{text[at + 1 :]}"
    return [*blocks[:index], WrittenBlock(blocks[index].type, wrong), *blocks[index + 1 :]]


def without_paragraph(
    blocks: list[WrittenBlock], chance: random.Random
) -> list[WrittenBlock] | None:
    paragraphs = [
        block
        for block in blocks
        if block.type == "text" and sum(map(str.isalpha, block.markdown)) >= LEAST_PARAGRAPH_LETTERS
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
                read.append(Page(name, list(read_markdown(found[1])), layer))
    transcripts = {path.name: path.read_text() for path in sorted(folders.transcripts.iterdir())}
    set_pages = [
        Page(name, list(read_markdown(text)), typeset(text)) for name, text in transcripts.items()
    ]
    for kind, pages in (("rewritten", rewritten), ("typeset", set_pages), ("read", read)):
        report_agreement(kind, pages, chance)
    texts = ["\n\n".join(block.markdown for block in page.blocks) for page in rewritten]
    report_loops([*transcripts.values(), *texts], chance)


if __name__ == "__main__":
    main()
