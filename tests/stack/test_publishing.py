"""An organizer's commands against `hotlap up`, with a real worker."""

import json

import pytest
from click.testing import CliRunner

from hotlap_cli.main import main
from hotlap_evaluator.devices import find_devices
from tests.stack.harness import Up, eventually, hotlap

MANIFEST = """\
title: Doubling
tolerance: {atol: 100}
sampling: {budget_seconds: 0.01}
benchmarks:
  - {params: {n: 4096}, operations: 4096, bytes: 32768}
"""
REFERENCE = """\
import torch

def generate_input(n, seed, device):
    return (torch.randn(n, generator=torch.Generator(device).manual_seed(seed), device=device),)

def reference(data):
    return data[0] * 2
"""


@pytest.mark.extras
def test_a_problem_is_checked_published_corrected_and_rejudged(tmp_path, database_url, broker_url):
    (folder := tmp_path / "double").mkdir()
    (folder / "problem.yaml").write_text(MANIFEST)
    (folder / "reference.py").write_text(REFERENCE)
    named = {"HOTLAP_DATABASE_URL": database_url, "HOTLAP_BROKER_URL": broker_url}
    with Up(tmp_path, "--device", "cpu", **named) as site:
        url = site.url
        ada = site.user("organizer")

        def problem(*arguments, status=0):
            result = CliRunner().invoke(
                main, ["problem", *map(str, arguments), "--site", url, "--token", ada.token]
            )
            assert result.exit_code == status, result.output
            return result.stdout

        refused = json.loads(problem("publish", folder, "--json", status=1))
        keys = [finding["key"] for finding in refused["findings"]]
        assert ("zeros_pass" in keys, refused["checks"][0]["reference_score"] > 0) == (True, True)
        assert "double" not in problem("list")
        overrides = [f"--override={key}=Only a trial" for key in keys]
        assert "Version 1 of double is published" in problem("publish", folder, *overrides)

        cheat = ada.submit("def custom_kernel(data):\n    return data[0] * 0", problem="double")
        assert ada.report(cheat)["verdict"] == "passed"
        problem("download", "double", copy := tmp_path / "copy")
        (copy / "problem.yaml").write_text(
            (copy / "problem.yaml").read_text().replace("atol: 100}", "atol: 1e-5}")
        )
        assert "hotlap problem rejudge show 1" in problem("publish", copy)
        assert "passed -> wrong_answer" in problem("rejudge", "show", 1, "--wait")
        assert len(ada.board("double")) == 1
        assert ": applied" in problem("rejudge", "apply", 1)
        assert (ada.board("double"), ada.state(cheat)["version"]) == ([], 2)
        assert "Version 2, by organizer, current" in problem("list", "double")


@pytest.mark.parametrize("kind", [pytest.param("cpu", marks=pytest.mark.extras), "cuda"])
def test_boards_get_their_figures_from_a_check_and_from_an_idle_worker(tmp_path, kind):
    device = next((device for device in find_devices() if device.kind == kind), None)
    if device is None:
        pytest.skip("needs a GPU")
    folder = tmp_path / "rows"
    assert hotlap("problem", "new", folder).returncode == 0
    with Up(tmp_path, "--device", device.name, HOTLAP_REST_SECONDS=0) as site:
        url = site.url
        ada = site.user("organizer")
        published = hotlap("problem", "publish", folder, HOTLAP_SITE_URL=url, HOTLAP_TOKEN=ada.token)
        assert published.returncode == 0, published.stdout + published.stderr
        source = (folder / "starters" / "pytorch.py").read_text()
        assert ada.report(ada.submit(source, problem="rows", hardware=device.hardware))["verdict"] == "passed"
        (entry,) = ada.request("GET", f"/problems/rows/leaderboard?hardware={device.hardware}")["entries"]
        print(published.stdout, entry)
        assert all(entry[figure] for figure in ("speedup", "throughput", "share"))
        eventually(
            lambda: ada.request("GET", "/problems/vectoradd")["reference_scores"][device.hardware],
            "the reference's time",
            seconds=200,
        )
