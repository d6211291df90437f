from playwright.sync_api import expect

from tests.app.competing import Cup


def test_an_open_page_follows_the_standings(site, visit):
    site.publish(slug="sub")
    cup, ada = Cup(site, problems=["add", "sub"]), site.competitor("ada")
    cup.enter(ada, 2e-3), cup.enter(ada, 1e-3, slug="sub")
    page = visit("/competitions/cup")
    expect(page.locator("#standings .entrant")).to_have_text(["ada"])
    cup.enter(site.competitor("bob"), 1e-3)
    expect(page.locator("#standings tbody strong")).to_have_text(["150.00", "100.00"], timeout=20_000)
    expect(page.locator("#figures dd").last).to_have_text("2")
