import re

from tests.app.support import PASSWORD, refusal


def test_sign_up_out_and_in(site):
    browser = site.browser("Ada")
    cookie = browser.cookies["hotlap_session"]
    assert "Ada" in browser.get("/account").text

    browser.form("/", "/signout")
    replay = site.browser().get("/account", headers={"Cookie": f"hotlap_session={cookie}"})
    assert replay.headers["Location"] == "/signin?next=%2Faccount"

    assert browser.form("/signin", name="ada", password="wrong").status_code == 401
    anonymous = browser.cookies["hotlap_session"]
    reply = browser.form("/signin?next=/account", name=" ada ", password=PASSWORD)
    assert reply.headers["Location"] == "/account"
    assert "HttpOnly" in reply.headers["Set-Cookie"]
    assert browser.cookies["hotlap_session"] != anonymous

    site.sql("UPDATE browser_sessions SET expires_at = now()")
    assert browser.get("/account").status_code == 303


def test_refused_sign_ups_say_why(site):
    site.competitor("ada")
    browser = site.browser()
    for name, password, status, cause in [
        ("ADA", PASSWORD, 409, "is taken"),
        ("<b>\0", PASSWORD, 422, "cannot be a name"),
        ("", PASSWORD, 422, "cannot be a name"),
        ("bob", "short", 422, "8 to 256 characters"),
    ]:
        reply = browser.form("/signup", name=name, password=password)
        assert (reply.status_code, cause in reply.text, "<b>" in reply.text) == (status, True, False)
    assert site.sql("SELECT name FROM users") == [("ada",)]
    for name in ("ada", "a\0"):
        assert browser.form("/signin", name=name, password="").status_code == 401


def test_sign_in_leads_only_to_this_site(site):
    browser = site.browser("ada")
    for target in ("//elsewhere.invalid", "https://elsewhere.invalid", "/\\elsewhere.invalid", "/a\r\nX: y"):
        assert browser.get("/signin", params={"next": target}).headers["Location"] == "/"


def test_every_form_needs_its_own_csrf_token(site):
    browser = site.browser("ada")
    foreign = re.search(r'name="csrf_token" value="(\w+)"', site.browser("eve").get("/").text)[1]
    actions = ["/signup", "/signin", "/signout", "/problems/add/submit"]
    for action in [*actions, "/account/tokens", "/account/tokens/1/revoke", "/account/password"]:
        for token in ("", "é", foreign):
            assert browser.post(action, data={"csrf_token": token}).status_code == 403, action
    browser.headers["Sec-Fetch-Site"] = "same-site"
    assert browser.form("/", "/signout").status_code == 403
    assert browser.get("/api/v1/submissions/1").status_code == 401


def test_a_token_works_until_its_owner_revokes_it(site):
    browser = site.browser("ada")
    assert browser.form("/account", "/account/tokens", label="a\0").status_code == 422
    page = browser.form("/account", "/account/tokens", label="laptop").text
    token = re.search(r'id="new-token"[^>]*>([^<]+)', page)[1]
    revoke = re.search(r"/account/tokens/\d+/revoke", page)[0]
    assert token not in browser.get("/account").text
    assert site.browser("eve").form("/account", revoke).status_code == 404
    site.api(token).submit()

    browser.form("/account", revoke)
    assert refusal(site.api(token).upload())[:2] == (401, "unauthenticated")


def test_no_secret_is_stored_in_clear(site):
    cookie = site.browser("ada").cookies["hotlap_session"]
    tokens = [client.headers["Authorization"].split()[1] for client in (site.competitor(), site.worker())]
    tables = ("users", "browser_sessions", "api_tokens", "workers")
    stored = str([site.sql(f"SELECT * FROM {table}") for table in tables])
    assert "$argon2id$" in stored
    assert not [secret for secret in (PASSWORD, cookie, *tokens) if secret in stored]


def test_changing_the_password_signs_out_the_other_browsers(site):
    browser, other = site.browser("ada"), site.browser()
    other.form("/signin", name="ada", password=PASSWORD)
    assert browser.form("/account", "/account/password", current="wrong", new="a new one").status_code == 422
    assert other.get("/account").status_code == 200
    browser.form("/account", "/account/password", current=PASSWORD, new="a new one")
    assert (browser.get("/account").status_code, other.get("/account").status_code) == (200, 303)
    assert other.form("/signin", name="ada", password="a new one").status_code == 303
