"""What changes while one looks: a run, a board, the theme."""

from playwright.sync_api import expect

from hotlap_app.web.boards import display
from hotlap_protocol.report import Progress, Verdict
from tests.app.support import failed
from tests.browser.busy import BROKEN, BROKEN_LOG, CASES, PHASES, scaled, source, timed


def test_a_run_is_followed_from_the_queue_to_the_line_at_fault(site, visit):
    browser, ada, worker = site.browser("ada"), site.competitor(), site.worker()
    for name in ("bob", "cy"):
        site.competitor(name).submit()
    page = visit(f"/submissions/{ada.submit({'add.cpp': BROKEN, **source(1)})}", browser)
    expect(page.locator("#queue dd")).to_have_text(["#3", "No estimate", "1"])
    page.get_by_role("button", name="Cancel").focus()
    worker.judge(scaled(1))
    expect(page.locator("#queue")).to_contain_text("#2")
    expect(page.locator("#queue")).not_to_contain_text("No estimate")
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()

    worker.judge(scaled(1))
    job = worker.claim()
    worker.tell("heartbeat", job, progress=Progress(phase="prepare", phases=PHASES[:2]))
    expect(page.get_by_label("Phases").locator(".busy")).to_contain_text("Prepare: now 400.0 ms")
    worker.tell("report", job, report=failed(Verdict.COMPILE_ERROR, log=BROKEN_LOG))
    expect(page.locator("#standing")).to_have_text("Not ranked: it did not compile or load.")
    page.get_by_role("link", name="add.cpp:4:3").click()
    expect(page.locator(":target")).to_have_text("c[0] = 1.5f;")
    expect(page.locator(":target + .note")).to_have_text("error: 'c' was not declared in this scope")

    page.goto(f"/submissions/{ada.submit()}")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#verdict")).to_have_text("Cancelled")
    assert worker.claim() is None


def test_a_board_is_live_filtered_and_paged_and_a_result_is_compared(site, visit, monkeypatch):
    monkeypatch.setattr(display, "PAGE_SIZE", 2)
    site.publish(benchmarks=CASES)
    browser, worker = site.browser("ada"), site.worker()

    def enter(name, report, files=None):
        submission = site.competitor(name).submit(files)
        worker.judge(report)
        return submission

    page = visit("/problems/add/board", browser)
    names = page.get_by_role("table", name="Leaderboard").locator("td.name")
    enter("ada", timed(1e-3, 2e-3, 4e-3), source(64))
    expect(names).to_have_text(["ada"], timeout=15_000)
    page.get_by_text("All records").click()
    for name, factor, language in (("bob", 3, "cuda"), ("cy", 2, "triton"), ("dee", 1, "cuda")):
        enter(name, scaled(factor, language=language))
    expect(names).to_have_text(["dee", "cy", "ada"], timeout=15_000)
    expect(page.get_by_role("table", name="Records")).to_be_visible()
    expect(page.locator(".spacious .dot")).to_have_count(4)

    page.get_by_role("link", name="Find my row").click()
    expect(names).to_have_text(["bob", "ada"])
    expect(page.locator(":target")).to_contain_text("ada")
    page.get_by_role("link", name="Each case").click()
    expect(page.locator("#own data")).to_have_text(["1.000 ms", "2.000 ms", "4.000 ms"])
    page.get_by_role("link", name="CUDA").click()
    expect(page.locator("td.rank")).to_have_text(["1", "3"])

    page.goto(f"/submissions/{enter('ada', timed(5e-4, 2e-3, 5e-3), source(128))}")
    expect(page.locator("#samples figure").first.locator(".dot")).to_have_count(30)
    page.get_by_role("link", name="Compare").click()
    expect(page.locator("#change")).to_contain_text("\N{MINUS SIGN}14.5%")
    marks = page.get_by_role("table", name="Cases").locator(".badge")
    expect(marks).to_have_text(["Faster", "Within noise", "Slower"])
    expect(page.locator(".diff .line:is(.good, .bad)")).to_have_text(["- BLOCK = 64", "+ BLOCK = 128"])


def test_the_theme_follows_the_system_until_it_is_switched(visit):
    page = visit("/", color_scheme="dark")
    body = page.locator("body")
    expect(body).to_have_css("background-color", "rgb(12, 14, 18)")
    page.get_by_role("button", name="Switch between light and dark").press("Enter")
    page.reload()
    expect(body).to_have_css("background-color", "rgb(244, 245, 247)")
