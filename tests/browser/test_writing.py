"""The upload form: the editor, starters, dropping, and the same without a script."""

import io
import zipfile

from playwright.sync_api import expect

from hotlap_app import admin
from hotlap_protocol.report import Verdict
from tests.app.support import CODE, PASSWORD, SOLVE, failed


def press(page, label):
    page.get_by_role("button", name=label, exact=True).click()


def tabs(page):
    return page.locator(".desk-tabs button")


def type_code(page, text):
    page.locator("#editor").click()
    page.keyboard.press("Control+End")
    page.keyboard.insert_text(text)


def sent(page, client):
    """The files of the submission whose page comes up."""
    page.wait_for_url("**/submissions/*")
    archive = zipfile.ZipFile(io.BytesIO(client.get(f"{page.url}/source.zip").content))
    return {name: archive.read(name) for name in archive.namelist()}


def drop(page, *paths):
    """As from a file manager, which no script in the page can imitate for a folder."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 200, "y": 300, "data": data})


def test_a_starter_is_edited_kept_and_submitted(site, visit):
    site.publish(solve=SOLVE)
    ada = site.browser("ada")
    page = visit("/problems/add", ada)
    expect(page.locator("#editor .ace_keyword").first).to_have_text("def")
    type_code(page, "# é mine")
    press(page, "New file")
    page.get_by_label("File name").fill("lib/more.h")
    page.keyboard.press("Enter")
    type_code(page, "int x;")

    for starter in ("solve.c", "solve.cpp"):
        page.get_by_label("Starter").select_option(starter)
    expect(page.locator("#editor")).to_contain_text('extern "C" void solve')
    press(page, "Undo")
    expect(tabs(page)).to_have_text(["départ 1.py", "lib/more.h"])
    page.reload()
    expect(page.locator("#editor")).to_contain_text("# é mine")

    page.get_by_label("Mode").select_option("test")
    page.locator("#editor").click()
    page.evaluate("new Promise((done) => setTimeout(done))")  # Ace takes the focus once more, in a timer
    page.keyboard.press("Escape")
    page.keyboard.press("Tab")
    assert page.evaluate("!document.activeElement.closest('#editor')"), "the editor holds the keyboard"
    page.locator("#editor").click()
    page.keyboard.press("Control+Enter")
    files = {"départ 1.py": CODE + "# é mine".encode(), "lib/more.h": b"int x;"}
    assert sent(page, ada) == files
    assert site.competitor().state(1)["mode"] == "test"

    press(page, "Cancel")
    page.evaluate("localStorage.clear()")
    page.get_by_role("link", name="Edit and submit again").click()
    page.get_by_role("button", name="lib/more.h").click()
    press(page, "Remove")
    expect(tabs(page)).to_have_count(1)
    page.reload()
    press(page, "Submit")
    assert sent(page, ada) == {"départ 1.py": files["départ 1.py"]}


def test_a_dropped_folder_is_sent_whole_after_a_refusal(site, visit, tmp_path):
    folder = tmp_path / "mine"
    for name in ("lib", ".git"):
        (folder / name).mkdir(parents=True)
    (folder / ".git" / "pack").write_bytes(bytes(5 << 20))
    (folder / "lib" / "wide.py").write_bytes("x = 'é'\r\n".encode("utf-16"))
    (folder / "other.py").write_bytes(CODE)
    (tmp_path / "submission.py").write_bytes(CODE)
    ada = site.browser("ada")
    page = visit("/problems/add", ada)
    expect(tabs(page)).to_have_text(["départ 1.py"])

    drop(page, folder / ".git" / "pack")
    expect(page.locator("#bench")).to_contain_text("That is too large: the limit is 4 MiB.")
    drop(page, folder)
    expect(tabs(page)).to_have_text(["other.py", "lib/wide.py"])
    press(page, "Submit")
    expect(page.locator("#bench .notice.bad")).to_contain_text("submission.py")
    drop(page, tmp_path / "submission.py")
    press(page, "Keep the earlier ones too")
    press(page, "Submit")
    assert sent(page, ada) == {"submission.py": CODE, "other.py": CODE, "lib/wide.py": "x = 'é'\n".encode()}


def test_reading_and_uploading_need_no_script(site, visit):
    ada = site.browser("ada")
    page = visit("/", ada, java_script_enabled=False)
    page.get_by_role("link", name="Addition").click()
    page.locator("#starters summary").first.click()
    expect(page.locator("#starters .listing")).to_contain_text("def custom_kernel(data):")
    page.get_by_label("Files").set_input_files({"name": "a.py", "mimeType": "text/plain", "buffer": CODE})
    press(page, "Submit")
    assert sent(page, ada) == {"a.py": CODE}

    page.goto("/problems/add/submit")
    page.get_by_text("Or paste the code").click()
    page.get_by_label("Text", exact=True).fill(f"\n{CODE.decode()}")
    page.get_by_label("Save as").fill("../b.py")
    press(page, "Submit")
    expect(page.get_by_role("alert")).to_contain_text("leads outside")
    page.get_by_label("Save as").fill("b.py")
    press(page, "Submit")
    assert sent(page, ada) == {"b.py": b"\n" + CODE}


def others(page):
    return page.locator(".drafts li")


def test_unsent_work_survives_starters_zips_undo_and_a_second_tab(site, visit):
    site.publish(solve=SOLVE)
    ada, packed = site.browser("ada"), io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("submission.py", CODE)
    page = visit("/problems/add", ada)
    editor = page.locator("#editor")
    expect(editor).to_contain_text("custom_kernel")
    type_code(page, "# first")
    page.get_by_label("Starter").select_option("solve.c")
    expect(tabs(page)).to_have_text(["solve.c"])
    page.goto("/problems/add/submit")
    expect(editor).to_contain_text("# first")

    page.get_by_label("Starter").select_option("solve.c")
    expect(tabs(page)).to_have_text(["solve.c"])
    type_code(page, "// second")
    press(page, "Undo")
    expect(editor).to_contain_text("# first")
    expect(others(page)).to_contain_text(["solve.c"])

    second = page.context.new_page()
    second.goto("/problems/add")
    expect(second.locator("#editor")).to_contain_text("# first")
    type_code(second, " there")
    expect(second.locator("#editor")).to_contain_text("# first there")
    expect(others(page)).to_have_count(2)
    page.reload()
    expect(editor).to_contain_text("# first")
    expect(editor).not_to_contain_text("there")
    type_code(page, " here")
    expect(others(page)).to_have_count(2)
    for tab, text in ((page, "# first here"), (second, "# first there")):
        tab.reload()
        expect(tab.locator("#editor")).to_contain_text(text)

    file = {"name": "mine.zip", "mimeType": "application/zip", "buffer": packed.getvalue()}
    second.locator("#files").set_input_files(file)
    expect(tabs(second)).to_have_text(["mine.zip"])
    second.get_by_label("Mode").select_option("test")
    second.get_by_role("link", name="Larger editor").click()
    second.wait_for_url("**/submit*")
    expect(tabs(second)).to_have_text(["mine.zip"])
    expect(others(second)).to_have_count(3)
    ada = site.browser()
    ada.form("/signin", name="ada", password=PASSWORD)
    page.context.add_cookies(
        [{"name": "hotlap_session", "value": ada.cookies["hotlap_session"], "url": site.url}]
    )
    press(second, "Submit")
    expect(second.locator("#bench .notice.bad")).to_contain_text("had expired")
    press(second, "Submit")
    assert sent(second, ada) == {"submission.py": CODE}
    assert site.competitor().state(1)["mode"] == "test"

    others(page).filter(has_text="solve.c").get_by_role("button", name="Open").click()
    expect(editor).to_contain_text("// second")
    others(page).first.get_by_role("button", name="Discard").click()
    expect(others(page)).to_have_count(1)


def test_editing_again_opens_at_the_error_and_warns_of_a_spent_quota(site, visit):
    ada = site.browser("ada")
    site.competitor().submit({"submission.py": CODE, "lib/k.h": b"\n" * 80 + b"  int x = y;\n"})
    log = "submission.py:1: warning: odd\nlib/k.h:81:11: error: 'y' was not declared"
    site.worker().judge(failed(Verdict.COMPILE_ERROR, "It did not compile.", log=log))
    admin.set_quotas(site.database_url, {"user_submissions": 1})
    page = visit("/submissions/1", ada)
    page.get_by_role("link", name="Edit and submit again").click()
    expect(page.locator("#bench .notice.bad")).to_contain_text(
        "lib/k.h, line 81: error: 'y' was not declared"
    )
    expect(page.locator(".desk-tabs [aria-pressed=true]")).to_have_text("lib/k.h")
    expect(page.locator(".ace-mistake")).to_be_visible()
    page.keyboard.insert_text("const ")
    expect(page.locator("#editor")).to_contain_text("const int x = y;")
    expect(page.get_by_text("This would be refused. You have used 1 today")).to_be_visible()
