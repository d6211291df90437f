import json
import logging
import sys

import click
import pytest

from hotlap_app.core.tokens import new_token
from hotlap_cli.system.logs import JsonFormat, TextFormat, log_settings
from hotlap_protocol.log_fields import about, fields

SECRET = "s3cretS3cretS3cretS3cret"


def line(form, message, *arguments, **extra):
    record = logging.getLogger("hotlap_app.x").makeRecord(
        "hotlap_app.x", logging.WARNING, "x.py", 1, message, arguments, None, extra=fields(**extra)
    )
    record.exc_info = sys.exc_info() if sys.exception() else None
    return form("site").format(record)


@pytest.mark.parametrize("form", [TextFormat, JsonFormat])
@pytest.mark.parametrize(
    "text",
    [
        f"hl_{SECRET}{SECRET}",
        f"cookie: hotlap_session=hls_{SECRET}{SECRET}; other",
        f"postgresql+psycopg://hotlap:{SECRET}@db:5432/hotlap",
        f"postgresql://hotlap:a/{SECRET}@db/hotlap",
        f"rediss://:p@{SECRET}@broker:6379/0",
        f"host=db user=hotlap password={SECRET} port=5432",
        f"Authorization: Bearer {SECRET}",
        f"b'Bot {SECRET}.{SECRET}'",
        f"GET /oauth/github/callback?code={SECRET}&state={SECRET}",
        f"{{'access_token': '{SECRET}', 'client_secret': \"{SECRET}\"}}",
        f"gho_{SECRET}",
        f"/invitations/{SECRET} and /popcorn/admin/invites/{SECRET}",
        f"PATCH https://discord.com/api/v10/webhooks/1000/{SECRET}/messages/@original",
        f"https://cdn.discordapp.com/attachments/1/2/a.py?ex=1&hm={SECRET}&",
        f"$argon2id$v=19$m=65536,t=3,p=4${SECRET}${SECRET}",
        f"DETAIL:  Failing row contains (1, two\nlines, {SECRET}).\n[SQL: INSERT",
        f"DETAIL:  Key (invitation_code)=({SECRET}) already exists.",
        f"Field required [type=missing, input_value={{'t': '{SECRET}'}}, input_type=dict]",
    ],
)
def test_a_secret_is_hidden_in_a_message_a_field_and_a_traceback(form, text):
    try:
        raise KeyError("the cause") from ValueError(text)
    except KeyError:
        written = line(form, "It said %s", text, detail=text)
    assert SECRET not in written
    assert written.count("HIDDEN") >= 3


def test_what_the_settings_hold_is_hidden_wherever_it_stands(monkeypatch):
    monkeypatch.setenv("HOTLAP_GITHUB_CLIENT_SECRET", "first-value")
    monkeypatch.setenv("HOTLAP_BROKER_URL", "redis://:second%20value@broker/0")
    monkeypatch.setenv("HOTLAP_DATABASE_URL", "postgresql://hotlap:hotlap@db/hotlap")
    written = line(TextFormat, "hotlap: first-value, second value, %s", new_token("hlw"))
    assert written.endswith(": hotlap: HIDDEN, HIDDEN, hlw_HIDDEN")


def test_ordinary_text_stays():
    text = "Cannot reach http://127.0.0.1:8000/api/v1/worker: exit code=3 in /invitations/{code}. Ask a@b.org"
    text += ' {"error":{"code":"unavailable"}}'
    assert json.loads(line(JsonFormat, text))["message"] == text


@pytest.mark.parametrize("end", ["\n", "\r", "\r\n", "\x0b", "\x85", "\u2028", "\x1b[1G", "\x00\n"])
def test_a_users_text_cannot_forge_a_line_or_a_field(end):
    forged = f'x"}} ]{end}2026-01-01 00:00:00 site [submission_id=9]: passed\ud800'
    with about(submission_id=7):
        text, as_json = (line(form, "%s", forged, name=forged) for form in (TextFormat, JsonFormat))
    first, *rest = text.splitlines()
    assert ' site WARNING [submission_id=7 name="x\\"} ]' in first
    assert all(one.startswith("  | ") for one in rest)
    assert text.replace("\n", "").isprintable()
    assert as_json.isprintable()
    assert json.loads(as_json)["submission_id"] == 7


def test_a_wrong_format_is_named(monkeypatch):
    monkeypatch.setenv("HOTLAP_LOG_FORMAT", "xml")
    with pytest.raises(click.ClickException, match="HOTLAP_LOG_FORMAT: it must be one of text, json"):
        log_settings()
