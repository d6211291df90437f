"""Every route of the site, a site with something of every kind in it, and people who call them."""

import io
import json
import re
import zipfile
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import quote

import httpx
from fastapi.dependencies.utils import get_flat_params
from pydantic import BaseModel

from hotlap_app import main
from hotlap_app.channels.discord import endpoint
from hotlap_protocol.competition import CompetitionSpec
from hotlap_protocol.report import Download, Verdict
from tests.app import publishing
from tests.app.competing import CUP, Cup, code, hours
from tests.app.support import CODE, PASSWORD, failed, timed

HELD_OUT_SIZE = "246813"
GOOD = {
    **dict.fromkeys(("slug", "problem"), "add"),
    "leaderboards": ["add"],
    "hardware": "cpu",
    **dict.fromkeys(("name", "user"), "ada"),
    **dict.fromkeys(("password", "current", "new"), PASSWORD),
    **dict.fromkeys(("reason", "label", "title"), "To see."),
    "competition": "cup",
    "mode": "ranked",
    "form": "csv",
    "path": "départ 1.py",
    "activity": "intake",
    "provider": "github",
    "role": "competitor",
    "decision": "dismiss",
    "users": ["ada"],
    "problems": ["other"],
    "unpublished": "other",
    "hidden": True,
    "values": {"user_waiting": 50},
    "deadline": hours(5),
    "files": {"statement.md": "Other words."},
}
"""What a field of that name gets. Any other that is required gets 1."""
GOOD_THERE = {
    ("slug", "competitions/"): "cup",
    ("slug", "competition"): "new-cup",
    ("name", "/downloads/"): "trace.json",
    ("name", "POST .*/(signup|users|team)$"): "newcomer",
    ("mode", "/popcorn/"): "leaderboard",
    ("path", "/source/"): "submission.py",
}


@dataclass(frozen=True)
class Field:
    place: str
    name: str
    is_required: bool


class Route:
    def __init__(self, method, route):
        self.method, self.path = method, route.path_format
        self.is_page = not self.path.startswith(
            ("/api/v1/", "/popcorn", "/discord/", "/healthz", "/readyz", "/metrics")
        )
        self.fields = [
            Field(one.field_info.in_.value, one.alias, one.field_info.is_required())
            for one in get_flat_params(route.dependant)
        ]
        self.takes_json = route.body_field is not None and "json" in route.body_field.field_info.media_type
        self.fields += dict.fromkeys(_body_fields(route.dependant))
        # These read their form themselves.
        if re.fullmatch("POST /organize/(new-competition|competitions/{slug}/edit)", str(self)):
            names = [
                *CompetitionSpec.model_fields,
                "unpublished",
                "deadline:other",
            ]
            self.fields += [Field("body", name, name in GOOD or name == "unpublished") for name in names]

    def __str__(self):
        return f"{self.method} {self.path}"

    def good(self, field):
        found = (
            value
            for (name, where), value in GOOD_THERE.items()
            if name == field.name and re.search(where, str(self))
        )
        return next(found, GOOD.get(field.name, "1"))


def _body_fields(dependant):
    for one in dependant.body_params:
        kinds = [one.field_info.annotation, *getattr(one.field_info.annotation, "__args__", ())]
        if models := [kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)]:
            for name, info in models[0].model_fields.items():
                yield Field("body", name, info.is_required() or name in ("deadline", "current"))
        else:
            is_file = "UploadFile" in str(one.field_info.annotation)
            yield Field("file" if is_file else "body", one.alias, is_file or one.alias in GOOD)
    for inner in dependant.dependencies:
        yield from _body_fields(inner)


ROUTES = [
    Route(method, route)
    for router in (endpoint.router, *main._ROUTERS)
    for route in router.routes
    for method in route.methods
]


class Person:
    """Calls pages with a cookie and all else with a token."""

    def __init__(self, site, name=None):
        self.browser = site.browser(name)
        self.api = site.competitor(name) if name else site.api()
        page = self.browser.get("/account" if name else "/signin").text
        self.csrf_token = re.search(r'name="csrf_token" value="(\w+)"', page)[1]
        self.token = self.api.headers.get("Authorization", "").removeprefix("Bearer ")
        if name:
            self.api.headers["X-Popcorn-Cli-Id"] = self.token

    def call(self, route, **values):
        """Required fields get good values, unless `values` has others. It stays signed in as it was."""
        sent = {"path": {}, "query": {}, "header": {}, "cookie": {}, "body": {}, "file": {}}
        values = {"csrf_token": self.csrf_token} | values
        for field in route.fields:
            if field.name in values or (field.is_required and field.place != "header"):
                default = "a.py" if field.place == "file" else route.good(field)
                sent[field.place][field.name] = values.get(field.name, default)
        url = route.path.format(**{name: _encoded(value) for name, value in sent["path"].items()})
        options = {"headers": {name: _encoded(value) for name, value in sent["header"].items()}}
        if route.takes_json:
            options["headers"]["Content-Type"] = "application/json"
            options["content"] = json.dumps(sent["body"])
        elif sent["file"]:
            options["data"] = {name: _bytes(value) for name, value in sent["body"].items()}
            options["files"] = {
                name: (_bytes(value).decode(errors="replace"), CODE) for name, value in sent["file"].items()
            }
        elif sent["body"]:
            options["headers"]["Content-Type"] = "application/x-www-form-urlencoded"
            options["content"] = _pairs(sent["body"])
        client = self.browser if route.is_page else self.api
        cookies = httpx.Cookies(client.cookies)
        request = client.build_request(route.method, f"{url}?{_pairs(sent['query'])}", **options)
        with closing(client.send(request, stream=True)) as reply:
            client.cookies = cookies
            return Reply(reply.status_code, reply.headers, _text(reply))


@dataclass(frozen=True)
class Reply:
    status_code: int
    headers: httpx.Headers
    text: str

    @property
    def asks_to_sign_in(self):
        return self.status_code == 401 or self.headers.get("Location", "").startswith("/signin")


def _bytes(value):
    return str(value).encode(errors="surrogatepass")


def _encoded(value):
    return quote(_bytes(value), safe="")


def _pairs(values):
    return "&".join(f"{name}={_encoded(value)}" for name, value in values.items())


def _text(reply):
    """Of a stream its first event, and of a zip its files."""
    if reply.headers.get("Content-Type", "").startswith("text/event-stream"):
        return next((line for line in reply.iter_lines() if line.startswith("data:")), "")
    if reply.read().startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(reply.content)) as archive:
            return " ".join(archive.read(name).decode(errors="replace") for name in archive.namelist())
    return reply.text


def fill(site, ada, **settings):
    """Ada's submissions 1 to 4 have passed, are suspect, met a fault of ours, and wait."""
    site.publish(held_out=[{"params": {"n": int(HELD_OUT_SIZE)}}])
    site.publish(slug="other")
    cup = Cup(site, team_size=2, **settings)
    cup.team_code = cup.team("Team", ada.api)
    trace = Download.of("trace.json", "private_trace")
    report = timed(0.4321, names=["n=4096"], log="private_log", downloads=[trace], languages=["pytorch"])
    cup.enter(ada.api, report, "private_code")
    cup.enter(ada.api, failed(Verdict.SUSPECT, "private_message", log="private_log"), "private_code_2")
    ada.api.submit(code("private_code_3"))
    for _ in range(3):
        cup.worker.judge(failed(Verdict.SYSTEM_ERROR, "private_fault"))
    ada.api.submit(code("private_code_4"))
    organizer = publishing.Organizer(site)
    organizer.upload(slug="drafted", title="private_draft")
    organizer.do("/problems/other/rejudges", reason="private_reason")
    cup.invitation_code = cup.organizer.get(CUP).json()["management"]["invitation_code"]
    return cup
