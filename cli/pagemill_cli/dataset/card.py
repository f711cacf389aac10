"""The dataset card: where a split's files are, and how its column was made."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from datasets import DatasetInfo, Features
from datasets.info import DatasetInfosDict
from huggingface_hub import DatasetCard

from pagemill.errors import Error


@dataclass(frozen=True, slots=True)
class Part:
    """One split of one configuration."""

    config: str
    split: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.-]*", self.config) or self.config == "data":
            raise Error("invalid_option", f"{self.config!r} cannot be a configuration's name.")
        if not re.fullmatch(r"\w+(\.\w+)*", self.split):
            raise Error("invalid_option", f"{self.split!r} cannot be a split's name.")

    @property
    def folder(self) -> str:
        return "data" if self.config == "default" else self.config

    @property
    def pattern(self) -> str:
        return f"{self.folder}/{self.split}-*.parquet"

    def shards_in(self, folder: Path) -> list[Path]:
        return sorted(folder.glob(self.pattern))


def updated_card(
    existing: str, part: Part, facts: dict[str, Any], folder: Path, files: Iterable[str]
) -> str:
    """Keeps what the card says of other splits and configurations, and its author's own text.

    `folder` holds the part and perhaps other splits; `files` are all the paths in the dataset.
    """
    card = DatasetCard(existing or "---\n{}\n---\n", ignore_metadata_errors=True)
    data = card.data
    configs = [*(data.get("configs") or _implied_configs(files))]
    config = next((c for c in configs if c.get("config_name") == part.config), None)
    if config is None:
        configs.append(config := {"config_name": part.config})
    config["data_files"] = [
        *(entry for entry in _by_split(config.get("data_files")) if entry["split"] != part.split),
        {"split": part.split, "path": part.pattern},
    ]
    # `load_dataset` caches a folder by these entries, not by its files, so they must change too.
    config["description"] = "{column_name} was read by {model} at {timestamp}".format_map(facts)
    data["configs"] = configs
    _record_columns(data, part, folder, [entry["split"] for entry in config["data_files"]])
    data["tags"] = [*dict.fromkeys([*(data.get("tags") or []), "ocr", "pagemill"])]

    opening, closing = f"<!-- pagemill {part.config}/{part.split} -->", "<!-- /pagemill -->"
    before, _, rest = card.text.partition(opening)
    section = f"{opening}\n{_section(part, facts)}{closing}"
    texts = (before.strip(), section, rest.partition(closing)[2].strip())
    return f"---\n{data.to_yaml()}\n---\n\n" + "\n\n".join(filter(None, texts)) + "\n"


def _implied_configs(files: Iterable[str]) -> list[dict[str, Any]]:
    """Without `configs`, loading finds the splits by their files' names. With them it does not."""
    matches = (re.fullmatch(r"data/([\w.]+)-\d+-of-\d+.*\.parquet", file) for file in files)
    splits = sorted({match[1] for match in matches if match})
    entries = [{"split": split, "path": Part("default", split).pattern} for split in splits]
    return [{"config_name": "default", "data_files": entries}] if entries else []


def _record_columns(data: Any, part: Part, folder: Path, splits: list[str]) -> None:
    """Those of all the splits, which load with nulls for any that they lack. Old sizes go."""
    earlier = DatasetInfosDict.from_dataset_card_data(data).get(part.config, DatasetInfo()).features
    shards = [
        min(folder.glob(f"{part.folder}/{split}-*.parquet"), default=None) for split in splits
    ]
    features = None
    if all(shards) or earlier:
        features = Features({} if all(shards) else earlier)
        for shard in filter(None, shards):
            features.update(Features.from_arrow_schema(pq.read_schema(shard)))
    DatasetInfosDict({part.config: DatasetInfo(features=features)}).to_dataset_card_data(data)


def _by_split(files: Any) -> list[dict[str, Any]]:
    if isinstance(files, list) and all(isinstance(entry, dict) for entry in files):
        return files
    return [{"split": "train", "path": files}] if files else []


def _section(part: Part, facts: dict[str, Any]) -> str:
    return f"""\
## OCR of `{part.config}`, split `{part.split}`

Pagemill read each row's image into markdown with the model below. The text is a model's output
and has not been proofread. In a row that failed the text is null, and the error column says why.
The column that ends in `_warnings` names the pages in doubt, and the one that ends in
`_checked_by` is null where nothing could check the text.
The column `inference_info` lists every run that added a column.

```json
{json.dumps(facts, indent=2, ensure_ascii=False)}
```
"""
