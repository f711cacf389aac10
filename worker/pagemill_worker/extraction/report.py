"""From the traced values to what users get: data that fits their schema, and what to look at."""

from collections.abc import Iterator, Sequence
from typing import Any

from pagemill_core.field_schemas import Schema, validator
from pagemill_core.page_ranges import as_selection
from pagemill_core.resources import FieldFinding, Fields, FieldValue
from pagemill_worker.extraction.grounding import Traced, Tree
from pagemill_worker.extraction.merging import is_empty

Path = tuple[str | int, ...]

_MOST_PAGES_NAMED = 20


def report(tree: Tree, schema: Schema, unread_pages: Sequence[int] = ()) -> Fields:
    tree = _tidied(tree, schema)
    leaves = dict(_leaves(tree, ()))
    findings = [finding for path, leaf in leaves.items() for finding in _doubts(path, leaf)]
    data = _data(tree, schema)
    findings += _violations(data, schema, leaves)
    if unread_pages:
        pages = as_selection(unread_pages[:_MOST_PAGES_NAMED])
        detail = f"Not every page was read ({pages}), so values may be missing. Retry the job."
        findings.append(_finding("unread_pages", (), detail))
    fields = [
        FieldValue(pointer=_pointer(path), value=x.value, grounded=x.grounded, sources=[*x.sources])
        for path, x in leaves.items()
    ]
    return Fields(data=data, fields=fields, findings=findings)


def _tidied(tree: Tree, schema: Schema) -> Tree:
    """A list has no empty items, and no repeated ones if it must not."""
    if isinstance(tree, dict):
        return {key: _tidied(value, _inner(schema, key)) for key, value in tree.items()}
    if isinstance(tree, Traced):
        return [] if tree.value is None and schema.get("type") == "array" else tree
    own = _inner(schema, 0)
    items = [_tidied(item, own) for item in tree if not is_empty(item)]
    if any(each.get("uniqueItems") for each in _options(schema)):
        return list({repr(_data(item, own)): item for item in reversed(items)}.values())[::-1]
    return items


def _data(tree: Tree, schema: Schema) -> Any:
    """What the document does not give is null, or is left out where only that fits the schema."""
    if isinstance(tree, Traced):
        return tree.value
    if isinstance(tree, list):
        return [_data(item, _inner(schema, 0)) for item in tree]
    required = {name for each in _options(schema) for name in each.get("required", ())}
    data: dict[str, Any] = {}
    for key, value in tree.items():
        own = _inner(schema, key)
        is_absent = is_empty(value) and not isinstance(value, list)
        if is_absent and _allows_null(own):
            data[key] = None
        elif not is_absent or key in required:
            data[key] = _data(value, own)
    return data


def _violations(data: Any, schema: Schema, leaves: dict[Path, Traced]) -> list[FieldFinding]:
    found = {}
    for error in validator(schema).iter_errors(data):
        path = tuple(error.instance_path)
        if path in leaves and leaves[path].value is None:
            found[path] = "missing", "The schema requires this, and the document does not give it."
        else:
            rule = error.schema_path[-1] if error.schema_path else "type"
            found.setdefault(path, ("invalid", f"This breaks the schema's rule `{rule}`."))
    return [_finding(code, path, detail) for path, (code, detail) in found.items()]


def _doubts(path: Path, leaf: Traced) -> Iterator[FieldFinding]:
    if leaf.grounded is False:
        detail = "The document does not print this value. The model may have made it up."
        yield _finding("ungrounded", path, detail)
    if leaf.is_ambiguous:
        detail = "What is printed may mean another value, as 03/04 or 1,234 may."
        yield _finding("ambiguous", path, detail)
    if leaf.is_doubted:
        detail = "The page has a warning at this value's place, so it may be misread."
        yield _finding("doubtful", path, detail)
    if leaf.rivals:
        pages = as_selection(leaf.rivals[:_MOST_PAGES_NAMED])
        yield _finding("conflict", path, f"Another value was found for this, on page {pages}.")


def _leaves(tree: Tree, path: Path) -> Iterator[tuple[Path, Traced]]:
    if isinstance(tree, Traced):
        yield path, tree
        return
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield from _leaves(value, (*path, key))


def _options(schema: Schema) -> Iterator[Schema]:
    yield schema
    for key in ("allOf", "anyOf", "oneOf"):
        for option in schema.get(key, ()):
            yield from _options(option) if isinstance(option, dict) else ()


def _inner(schema: Schema, key: str | int) -> Schema:
    for option in _options(schema):
        named = option.get("properties", {}).get(key, option.get("additionalProperties"))
        if isinstance(found := option.get("items") if isinstance(key, int) else named, dict):
            return found
    return {}


def _allows_null(schema: Schema) -> bool:
    if choices := schema.get("enum", [schema["const"]] if "const" in schema else None):
        return None in choices
    options = [x for x in (*schema.get("anyOf", ()), *schema.get("oneOf", ())) if type(x) is dict]
    parts = [x for x in schema.get("allOf", ()) if type(x) is dict]
    return (
        "null" in schema.get("type", "null")
        and (not options or any(map(_allows_null, options)))
        and all(map(_allows_null, parts))
    )


def _finding(code: str, path: Path, detail: str) -> FieldFinding:
    return FieldFinding(code=code, pointer=_pointer(path), detail=detail)


def _pointer(path: Path) -> str:
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)
