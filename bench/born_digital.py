"""The CPU time of a born-digital page under `cpu`, as a ratio to pymupdf4llm's in the same run.

    python -m bench.born_digital FOLDER --peer-python PYTHON

PYTHON has pymupdf4llm, which is under the AGPL and so stays outside Pagemill's environment. The two
take turns file by file. Pagemill's time is that of the worker's steps and its decoding process, up
to the markdown. Pages that need the engine are counted apart: the peer would need OCR for them.
"""

import argparse
import statistics
import subprocess
from contextlib import closing
from pathlib import Path

import psutil

from pagemill_core.exports.json import written_page
from pagemill_core.storage.file_types import PDF
from pagemill_worker.decoding.interface import Document, OwnTextRule
from pagemill_worker.decoding.sandbox.decoder import Decoder

PEER = """
import sys, time, pymupdf4llm
for line in sys.stdin:
    path, _, pages = line.rstrip().rpartition(" ")
    began = time.process_time()
    numbers = [int(n) - 1 for n in pages.split(",")]
    pymupdf4llm.to_markdown(path, pages=numbers, use_ocr=False, table_output="html")
    print("seconds", time.process_time() - began, flush=True)
"""


def cpu_seconds(peer: subprocess.Popen) -> float:
    """Of this process and its decoders, with the programs that those have run."""
    me = psutil.Process()
    processes = [me, *(child for child in me.children() if child.pid != peer.pid)]
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def ours(decoder: Decoder, path: Path, peer: subprocess.Popen) -> dict[int, float | None]:
    document, seconds = Document(path, PDF), {}
    for number in range(1, decoder.survey(document).pages + 1):
        began = cpu_seconds(peer)
        if own := decoder.read_own_text(document, number, OwnTextRule(leaves_hard_pages=False)):
            written_page(own.page)
        seconds[number] = cpu_seconds(peer) - began if own else None
    return seconds


def theirs(peer: subprocess.Popen, path: Path, pages: list[int]) -> float:
    print(path, ",".join(map(str, pages)), file=peer.stdin, flush=True)
    return next(float(line.split()[1]) for line in peer.stdout if line.startswith("seconds"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer-python", required=True, metavar="PYTHON")
    flags = parser.parse_args()
    if not (paths := sorted(flags.folder.glob("*.pdf"))):
        parser.error(f"{flags.folder} holds no PDF")
    decoder = Decoder(1, timeout_seconds=120, memory_bytes=4 << 30, max_megapixels=300)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    own, peers, left = [], 0.0, 0
    with closing(decoder), subprocess.Popen([flags.peer_python, "-c", PEER], **pipes) as peer:
        ours(decoder, paths[0], peer), theirs(peer, paths[0], [1])
        for path in paths:
            seconds = ours(decoder, path, peer)
            read = [number for number, each in seconds.items() if each is not None]
            own += [seconds[number] for number in read]
            left += len(seconds) - len(read)
            peers += theirs(peer, path, read) if read else 0
    print(f"{len(own)} pages from their own text; {left} more are blank or need the engine")
    mean, median = statistics.fmean(own), statistics.median(own)
    print(f"Pagemill: mean {1000 * mean:.0f} ms, median {1000 * median:.0f} ms")
    print(f"pymupdf4llm: mean {1000 * peers / len(own):.0f} ms")
    print(f"Ratio of the means: {sum(own) / peers:.3f}")


if __name__ == "__main__":
    main()
