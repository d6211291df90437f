"""GitHub and Discord on a loopback port, as their documentation describes their OAuth flows."""

import base64
import hashlib
import html
import json
import secrets
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

SECRETS = {"github-app": "github's secret", "discord-app": "discord's secret"}


class Providers(ThreadingHTTPServer):
    """`person` is who is signed in there. `faults` replaces a path's reply with a status and a body."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.person, self.faults, self.grants, self.tokens = (1, "ada"), {}, {}, {}
        self.settings = {"github_api_url": f"{self.url}/api/v3"}
        for name in ("github", "discord"):
            self.settings |= {
                f"{name}_url": self.url,
                f"{name}_client_id": f"{name}-app",
                f"{name}_client_secret": SECRETS[f"{name}-app"],
            }


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        person = self.server.tokens.get(self.headers.get("Authorization", "").removeprefix("Bearer "))
        if url.path in self.server.faults:
            self.reply(*self.server.faults[url.path])
        elif url.path == "/login/oauth/authorize" and query["client_id"] == "github-app":
            self.ask_for_consent(query)
        elif url.path == "/oauth2/authorize" and query["client_id"] == "discord-app":
            assert (query["response_type"], query["scope"]) == ("code", "identify")
            self.ask_for_consent(query)
        elif url.path == "/api/v3/user" and person and self.headers["User-Agent"]:
            self.reply(200, {"id": person[0], "login": person[1], "name": None})
        elif url.path == "/api/v10/users/@me" and person:
            assert self.headers["User-Agent"].startswith("DiscordBot (")
            self.reply(200, {"id": str(person[0]), "username": person[1], "global_name": None})
        else:
            self.reply(204 if url.path == "/favicon.ico" else 401, "")

    def do_POST(self):
        assert self.headers["Content-Type"].startswith("application/x-www-form-urlencoded")
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        grant, person = self.server.grants.pop(form["code"], (None, None))
        is_known = SECRETS.get(form["client_id"]) == form["client_secret"]
        fits = grant is not None and all(grant[key] == form[key] for key in ("client_id", "redirect_uri"))
        if self.path in self.server.faults:
            self.reply(*self.server.faults[self.path])
        elif self.path == "/login/oauth/access_token":  # GitHub's refusals come with a 200
            assert self.headers["Accept"] == "application/json"
            challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
            if is_known and fits and challenge.decode().rstrip("=") == grant["code_challenge"]:
                self.issue(person, token_type="bearer", scope="")
            else:
                self.reply(
                    200, {"error": "bad_verification_code" if is_known else "incorrect_client_credentials"}
                )
        else:
            assert (self.path, form["grant_type"]) == ("/api/oauth2/token", "authorization_code")
            if is_known and fits:
                self.issue(
                    person, token_type="Bearer", expires_in=604800, refresh_token="r", scope="identify"
                )
            else:
                self.reply(
                    *((400, {"error": "invalid_grant"}) if is_known else (401, {"error": "invalid_client"}))
                )

    def ask_for_consent(self, query):
        code = secrets.token_hex(10)
        self.server.grants[code] = query, self.server.person
        links = ""
        for text, answer in {"Authorize": {"code": code}, "Cancel": {"error": "access_denied"}}.items():
            target = f"{query['redirect_uri']}?{urlencode(answer | {'state': query['state']})}"
            links += f'<a href="{html.escape(target)}">{text}</a>'
        self.reply(200, links)

    def issue(self, person, **fields):
        token = f"provider_token_{secrets.token_hex(10)}"
        self.server.tokens[token] = person
        self.reply(200, {"access_token": token} | fields)

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if isinstance(body, str) else "application/json")
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def serve_providers():
    with Providers() as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
