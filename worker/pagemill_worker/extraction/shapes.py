"""What the model is held to: the user's schema as plain structure, with null allowed for any value.

Patterns and bounds are left out. Servers differ in which they know, and one that is enforced makes
a model bend a value until it fits. The result is checked against them afterwards.
"""

from typing import Any

from pagemill_core.field_schemas import Schema

_NULL = {"type": "null"}
_SCALARS = ("string", "number", "boolean")
_FORMATS = ("date", "date-time", "time")
_NOTES = ("title", "description")
_JSON_TYPES = {dict: "object", list: "array"}


def shape_of(schema: Any, *, may_be_null: bool = False) -> Schema:
    """Every property is required, so that the model says null rather than nothing."""
    schema = _merged(schema)
    branches = _branches(schema)
    if may_be_null and any(each.get("type") not in ("object", "array") for each in branches):
        branches.append(_NULL)
    shape = branches[0] if len(branches) == 1 else {"anyOf": branches}
    return shape | {key: schema[key] for key in _NOTES if key in schema}


def inner_shape(shape: Schema, value: dict[str, Any] | list[Any], key: str | int) -> Schema:
    """Of `value[key]`, where `value` fits `shape`."""
    for branch in shape.get("anyOf", [shape]):
        if branch.get("type") != _JSON_TYPES[type(value)]:
            continue
        found = branch.get("items") or branch["properties"].get(key)
        if found := found or branch["additionalProperties"]:
            return dict(found)
    return {}


def is_choice(shape: Schema) -> bool:
    return any("enum" in branch for branch in shape.get("anyOf", [shape]))


def without_notes(shape: Any) -> Any:
    """For the server, which compiles it and shows it to no model."""
    if isinstance(shape, list):
        return [without_notes(each) for each in shape]
    if not isinstance(shape, dict):
        return shape
    plain = {key: value for key, value in shape.items() if key not in _NOTES}
    for key in plain.keys() & {"anyOf", "items", "additionalProperties"}:
        plain[key] = without_notes(plain[key])
    if "properties" in plain:
        plain["properties"] = {name: without_notes(x) for name, x in plain["properties"].items()}
    return plain


def _merged(schema: Any) -> Schema:
    if not isinstance(schema, dict):
        return {}
    merged = {key: value for key, value in schema.items() if key != "allOf"}
    for part in map(_merged, schema.get("allOf", ())):
        properties = merged.get("properties", {}) | part.get("properties", {})
        merged = part | merged | ({"properties": properties} if properties else {})
    return merged


def _branches(schema: Schema) -> list[Schema]:
    if "const" in schema or "enum" in schema:
        choices = [schema["const"]] if "const" in schema else schema["enum"]
        return [{"enum": [each for each in choices if each is not None] or [None]}]
    own = {key: value for key, value in schema.items() if key not in ("anyOf", "oneOf")}
    options = [_merged(each) for each in (*schema.get("anyOf", ()), *schema.get("oneOf", ()))]
    found: list[Schema] = []
    for option in options:
        if option.get("type") != "null":
            found += [x for x in _branches(_merged({**option, "allOf": [own]})) if x not in found]
    if found:
        return found
    implied = ["object"] if "properties" in own else ["array"] if "items" in own else _SCALARS
    types = [own["type"]] if isinstance(own.get("type"), str) else own.get("type", implied)
    return [_typed(own, each) for each in types if each != "null"] or [_NULL]


def _typed(schema: Schema, kind: str) -> Schema:
    if kind == "object":
        given = schema.get("properties", {})
        properties = {name: shape_of(x, may_be_null=True) for name, x in given.items()}
        others = not given and shape_of(schema.get("additionalProperties"))
        closed = {"required": list(properties), "additionalProperties": others}
        return {"type": kind, "properties": properties, **closed}
    if kind == "array":
        items = schema.get("prefixItems") or schema.get("items")
        return {"type": kind, "items": shape_of({"anyOf": items} if type(items) is list else items)}
    has_format = kind == "string" and schema.get("format") in _FORMATS
    return {"type": kind} | ({"format": schema["format"]} if has_format else {})
