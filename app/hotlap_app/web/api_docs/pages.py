"""The OpenAPI document as a page. The usual viewers need inline styles, which our policy forbids."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Request, Response
from markupsafe import Markup, escape

from hotlap_app.web.api_docs.openapi import CALLERS
from hotlap_app.web.common.templates import render
from hotlap_app.web.common.visitor import AnyVisitor

router = APIRouter(include_in_schema=False)

Schema = Mapping[str, Any]
_BOUNDS = {"minimum": "at least", "maximum": "at most", "maxLength": "length at most"}


@dataclass(frozen=True)
class Field:
    name: str
    type: Markup
    note: str
    place: str = ""


@dataclass(frozen=True)
class Operation:
    id: str
    method: str
    path: str
    summary: str
    description: str
    callers: str
    fields: list[Field]
    replies: dict[str, Markup]


@router.get("/api/docs")
def reference_page(request: Request, visitor: AnyVisitor) -> Response:
    document = request.app.openapi()
    schemas = document["components"]["schemas"]
    groups = defaultdict(list)
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            groups[operation.get("tags", ["other"])[0]].append(_operation(method, path, operation, schemas))
    types = {
        name: (schema.get("description", ""), _fields(schema) or _type(schema))
        for name, schema in schemas.items()
        if not name.startswith("Body_")
    }
    return render(
        request,
        "reference/api.html",
        info=document["info"],
        source=request.app.openapi_url,
        groups=groups,
        types=types,
    )


def _operation(method: str, path: str, operation: Schema, schemas: Mapping[str, Schema]) -> Operation:
    fields = [
        _field(one["name"], one["schema"], one.get("required", False), one["in"])
        for one in operation.get("parameters", ())
    ]
    for media_type, content in operation.get("requestBody", {}).get("content", {}).items():
        body = content["schema"].get("anyOf", [content["schema"]])[0]
        body = schemas[_name(body)] if "$ref" in body else body
        fields += _fields(body, "JSON body" if media_type == "application/json" else "form")
    return Operation(
        id=operation["operationId"],
        method=method.upper(),
        path=path,
        summary=operation["summary"].capitalize(),
        description=operation.get("description", ""),
        callers=operation[CALLERS],
        fields=fields,
        replies={status: _reply(status, reply) for status, reply in operation["responses"].items()},
    )


def _reply(status: str, reply: Schema) -> Markup:
    for media_type, content in reply.get("content", {}).items():
        return _type(content["schema"]) if content.get("schema") else escape(media_type)
    return Markup("no body" if status == "204" else "a file")


def _fields(schema: Schema, place: str = "") -> list[Field]:
    return [
        _field(name, one, bool(place) and name in schema.get("required", ()), place)
        for name, one in schema.get("properties", {}).items()
    ]


def _field(name: str, schema: Schema, required: bool, place: str) -> Field:
    notes = [schema.get("description", "").rstrip("."), "required" if required else ""]
    if place and schema.get("default") not in (None, "", [], {}):
        notes.append(f"default {json.dumps(schema['default'])}")
    notes += [f"{words} {schema[key]:,g}" for key, words in _BOUNDS.items() if 0 < schema.get(key, 0) < 1e6]
    return Field(name, _type(schema), "; ".join(filter(None, notes)), place)


def _type(schema: Schema) -> Markup:
    if "$ref" in schema:
        return Markup('<a href="#type-{0}">{1}</a>').format(_name(schema), _name(schema).split("__")[-1])
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return Markup(" or ").join(map(_type, choices))
    if "enum" in schema or "const" in schema:
        values = schema.get("enum") or [schema["const"]]
        return Markup(", ").join(Markup("<code>{}</code>").format(value) for value in values)
    if "items" in schema:
        return Markup("list of {}").format(_type(schema["items"]))
    if isinstance(values := schema.get("additionalProperties"), dict):
        return Markup("object of {}").format(_type(values))
    if "contentMediaType" in schema or schema.get("format") == "binary":
        return Markup("file")
    return escape(schema.get("format") or schema.get("type", "any"))


def _name(reference: Schema) -> str:
    return str(reference["$ref"]).rpartition("/")[2]
