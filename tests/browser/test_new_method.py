"""A board's page while its submissions are measured again by a new timing method."""

import pytest
from playwright.sync_api import expect

from tests.app.upgraded import NEW, OLD, result
from tests.app.workflows.test_retiming import up  # noqa: F401
from tests.browser.test_every_page import faults


@pytest.fixture
def site(up):  # noqa: F811
    return up.site


def test_the_page_follows_the_progress_and_switches_by_itself(up, visit):  # noqa: F811
    worker, path = up.worker(), "/problems/add/board?hardware=cpu"
    up.sweep()
    page = visit(path)
    assert list(faults(page, path)) == []
    notice, names = page.locator("#method"), page.locator("table.board tbody tr")
    expect(notice).to_contain_text(f"measured again by {NEW}: 0 of 4.")

    (last,) = up.judge(worker, {4: 1}, hold=[2])[1]
    up.sweep()
    expect(notice.get_by_role("progressbar")).to_have_attribute("value", "3")
    expect(names).to_contain_text(["ada", "cyd", "bob"])

    assert worker.tell("report", last, report=result(9)) == 204
    up.sweep()
    expect(notice).to_have_count(0)
    expect(names).to_contain_text(["cyd", "ada", "bob", "eve"])
    page.get_by_role("link", name=f"Board for {OLD}").click()
    expect(notice).to_contain_text(f"The ranks that count are by {NEW}.")
    expect(names).to_contain_text(["ada", "cyd", "bob"])
