from tests.app.competing import Cup, hours
from tests.app.support import refusal


def seen(viewer, name="ada", **query):
    profile = viewer.get(f"/api/v1/users/{name}", params=query).raise_for_status().json()
    return (
        [(row["board"], row["entrant"], row["rank"], row["score"]) for row in profile["ranks"]],
        [team["name"] for team in profile["teams"]],
        [upload["id"] for upload in profile["history"]],
    )


def test_a_profile_tells_only_what_the_viewer_may_know(site):
    site.publish(slug="solo")
    cup = Cup(site, freeze=hours(1), team_size=2)
    page = site.browser("ada")
    ada, bob, eve = (site.competitor(name) for name in ("ada", "bob", "eve"))
    cup.team("<Pair>", ada, bob)
    cup.enter(eve, 2)
    early, alone = cup.enter(ada, 3), cup.enter(ada, 5, slug="solo")
    cup.travel(1.5)
    late = cup.enter(ada, 1, "faster")

    public = [("frozen", "<Pair>", 2, 3), ("open", "ada", 1, 5)]
    assert seen(cup.stranger) == seen(eve) == (public, [], [])
    assert seen(bob) == (public, ["<Pair>"], [late, early])
    assert seen(ada, "ADA") == (public, ["<Pair>"], [late, alone, early])
    assert seen(ada, offset=1, before=late, limit=1) == (public[1:], ["<Pair>"], [alone])
    assert seen(eve, "bob")[0] == public[:1]
    assert seen(cup.organizer)[0][0] == ("live", "<Pair>", 1, 1)
    for browser, has_history in ((page, True), (site.browser(), False)):
        text = browser.get("/users/ada").text
        assert ("&lt;Pair&gt;" in text, f'"/submissions/{late}"' in text) == (True, has_history)

    cup.change(access="invitation").raise_for_status()
    assert seen(cup.stranger) == (public[1:], [], [])
    cup.decide("users/ada/ban")
    for name in ("ada", "nobody", "%00"):
        assert refusal(eve.get(f"/api/v1/users/{name}"))[:2] == (404, "not_found")
    assert seen(cup.organizer) == ([], ["<Pair>"], [late, alone, early])
