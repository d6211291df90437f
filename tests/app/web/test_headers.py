from tests.app.support import CODE, refusal

BOTH = b"#!POPCORN leaderboard Add\n#!POPCORN gpu h100\n"


def send(competitor, files, **fields):
    files = {"submission.py": files + CODE} if isinstance(files, bytes) else files
    return competitor.post(
        "/api/v1/submissions",
        data={"mode": "test"} | fields,
        files=[("files", file) for file in files.items()],
    )


def test_header_lines_supply_what_the_request_leaves_out_and_never_overrule_it(site):
    ada = site.competitor()
    site.worker("gpu-0", "H100")
    site.publish(slug="small", hardware=("cpu",))
    helper = b"//!POPCORN leaderboard small\n//!POPCORN gpu cpu\nint x;\n"
    for files, fields, expected in [
        (BOTH, {}, ("add", "H100")),
        (BOTH, {"hardware": "cpu"}, ("add", "cpu")),
        (BOTH, {"problem": "small", "hardware": "cpu"}, ("small", "cpu")),
        (b"#!POPCORN what\n#!POPCORN gpu\n" + BOTH * 2, {}, ("add", "H100")),
        (b"#!POPCORN leaderboard a\n#!POPCORN leaderboard b\n", {"problem": "small"}, ("small", "cpu")),
        (b"\n#!POPCORN  LEADERBOARD\tadd # mine\n#!POPCORN gpus TPU, H100\n", {}, ("add", "H100")),
        ({"a.py": (BOTH + CODE).decode().replace("\n", "\r\n").encode("utf-16")}, {}, ("add", "H100")),
        ({"submission.py": BOTH + CODE, "a.h": helper}, {}, ("add", "H100")),
        ({"submission.py": CODE, "a.h": helper}, {}, ("small", "cpu")),
    ]:
        state = ada.state(send(ada, files, **fields).raise_for_status().json()["id"])
        assert (state["problem"], state["hardware"]) == expected, files

    stale = {"submission.py": b"#!POPCORN leaderboard gone\n#!POPCORN gpu H100\n" + CODE}
    assert ada.state(ada.submit(stale))["hardware"] == "cpu"
    assert ada.state(ada.submit(stale, hardware=""))["hardware"] == "H100"


def test_header_lines_that_do_not_settle_it_are_refused_with_the_cause(site):
    ada = site.competitor()
    site.worker("gpu-0", "H100")
    for header, fields, status, cause in [
        (b"", {}, 422, "#!POPCORN leaderboard NAME"),
        (b"", {"problem": "add"}, 422, "H100, cpu"),
        (b"#!POPCORN leaderboard nope\n", {}, 404, "'nope'"),
        (BOTH + b"#!POPCORN leaderboard other\n", {}, 422, "'add' and 'other'"),
        (b"#!POPCORN gpus H100 cpu\n", {"problem": "add"}, 422, "H100 and cpu"),
        (b"#!POPCORN gpu TPU\n", {"problem": "add"}, 422, "Unknown hardware 'TPU'"),
    ]:
        got = refusal(send(ada, header, **fields))
        assert got[0] == status, got
        assert cause in got[2]
    assert site.sql("SELECT count(*) FROM submissions") == [(0,)]


def test_the_upload_form_can_leave_the_hardware_to_the_file(site):
    site.worker("gpu-0", "H100")
    ada, page = site.browser("ada"), "/problems/add/submit"
    assert '<option value="">From #!POPCORN line' in ada.get(page).text
    files = {"files": ("a.py", b"#!POPCORN gpu CPU\n" + CODE)}
    assert ada.form(page, files=files, hardware="", mode="test").status_code == 303
    assert site.sql("SELECT hardware FROM submissions") == [("cpu",)]
