"""What holds for the API as a whole: its description, its errors and its lists."""

import re

from hotlap_app.core.errors import RateLimitedError
from hotlap_app.web.problems import api as problems_api
from tests.app.support import refusal


def test_the_document_says_who_may_call_and_its_page_needs_no_other_host(site):
    document, page = site.api().get("/api/v1/openapi.json").json(), site.browser().get("/api/docs").text
    operations = {
        f"{method} {path}": operation
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    }
    assert not re.search(r'(src|href)="(\w+:)?//|<style| style=|<script>', page)
    assert "HTTPValidationError" not in document["components"]["schemas"]

    callers = [operations[f"get /api/v1/{path}"] for path in ("problems", "me/submissions", "audit")]
    assert [(one["x-callers"], {} in one["security"]) for one in callers] == [
        ("anyone", True),
        ("competitors", False),
        ("organizers", False),
    ]

    def is_list(schema):
        if "$ref" in schema:
            return schema["$ref"].endswith(("List", "Records", "Leaderboard", "Standings", "Queue"))
        return schema.get("type") == "array" or schema.get("additionalProperties", {}).get("type") == "array"

    for name, operation in operations.items():
        reply = operation["responses"].get("200", {}).get("content", {}).get("application/json", {})
        if name.startswith("get ") and is_list(reply.get("schema", {})) and not name.endswith("/pauses"):
            assert "limit" in {one["name"] for one in operation.get("parameters", ())}, name


def test_short_lists_come_whole_or_in_stretches(site):
    for slug in ("mul", "sub"):
        site.publish(slug=slug)

    def slugs(**query):
        return [one["slug"] for one in site.api().get("/api/v1/problems", params=query).json()]

    assert (slugs(), slugs(offset=1, limit=1), slugs(offset=2**63 - 1)) == (
        ["add", "mul", "sub"],
        ["mul"],
        [],
    )


def test_every_failure_has_the_one_form(site, monkeypatch):
    ada = site.competitor()
    assert refusal(ada.get("/api/v1/nothing"))[:2] == refusal(ada.get("/api"))[:2] == (404, "not_found")
    assert refusal(ada.get("/api/v1/submissions/x"))[:2] == (422, "invalid_request")
    wrong_method = ada.patch("/api/v1/competitions/cup")
    assert refusal(wrong_method)[:2] == (405, "method_not_allowed")
    assert wrong_method.headers["Allow"] == "DELETE, GET, PUT"
    broken = ada.post("/api/v1/submissions", content=b"x", headers={"Content-Type": "multipart/form-data"})
    assert refusal(broken)[:2] == (400, "invalid_request")

    for error, expected in (
        (RateLimitedError("Wait.", retry_after=7), (429, "rate_limited", "7")),
        (KeyError("a secret"), (500, "internal_error", None)),
    ):

        def fail(*_, error=error):
            raise error

        monkeypatch.setattr(problems_api, "_summary", fail)
        reply = ada.get("/api/v1/problems")
        assert (*refusal(reply)[:2], reply.headers.get("Retry-After")) == expected
        assert "secret" not in reply.text
    assert reply.headers["Connection"] == "close"
