"""The OpenAPI document, generated from the endpoints' declarations and their models."""

import inspect
import re
from collections.abc import Sequence
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from api.v1.endpoints import Endpoint
from api.v1.problems import PROBLEM_TYPE, Problem
from domain.access.roles import Role

Schema = dict[str, Any]
References = dict[tuple[Any, JsonSchemaMode], Schema]
_SCHEMAS = "#/components/schemas/"
_ERRORS = {
    HTTPStatus.BAD_REQUEST: "The request is malformed. `errors` names the fields.",
    HTTPStatus.UNAUTHORIZED: "The key is missing, unknown or revoked.",
    HTTPStatus.FORBIDDEN: "The key's role may not do this.",
    HTTPStatus.NOT_FOUND: "Nothing that the key may see has this id.",
    HTTPStatus.CONFLICT: "It conflicts with an earlier request, or with its object's state.",
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: "The body is over the limit.",
    HTTPStatus.UNPROCESSABLE_ENTITY: "It is well formed, but a rule refuses it.",
    HTTPStatus.TOO_MANY_REQUESTS: "The key is over its rate. See `Retry-After`.",
    HTTPStatus.SERVICE_UNAVAILABLE: "The database cannot be reached. Try again.",
}


def document(endpoints: Sequence[Endpoint]) -> Schema:
    models: list[tuple[type[BaseModel], JsonSchemaMode]] = [(Problem, "serialization")]
    for endpoint in endpoints:
        models += [(model, "validation") for model in (endpoint.query, endpoint.body) if model]
        if endpoint.response:
            models.append((endpoint.response, "serialization"))
    references, shared = models_json_schema(models, ref_template=_SCHEMAS + "{model}")
    definitions = shared["$defs"]
    paths: dict[str, Schema] = {}
    for endpoint in endpoints:
        operation = _operation(endpoint, references, definitions)
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = operation
    problem = {PROBLEM_TYPE: {"schema": references[Problem, "serialization"]}}
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Tallygate",
            "version": version("tallygate"),
            "description": "Amounts are integers in ISO 4217 minor units. With cells, `cell` in "
            "any query narrows it, and an answer that lacks a cell names it in `missing_cells`.",
        },
        "security": [{"key": []}],
        "paths": paths,
        "components": {
            "schemas": definitions,
            "responses": {
                status.name: {"description": description, "content": problem}
                for status, description in _ERRORS.items()
            },
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(endpoint: Endpoint, references: References, definitions: Schema) -> Schema:
    summary, _, more = (inspect.getdoc(endpoint.handler) or "").partition("\n\n")
    roles = ", ".join(role for role in Role if role in endpoint.roles)
    content: Schema = {}
    if endpoint.response:
        content["application/json"] = {"schema": references[endpoint.response, "serialization"]}
    if endpoint.text_type:
        content[endpoint.text_type] = {"schema": {"type": "string"}}
    operation: Schema = {
        "operationId": endpoint.handler.__name__,
        "summary": summary,
        "description": f"{more}\n\nRoles: {roles}.".strip(),
        "parameters": _parameters(endpoint, references, definitions),
        "responses": {
            str(endpoint.status): {
                "description": HTTPStatus(endpoint.status).phrase,
                "content": content,
            },
            **{str(each): {"$ref": f"#/components/responses/{each.name}"} for each in _ERRORS},
        },
    }
    if endpoint.body:
        operation["requestBody"] = {
            "required": any(field.is_required() for field in endpoint.body.model_fields.values()),
            "content": {"application/json": {"schema": references[endpoint.body, "validation"]}},
        }
    if endpoint.takes_file:
        file = {"schema": {"type": "string", "format": "binary"}}
        operation["requestBody"] = {"required": True, "content": {"application/octet-stream": file}}
    return operation


def _parameters(endpoint: Endpoint, references: References, definitions: Schema) -> list[Schema]:
    named = {"type": "string", "minLength": 1}
    token = {"type": "string", "pattern": r"^[!-~]+$", "maxLength": 255}
    parameters = [
        *(_parameter(name, "path", named) for name in re.findall(r"\{(\w+)\}", endpoint.path)),
        *(_parameter(name, "header", token) for name in endpoint.required_headers),
    ]
    if endpoint.query:
        query = definitions[references[endpoint.query, "validation"]["$ref"].removeprefix(_SCHEMAS)]
        parameters += [
            _parameter(
                name, "query", _never_null(schema), required=name in query.get("required", ())
            )
            for name, schema in query["properties"].items()
        ]
    return parameters


def _parameter(name: str, place: str, schema: Schema, *, required: bool = True) -> Schema:
    return {"name": name, "in": place, "required": required, "schema": schema}


def _never_null(schema: Schema) -> Schema:
    """A query has no way to spell null: a parameter is given, or left out."""
    rest = {key: value for key, value in schema.items() if key != "anyOf" and value is not None}
    (kind,) = (each for each in schema.get("anyOf", [{}]) if each.get("type") != "null")
    return rest | dict(kind)
