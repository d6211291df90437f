"""Hotlap installed as its users install it, and run outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv

import httpx
import pytest

from tests.stack.browser_flow import compete
from tests.stack.harness import CHECKOUT, RIGHT, Competitor, Running, Up, assert_all_end, hotlap


def run(*command):
    subprocess.run(command, check=True)


def build_wheel(source, folder):
    """By way of the source archive, so that a file missing from either is noticed."""
    run(sys.executable, "-m", "build", "--outdir", folder / "dist", source)
    (wheel,) = (folder / "dist").glob("*.whl")
    return wheel


@pytest.fixture
def clone(tmp_path):
    run("git", "clone", "--quiet", CHECKOUT, tmp_path / "clone")
    return tmp_path / "clone"


def test_the_wheel_holds_all_that_a_site_needs(tmp_path):
    """The cheap form: the dependencies are borrowed from this environment, but Hotlap is not."""
    prefix = tmp_path / "venv"
    venv.create(prefix, symlinks=True)
    pip = (sys.executable, "-m", "pip", "--python", prefix / "bin" / "python")
    run(*pip, "install", "--no-deps", build_wheel(CHECKOUT, tmp_path))
    (packages,) = prefix.glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    installed = {path.name for path in packages.iterdir() if path.is_dir() and path.suffix != ".dist-info"}
    parts = ("app", "cli", "client", "evaluator", "protocol", "worker")
    assert installed == {"hotlap", *(f"hotlap_{part}" for part in parts)}

    with Up(tmp_path, "--device", "cpu", program=[prefix / "bin" / "hotlap"]) as up:
        ada = Competitor(up.url, up.admin("token", "ada"))
        assert ada.report(ada.submit(RIGHT.read_text(), mode="test"))["verdict"] == "passed"
        assert "Vector addition" in httpx.get(f"{up.url}/problems/vectoradd", trust_env=False).text
        for asset in (CHECKOUT / "app" / "hotlap_app" / "static").iterdir():
            assert httpx.get(f"{up.url}/static/{asset.name}", trust_env=False).content == asset.read_bytes()


@pytest.mark.install
@pytest.mark.timeout(3600)
def test_make_up_in_a_fresh_clone(clone, tmp_path, browser):
    new_home = {"XDG_DATA_HOME": tmp_path / "share", "XDG_CACHE_HOME": tmp_path / "cache", "MAKEFLAGS": ""}
    command = ["make", "up", "ARGS=--port 0", f"PYTHON={os.path.realpath(sys.executable)}"]
    with Running(command, tmp_path / "make.log", cwd=clone, **new_home) as make:
        compete(browser, make.wait_for(r"Hotlap is running at (\S+)\n", seconds=3000)[1])
        processes = make.descendants()
        make.press_ctrl_c()
        assert_all_end(processes)
    assert (tmp_path / "share" / "hotlap" / "postgres").is_dir()
    assert subprocess.check_output(["git", "-C", clone, "status", "--porcelain"]) == b""


@pytest.mark.install
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip_install(source, clone, tmp_path, browser):
    # An older pip takes a git URL only if it has a host.
    url = build_wheel(clone, tmp_path).as_uri() if source == "wheel" else f"git+file://localhost{clone}"
    prefix = tmp_path / "venv"
    venv.create(prefix, symlinks=True, with_pip=True)
    install = (prefix / "bin" / "pip", "install", "--constraint", CHECKOUT / "constraints.txt")
    program = [prefix / "bin" / "hotlap"]

    run(*install, f"hotlap @ {url}")
    assert hotlap("--version", program=program).stdout.startswith("hotlap ")
    assert "needs the extra 'all'" in hotlap("up", program=program).stderr

    run(*install, f"hotlap[all] @ {url}")
    shutil.rmtree(clone)
    with Up(tmp_path, program=program) as up:
        compete(browser, up.url)
