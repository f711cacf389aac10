"""The `openapi_extra` of routes that read their own bodies, which FastAPI cannot describe."""

from typing import Any

from pydantic import BaseModel

BINARY = {"type": "string", "format": "binary"}


def request_body(schemas: dict[str, Any], *, required: bool = True) -> dict[str, Any]:
    """`schemas` are by media type."""
    content = {media_type: {"schema": schema} for media_type, schema in schemas.items()}
    return {"requestBody": {"required": required, "content": content}}


def json_body(model: type[BaseModel], *, required: bool = True) -> dict[str, Any]:
    schema = model.model_json_schema()
    # Inside the OpenAPI document, a reference to these would lead nowhere.
    definitions = schema.pop("$defs", {})

    def inlined(node: Any) -> Any:
        if isinstance(node, list):
            return [inlined(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return inlined(definitions[node["$ref"].rpartition("/")[2]])
        return {name: inlined(value) for name, value in node.items() if name != "discriminator"}

    return request_body({"application/json": inlined(schema)}, required=required)
