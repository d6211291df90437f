"""No input gets a 5xx. All of it goes to the test's own site."""

import json
import subprocess
import sys

import pytest

from tests.app.walking import ROUTES, Person, fill

ODD = ["a\0b", "\ud800", 2**63, -(2**63) - 1, "9" * 5000, "", "²", "%_\\'\"<{{\r\n", float("nan")]
MOMENTS = ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "0001-01-01T00:00", "9999-12-31T23:59"]
NESTED = [["a\0b"], ["\ud800"], [{"slug": "\ud800"}], {"a\0b": "a"}, {"\ud800": "a"}, {"a.md": "\ud800"}]
SETTINGS = """
[dictionaries.known]
values = ["add", "other", "cup", "ada", "cpu", "ranked", "test", "pytorch", "trace.json", "A reason."]
[dictionaries.ids]
values = [1, 2, 3, 4]
[generation.dictionaries]
string = { dictionary = "known", probability = 0.3 }
integer = { dictionary = "ids", probability = 0.6 }
[dictionaries.slugs]
values = ["add", "cup"]
[dictionaries.hardware]
values = ["cpu"]
[parameters]
slug = { dictionary = "slugs", probability = 0.8 }
hardware = { dictionary = "hardware", probability = 0.8 }
"""
CHECKS = "not_a_server_error,status_code_conformance,response_schema_conformance,response_headers_conformance"
LEFT_OUT = "/events$|/tokens/|/role$|/reset-password$"
"""Streams do not end, and the others could take the caller's rights away. The odd values reach them."""


def schemathesis(site, person, folder, *options):
    (folder / "schemathesis.toml").write_text(SETTINGS)
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{site.url}/api/v1/openapi.json"]
    command += ["--header", f"Authorization: Bearer {person.token}", "--checks", CHECKS, "--seed", "6"]
    command += ["--exclude-path-regex", LEFT_OUT, "--suppress-health-check", "all", "--warnings", "off"]
    command += ["--generation-database", "none", "--no-shrink", "--max-redirects", "0", *options]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert person.api.get("/api/v1/me").status_code == 200
    print(done.stdout)


def test_a_short_run_of_schemathesis(site, tmp_path):
    ada = Person(site, "ada")
    fill(site, ada)
    site.sql("UPDATE users SET role = 'organizer' WHERE name = 'ada'")
    tags = [f"--include-tag={tag}" for tag in ("boards", "submissions", "problems")]
    schemathesis(site, ada, tmp_path, "--phases", "fuzzing", "--max-examples", "25", *tags)


@pytest.mark.extras
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("name", ["ada", "olga"], ids=["competitor", "organizer"])
def test_a_long_run_of_schemathesis(site, tmp_path, name):
    people = {name: Person(site, name) for name in ("ada", "olga")}
    fill(site, people["ada"])
    schemathesis(site, people[name], tmp_path, "--phases", "coverage,fuzzing", "--max-examples", "30")


@pytest.mark.extras
@pytest.mark.timeout(1800)
def test_odd_values_in_every_field_of_every_route(site, nothing_is_kept):
    """Also pages, and what schemathesis does not make, such as half a surrogate pair."""
    ada, eve, olga = (Person(site, name) for name in ("ada", "eve", "olga"))
    fill(site, ada)
    nothing_is_kept()
    faults = []
    for route in ROUTES:
        person = min(eve, ada, olga, key=lambda person: _refusal(person.call(route)))
        for field in route.fields:
            values = ODD + (NESTED if route.takes_json and field.place == "body" else [])
            for value in values + (MOMENTS if field.name.startswith(("opens", "freeze", "deadline")) else []):
                if (
                    field.name != "csrf_token"
                    and person.call(route, **{field.name: value}).status_code >= 500
                ):
                    faults.append(f"{route} {field.name}={json.dumps(value)[:40]}")
    assert faults == [], "\n".join(faults)


def _refusal(reply):
    """Least for the caller who gets furthest."""
    return reply.status_code >= 400, reply.status_code in (401, 403, 404)
