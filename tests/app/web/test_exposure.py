"""A site on loopback with no public address, which others reach all the same."""

import pytest

from tests.app.support import refusal

PROXIED = {"X-Forwarded-For": "192.0.2.1"}
OVER_HTTPS = PROXIED | {"X-Forwarded-Proto": "https"}


def test_plain_http_from_elsewhere_is_refused(site, caplog):
    api = site.api()
    for headers in (PROXIED, {"Host": "hotlap.invalid"}, {"Host": "[::1"}, {"Forwarded": "for=192.0.2.1"}):
        assert refusal(api.get("/api/v1/problems", headers=headers))[:2] == (403, "unsafe_settings")
    assert caplog.text.count("HOTLAP_PUBLIC_URL is not an https://") == 1
    for headers in ({}, {"Host": "localhost:8000"}, OVER_HTTPS):
        assert api.get("/api/v1/problems", headers=headers).status_code == 200


@pytest.mark.parametrize(("token", "status"), [("change-me-to-a-long-token", 403), ("", 200)])
def test_a_private_network_lifts_only_what_it_lifts_at_the_start(start_site, token, status):
    reply = (
        start_site(private_network=True, metrics_token=token)
        .api()
        .get("/api/v1/problems", headers=OVER_HTTPS)
    )
    assert (reply.status_code, "METRICS" in reply.text) == (status, False)
