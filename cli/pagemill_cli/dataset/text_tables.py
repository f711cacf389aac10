"""Tables in text files, with every value as it was written.

The library's own readers guess types: `00123` becomes 123, `NA` null, a date a timestamp, and a
long id a float.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import datasets
import pyarrow as pa

from pagemill_cli.dataset.delimited import read_delimited

Record = dict[str, Any]

TEXT_FORMATS = {".csv": "csv", ".tsv": "csv", ".json": "json", ".jsonl": "json", ".ndjson": "json"}
_BLANKS = re.compile(r"\s*")


def read_records(file: Path, kind: str, column: str) -> list[Record]:
    """`kind` is one of `TEXT_FORMATS`' values, and `column` one that the table should have."""
    try:
        text = file.read_bytes().decode("utf-8-sig")
        return [*(read_delimited(text, column) if kind == "csv" else _json_records(text))]
    except UnicodeDecodeError:
        raise ValueError(f"{file.name} is not in UTF-8. Save it again in that encoding.") from None
    except ValueError as error:
        raise ValueError(f"in {file.name}, {error}") from None


def _json_records(text: str) -> Iterator[Record]:
    """From an array, or from values that follow each other as in JSON Lines."""
    decoder, position = json.JSONDecoder(), 0
    while (blanks := _BLANKS.match(text, position)) and blanks.end() < len(text):
        try:
            value, position = decoder.raw_decode(text, blanks.end())
        except json.JSONDecodeError as error:
            raise ValueError(f"line {error.lineno} is not JSON: {error.msg}.") from None
        for record in value if isinstance(value, list) else [value]:
            yield record if isinstance(record, dict) else {"text": record}


def as_dataset(records: list[Record]) -> Any:
    names = dict.fromkeys(name for record in records for name in record)
    columns = {name: _column([record.get(name) for record in records]) for name in names}
    features = datasets.Features({name: feature for name, (feature, _) in columns.items()})
    table = pa.table({name: cells for name, (_, cells) in columns.items()}, features.arrow_schema)
    # Without a fingerprint the library would hash the whole table, for a cache that is not used.
    return datasets.Dataset(table, fingerprint="records")


def _column(values: list[Any]) -> tuple[Any, Any]:
    """A feature and its cells: of one plain type if that changes no value, and else as JSON."""
    if all(value is None or isinstance(value, str) for value in values):
        return datasets.Value("string"), pa.array(values, pa.string())
    with suppress(pa.ArrowException, OverflowError):
        cells = pa.array(values)
        # Parquet cannot hold an object that has no fields.
        if "struct<>" not in str(cells.type) and _same(cells.to_pylist(), values):
            return datasets.Features.from_arrow_schema(pa.schema({"": cells.type}))[""], cells
    texts = [None if value is None else json.dumps(value, ensure_ascii=False) for value in values]
    return datasets.Json(decode=_decodes_exactly(texts, values)), pa.array(texts, pa.json_())


def _decodes_exactly(texts: list[str | None], values: list[Any]) -> bool:
    """The library's decoder rounds fractions, and fails on integers beyond 64 bits."""
    try:
        return [*map(datasets.Json().decode_example, texts)] == values
    except ValueError:
        return False


def _same(one: Any, other: Any) -> bool:
    """As JSON has it: 1 is 1.0, but not true."""

    def spelled(value: Any) -> str:
        return json.dumps(json.loads(json.dumps(value), parse_int=float), sort_keys=True)

    return spelled(one) == spelled(other)
