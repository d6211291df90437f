"""What a person does on the site, in a real browser."""

from playwright.sync_api import expect

from tests.stack.harness import CPP, WRONG, slow_solution

JUDGING_MS = 120_000


def enter(page, action, name, password):
    page.get_by_role("link", name=action).click()
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password)
    with page.expect_navigation():
        page.get_by_role("button", name=action).click()


def _open_vectoradd(page):
    """Other tests of the same site publish copies with its title."""
    page.locator('a[href="/problems/vectoradd"]', has_text="Vector addition").click()


def upload(page, source):
    file = {"name": "submission.py", "mimeType": "text/x-python", "buffer": source.encode()}
    page.get_by_label("Files").set_input_files(file)
    page.get_by_label("Hardware").select_option("cpu")
    page.get_by_role("button", name="Submit").click()


def _upload_as_newcomer(browser, url, name, source):
    page = browser.new_page()
    page.goto(url)
    enter(page, "Sign up", name, "a long enough password")
    _open_vectoradd(page)
    upload(page, source)
    return page


def sign_in(browser, url, name, password):
    """Whether it worked."""
    with browser.new_page() as page:
        page.goto(url)
        enter(page, "Sign in", name, password)
        return page.get_by_role("button", name="Sign out").is_visible()


def compete(browser, url):
    """A right solution is followed live and ranks. A wrong one shows why and does not."""
    with _upload_as_newcomer(browser, url, "grace", slow_solution(2)) as page:
        run = page.locator("#run")
        expect(run).to_have_attribute("data-status", "running", timeout=JUDGING_MS)
        expect(run).to_have_attribute("data-status", "done", timeout=JUDGING_MS)
        expect(page.locator("#verdict")).to_have_text("Passed", ignore_case=True)
        expect(page.get_by_role("table", name="Cases")).to_contain_text("n=4099")
        score = page.locator("#score").inner_text()
        page.get_by_role("link", name="Leaderboard").click()
        expect(page.get_by_role("row").filter(has_text="grace")).to_contain_text(score)

    with _upload_as_newcomer(browser, url, "walter", WRONG.read_text()) as page:
        expect(page.locator("#run")).to_have_attribute("data-status", "done", timeout=JUDGING_MS)
        expect(page.locator("#verdict")).to_have_text("Wrong answer", ignore_case=True)
        failed = page.get_by_role("table", name="Cases").locator("tbody", has_text="First bad index").first
        for detail in ("n=127", "[64]", "Expected", "Actual", "atol 1e-06, rtol 1e-06"):
            expect(failed).to_contain_text(detail)
        page.get_by_role("link", name="Leaderboard").click()
        board = page.get_by_role("table", name="Leaderboard")
        expect(board).to_contain_text("grace")
        expect(board).not_to_contain_text("walter")


def tune_a_folder(browser, url, folder):
    (folder / "lib").mkdir()
    (folder / "lib" / "Add.H").write_text(CPP)
    (folder / "add.cpp").write_text('#include "lib/Add.H"\nstatic_assert(STEP == 2);\n')
    (folder / "hotlap.toml").write_text("[tune.space]\nSTEP = [2]\n")
    with browser.new_page() as page:
        page.goto(url)
        enter(page, "Sign up", "tess", "a long enough password")
        _open_vectoradd(page)
        page.get_by_label("Or a folder").set_input_files(folder)
        page.get_by_label("Mode").select_option("tune")
        page.get_by_role("button", name="Submit").click()
        configurations = page.get_by_role("table", name="Configurations")
        expect(configurations).to_contain_text("STEP=2", timeout=JUDGING_MS)
        page.get_by_role("button", name="Submit the best for rank").click(timeout=JUDGING_MS)
        expect(page.locator("#standing")).to_contain_text("Ranked #", timeout=JUDGING_MS)
