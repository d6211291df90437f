"""What FastAPI cannot work out for the OpenAPI document by itself."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from fastapi import APIRouter, FastAPI
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute

from hotlap_app.web.common.callers import organizer
from hotlap_app.web.common.dependencies import bearer_token
from hotlap_protocol.replies.errors import ErrorReply

URL = "/api/v1/openapi.json"
DESCRIPTION = """\
Make a token on your account page, and send it as `Authorization: Bearer TOKEN`.

Scores and durations are in seconds, and moments are ISO 8601 with an offset. Replies may gain fields.
Lists take `limit`, and `offset` or `before`. Every error is an `ErrorReply`: match on its `code`.
"""
CALLERS = "x-callers"
"""The key of who may call an operation: `anyone`, `competitors` or `organizers`."""

ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {
        "model": ErrorReply,
        "description": "Refused",
        "headers": {
            "Retry-After": {"description": "With 429: the seconds to wait", "schema": {"type": "integer"}}
        },
    },
    "5XX": {"model": ErrorReply, "description": "Hotlap failed. After 503, try again"},
}


def complete(app: FastAPI, routers: Iterable[APIRouter]) -> None:
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        for route in (route for router in routers for route in router.routes):
            if isinstance(route, APIRoute) and route.include_in_schema:
                for method in route.methods or ():
                    _add_callers(document["paths"][route.path_format][method.lower()], route)
        return document

    app.openapi = openapi  # type: ignore[method-assign]


def _add_callers(operation: dict[str, Any], route: APIRoute) -> None:
    needed = set(_calls(route.dependant))
    operation[CALLERS] = (
        "organizers" if organizer in needed else "competitors" if bearer_token in needed else "anyone"
    )
    if bearer_token not in needed and {} not in operation.get("security", [{}]):
        operation["security"].append({})  # the token is optional


def _calls(dependant: Dependant) -> Iterator[Callable[..., Any] | None]:
    for dependency in dependant.dependencies:
        yield dependency.call
        yield from _calls(dependency)
