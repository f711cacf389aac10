"""The option `schema`: a JSON Schema of the fields to extract."""

import json
from typing import Any
from urllib.parse import unquote

import jsonschema_rs

from pagemill_core.errors import InvalidOption, TooLarge

Schema = dict[str, Any]

MOST_BYTES = 32 * 1024
MOST_DEPTH = 32
MOST_SUBSCHEMAS = 2000

_SCHEMAS_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "dependencies")
_HOLD_SCHEMAS = (
    *("items", "prefixItems", "additionalItems", "contains", "unevaluatedItems"),
    *("additionalProperties", "propertyNames", "unevaluatedProperties", "contentSchema"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
)
_SPENT = ("$ref", "$defs", "definitions", "$id", "$anchor", "$comment")
_EXAMPLE = '{"type": "object", "properties": {"total": {"type": "number"}}}'


def plain_schema(given: Schema) -> str:
    """As it is stored: checked, and with every reference written out."""
    # OpenAI's and Mistral's clients wrap a schema, and people paste that.
    wrapped = given.get("json_schema", given)
    if isinstance(wrapped, dict) and "properties" not in wrapped:
        given = wrapped["schema"] if isinstance(wrapped.get("schema"), dict) else given
    schema = _Inliner(given).inlined(given, ())
    try:
        text = json.dumps(schema, separators=(",", ":"), allow_nan=False)
        if len(text) > MOST_BYTES:
            raise TooLarge(f"schema: written out, it is past the limit of {MOST_BYTES:,} bytes.")
        validator(schema)
    except jsonschema_rs.ValidationError as invalid:
        place = "/".join(map(str, invalid.instance_path))
        raise InvalidOption(
            f"schema: it is no valid JSON Schema at /{place[:200]}: {invalid.message[:200]}."
        ) from None
    except ValueError:
        raise InvalidOption("schema: it holds a number or a character that JSON lacks.") from None
    if not any(schema.get(key) for key in ("properties", "items", "allOf", "anyOf", "oneOf")):
        raise InvalidOption(f"schema: it names no field. Give a JSON Schema, such as {_EXAMPLE}.")
    return text


def validator(schema: Schema) -> jsonschema_rs.Validator:
    """It fetches nothing, and gives up on a pattern that backtracks without end."""
    draft = str(schema.get("$schema"))
    older = {"draft-04": jsonschema_rs.Draft4Validator, "draft-0": jsonschema_rs.Draft7Validator}
    kind: Any = next((older[x] for x in older if x in draft), jsonschema_rs.Draft202012Validator)
    made: jsonschema_rs.Validator = kind(
        {key: value for key, value in schema.items() if key != "$schema"},
        validate_formats=True,
        offline=True,
        pattern_options=jsonschema_rs.FancyRegexOptions(backtrack_limit=100_000),
    )
    return made


class _Inliner:
    def __init__(self, root: Schema) -> None:
        self._root, self._count = root, 0

    def inlined(self, node: Any, above: tuple[int, ...]) -> Any:
        if not isinstance(node, dict | list):
            return node
        self._count += 1
        if id(node) in above:
            raise InvalidOption("schema: it refers to itself. Write out the levels that you need.")
        if len(above) > MOST_DEPTH or self._count > MOST_SUBSCHEMAS:
            raise TooLarge(
                f"schema: it is nested more than {MOST_DEPTH} deep, or has more than "
                f"{MOST_SUBSCHEMAS:,} parts."
            )
        above = (*above, id(node))
        if isinstance(node, list):
            return [self.inlined(each, above) for each in node]
        if node.keys() & {"$dynamicRef", "$recursiveRef"}:
            raise InvalidOption("schema: use `$ref` in place of a dynamic reference.")
        schema = self.inlined(self._target(node["$ref"]), above) if "$ref" in node else {}
        for key, value in node.items():
            if key in _SCHEMAS_BY_NAME and isinstance(value, dict):
                schema[key] = {name: self.inlined(each, above) for name, each in value.items()}
            elif key not in _SPENT:
                schema[key] = self.inlined(value, above) if key in _HOLD_SCHEMAS else value
        # OpenAPI 3.0's spelling.
        if schema.get("nullable") is True and isinstance(schema.get("type"), str):
            schema["type"] = list(dict.fromkeys([schema["type"], "null"]))
        return schema

    def _target(self, reference: object) -> Schema:
        start, *steps = unquote(str(reference)).split("/")
        node: Any = self._root if start == "#" else None
        for step in steps:
            by_name = {str(n): x for n, x in enumerate(node)} if isinstance(node, list) else node
            name = step.replace("~1", "/").replace("~0", "~")
            node = by_name.get(name) if isinstance(by_name, dict) else None
        if not isinstance(node, dict):
            raise InvalidOption(
                f"schema: the `$ref` {str(reference)[:100]!r} leads to nothing in this schema. "
                "Put what it means under `$defs`, and refer to it as #/$defs/NAME."
            )
        return node
