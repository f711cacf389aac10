"""A folder of receipts: `NAME.jpg`, and `NAME.json` with its `lines` and its four `fields`."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dateutil.parser import parse

SCHEMA = {
    "type": "object",
    "properties": {
        "company": {"type": "string", "description": "The name of the shop's company"},
        "date": {"type": "string", "description": "The date of the purchase, without the time"},
        "address": {"type": "string", "description": "The shop's whole postal address"},
        "total": {"type": "number", "description": "The total to pay, after any rounding"},
    },
}


@dataclass(frozen=True)
class Receipt:
    name: str
    image: bytes
    lines: list[str]
    labels: dict[str, str]

    @property
    def values(self) -> dict[str, Any]:
        """The date in ISO's spelling, and the total as a number."""
        is_year_first = re.match(r"\d{4}", self.labels["date"])
        day = parse(self.labels["date"], dayfirst=not is_year_first).date().isoformat()
        total = re.sub(r"[^-\d.]", "", self.labels.get("total", ""))
        return self.labels | {"date": day, "total": float(total) if total else None}

    def prints(self, text: str) -> bool:
        return essence(text) in essence(" ".join(self.lines))

    def is_right(self, name: str, value: Any) -> bool:
        """But for case, spaces and punctuation."""
        return value == self.values[name] or (
            name != "total" and essence(value or "") == essence(self.labels[name])
        )


def essence(text: str) -> str:
    return re.sub(r"\W", "", text).lower()


def receipts_in(folder: Path) -> Iterator[Receipt]:
    for image in sorted(folder.glob("*.jpg")):
        truth = json.loads(image.with_suffix(".json").read_text())
        labels = {name: label for name, label in truth["fields"].items() if label}
        yield Receipt(image.stem, image.read_bytes(), truth["lines"], labels)
