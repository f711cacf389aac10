"""Whether right values get the right box, planted ones are marked, and a real model is right.

    python -m bench.fields invoices --seed 1000     # simulated models, on made invoices
    python -m bench.fields receipts FOLDER          # simulated models, on real scans
    python -m bench.fields receipts FOLDER --server URL --profiles FILE   # `cpu`, and a real model

An invoice's box is right if it and the printed value each hold the other's middle, and it is at
most twice as wide. Receipts have no labelled boxes. There a box is right if the line reader saw the
label's text inside it, and which of several equal amounts it is goes unjudged.
"""

import argparse
import json
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from rapidfuzz import fuzz

from bench.fields import invoices, receipts
from bench.fields.receipts import Receipt, essence
from pagemill_core.document.boxes import Box, holds, middle
from tests.support.deployment import Deployment
from tests.support.invoices import EXTRACTOR
from tests.support.model_server import ScriptedServer, in_turn
from tests.support.servers import running_servers
from tests.support.waiting import wait_until


class Scores(Counter[tuple[str, bool]]):
    def note(self, what: str, is_good: object, about: object = None) -> None:
        self[what, bool(is_good)] += 1
        if about and not is_good:
            print(f"  not {what}: {about}")

    def show(self) -> None:
        for what in dict.fromkeys(what for what, _ in self):
            good, total = self[what, True], self[what, True] + self[what, False]
            print(f"{what}: {good} of {total} ({good / total:.1%})")


@contextmanager
def service(server: str | None, profiles: Path | None) -> Iterator[Any]:
    """Yields a function of a document, a schema, and what the simulated models answer."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        settings = {"profiles_file": profiles, "default_model": "cpu"} if server else {}
        servers = stack.enter_context(running_servers(folder / "servers"))
        pagemill = stack.enter_context(Deployment(servers, folder, **settings)).start()
        reader, extractor = map(stack.enter_context, (ScriptedServer(), ScriptedServer(EXTRACTOR)))
        if server:
            pagemill.spawn("worker", "--model", "cpu")
            extractor = SimpleNamespace(url=server)
        else:
            pagemill.start_worker(reader)
        pagemill.start_worker(extractor, model="extract")
        pagemill.wait_for_workers(2)
        tenant = pagemill.new_tenant()

        def fill(document: bytes, schema: Any, reading: str = "", values: Any = None) -> Any:
            reader.script, extractor.script = in_turn(reading), in_turn(json.dumps(values))
            path = f"/v1/jobs/{tenant.submit(document, schema=json.dumps(schema))}"
            wait_until(lambda: tenant.read(path, wait=60)["finished_at"], timeout=3600)
            found = tenant.get(f"{path}/fields").json().get("fields", [])
            lines = tenant.read(f"{path}/pages/1/lines")["lines"]
            return {each["pointer"]: each for each in found}, lines

        yield fill


def score_invoices(fill: Any, seeds: range, scores: Scores) -> None:
    for seed in seeds:
        invoice = invoices.make_invoice(seed, is_scanned=bool(seed % 2))
        fields, _ = fill(invoice.document, invoices.SCHEMA, invoice.markdown, invoice.data)
        for pointer, each in fields.items():
            if truth := invoice.boxes.get(pointer):
                box = _box_of(each)
                is_there = box and holds(box, middle(truth)) and holds(truth, middle(box))
                is_tight = box and box[2] - box[0] <= 2 * (truth[2] - truth[0]) + 0.005
                what = f"right box ({'scans' if seed % 2 else 'PDFs'})"
                scores.note(what, is_there and is_tight, (seed, each, truth))
            else:
                scores.note("planted and marked", each["grounded"] is False, (seed, each))


def score_traces(fill: Any, folder: Sequence[Receipt], scores: Scores) -> None:
    planted_list = {"planted": invoices.SCHEMA["properties"]["planted"]}
    schema = receipts.SCHEMA | {"properties": receipts.SCHEMA["properties"] | planted_list}
    for receipt in folder:
        planted = [
            other.values[name]
            for other in folder[folder.index(receipt) - 3 :][:3] or folder[-3:]
            for name, label in other.labels.items()
            if not receipt.prints(label) and other.values[name] != receipt.values[name]
        ]
        near = (round((receipt.values["total"] or 0) + step, 2) for step in (0.1, 1, 10))
        planted += [amount for amount in near if not receipt.prints(f"{amount:.2f}")]
        reading = "\n\n".join(line.replace("*", r"\*") for line in receipt.lines)
        fields, lines = fill(receipt.image, schema, reading, receipt.values | {"planted": planted})
        words = [word for line in lines for word in line["words"]]
        for name, label in receipt.labels.items():
            each = fields[f"/{name}"]
            if not receipt.prints(label):
                scores.note(
                    "grounded, though its label differs from the transcript", each["grounded"]
                )
                continue
            boxes = [source["bbox"] for source in each["sources"] if source["bbox"]]
            boxes = boxes[:1] if name != "address" else boxes
            seen = "".join(x["text"] for x in words if any(_touch(x["bbox"], box) for box in boxes))
            is_seen = (
                fuzz.partial_ratio(essence(label), essence(seen).ljust(len(essence(label)))) >= 75
            )
            scores.note("right box", is_seen, (receipt.name, each, seen))
        for index in range(len(planted)):
            each = fields[f"/planted/{index}"]
            scores.note("planted and marked", each["grounded"] is False, (receipt.name, each))


def score_model(fill: Any, folder: Sequence[Receipt], scores: Scores) -> None:
    for receipt in folder:
        fields, _ = fill(receipt.image, receipts.SCHEMA)
        scores.note("filled", fields, receipt.name)
        for name, label in receipt.labels.items():
            each = fields.get(f"/{name}", {"value": None})
            is_right = receipt.is_right(name, each["value"])
            scores.note(name, is_right, (receipt.name, each["value"], label, each.get("grounded")))
            scores.note("all four", is_right)
            if is_right:
                scores.note("right and grounded", each["grounded"])
            elif each["value"] is not None:
                scores.note("wrong and marked", each["grounded"] is False)


def _box_of(field: Any) -> Box | None:
    return field["sources"][0]["bbox"] if field["sources"] else None


def _touch(word: Box, box: Box) -> bool:
    return box[1] <= middle(word)[1] <= box[3] and word[0] < box[2] and box[0] < word[2]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("kind", choices=["invoices", "receipts"])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=60)
    parser.add_argument("--half", type=int, choices=[0, 1], help="Every other receipt.")
    parser.add_argument("--server", help="Of the profile `extract`.")
    parser.add_argument("--profiles", type=Path)
    options, scores = parser.parse_args(), Scores()
    with service(options.server, options.profiles) as fill:
        if options.kind == "invoices":
            score_invoices(fill, range(options.seed, options.seed + options.count), scores)
        else:
            folder = list(receipts.receipts_in(options.folder))
            chosen = folder if options.half is None else folder[options.half :: 2]
            (score_model if options.server else score_traces)(fill, chosen, scores)
    scores.show()


if __name__ == "__main__":
    main()
