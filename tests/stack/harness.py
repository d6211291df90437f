"""Runs the real `hotlap` commands as child processes, and talks to them as a user would."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx
import psutil
import psycopg

from hotlap_app import admin
from hotlap_cli.services.data_folder import DataFolder
from hotlap_cli.services.postgres import running_url
from hotlap_cli.system.processes import die_with_parent
from hotlap_evaluator.problems import load_problem
from hotlap_protocol.problem import Sampling
from tests.evaluator.support import with_manifest

CHECKOUT = Path(__file__).resolve().parents[2]
VECTORADD = CHECKOUT / "reference_problems" / "vectoradd"
RIGHT = VECTORADD / "starters" / "pytorch.py"
WRONG = VECTORADD / "solutions" / "wrong" / "misses_the_tail.py"
CPP = """#include <cstdint>
extern "C" void solve(const float* a, const float* b, float* out, int64_t n, void*) {
  for (int64_t i = 0; i < n; ++i) out[i] = a[i] + b[i];
}
"""
BRIEF_SECONDS = 0.005
HOTLAP = (sys.executable, "-m", "hotlap_cli")

_PROGRAM_SETTINGS = ("PROGRAMS_DIR", "CONDA_CHANNEL", "BWRAP", "POSTGRES", "VALKEY_SERVER")


def environment(**settings):
    """Ours, less any setting that could point a test at a developer's own site."""
    kept = {f"HOTLAP_{name}" for name in _PROGRAM_SETTINGS}
    inherited = {k: v for k, v in os.environ.items() if k in kept or not k.startswith("HOTLAP_")}
    return inherited | {name: str(value) for name, value in settings.items()}


def hotlap(*arguments, program=HOTLAP, **settings):
    command = [*program, *map(str, arguments)]
    return subprocess.run(command, env=environment(**settings), capture_output=True, text=True, timeout=120)


def eventually(check, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.05)
    return value


def slow_solution(seconds):
    return f"import time\ntime.sleep({seconds})\n{RIGHT.read_text()}"


def brief_vectoradd(slug="vectoradd"):
    """Beside the other tests the host is busy, and a full series would wait seconds for it."""
    problem = load_problem("vectoradd")
    return with_manifest(problem, slug=slug, sampling=Sampling(budget_seconds=BRIEF_SECONDS))


def assert_all_end(processes):
    def is_alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    eventually(lambda: not any(map(is_alive, processes)), f"the end of {processes}", seconds=15)


class Running:
    """A command in the background, in a process group of its own as in a terminal."""

    def __init__(self, command, log, cwd=None, **settings):
        self._log = log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                command,
                cwd=cwd or log.parent,
                env=environment(**settings),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                preexec_fn=die_with_parent(),
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.press_ctrl_c()
        print(self.output)  # pytest shows it if the test failed

    @property
    def output(self):
        return self._log.read_text()

    def wait_for(self, pattern, seconds=180):
        def search():
            ended = self.process.poll() is not None
            match = re.search(pattern, self.output)
            assert match or not ended, f"it ended without saying {pattern!r}:\n{self.output}"
            return match

        return eventually(search, repr(pattern), seconds)

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def press_ctrl_c(self):
        os.killpg(self.process.pid, signal.SIGINT)
        return self.process.wait(60)


class Operated:
    """A site at `url`, as seen by someone who has its `database_url`."""

    def user(self, name):
        return Competitor(self.url, admin.create_api_token(self.database_url, name))

    def query(self, sql, *parameters):
        with psycopg.connect(self.database_url.replace("+psycopg", "")) as connection:
            return [row[0] for row in connection.execute(sql, parameters)]

    def attempts(self, submission):
        """The outcome of each claim, with None for one that has not ended."""
        return self.query(
            "SELECT outcome FROM job_attempts JOIN jobs ON jobs.id = job_id "
            "WHERE submission_id = %s ORDER BY number",
            submission,
        )


class Up(Running, Operated):
    def __init__(self, folder, *arguments, program=HOTLAP, **settings):
        self.data_dir = folder / "data"
        self.settings = settings
        self.program = program
        command = [*program, "up", "--data-dir", self.data_dir, "--port", "0", *map(str, arguments)]
        idle = {"HOTLAP_REST_SECONDS": 3600}  # or its workers would time every reference problem
        super().__init__(command, folder / "up.log", **idle | settings)

    @property
    def url(self):
        return self.wait_for(r"Hotlap is running at (\S+)\n")[1]

    @property
    def database_url(self):
        return self.settings.get("HOTLAP_DATABASE_URL") or running_url(DataFolder(self.data_dir))

    def admin(self, *arguments):
        command = ("admin", *arguments, "--data-dir", self.data_dir)
        result = hotlap(*command, program=self.program, **self.settings)
        assert result.returncode == 0, result.stderr
        return result.stdout.removesuffix("\n")

    def child(self, word):
        """The child process that has `word` in its command line."""
        children = psutil.Process(self.process.pid).children()
        (found,) = [c for c in children if word in (c.name(), *(Path(part).name for part in c.cmdline()))]
        return found


class Competitor:
    def __init__(self, url, token):
        self.url = url
        self.token = token

    def request(self, method, path, **options):
        headers = {"Authorization": f"Bearer {self.token}"}
        url = f"{self.url}/api/v1{path}"
        response = httpx.request(method, url, headers=headers, timeout=60, trust_env=False, **options)
        assert response.is_success, response.text
        return response.json()

    def submit(self, source, mode="ranked", problem="vectoradd", hardware="cpu"):
        """`source` is the text of submission.py, or a dict of files."""
        files = source if isinstance(source, dict) else {"submission.py": source}
        upload = {
            "files": [("files", file) for file in files.items()],
            "data": {"hardware": hardware, "mode": mode},
        }
        return self.request("POST", f"/problems/{problem}/submissions", **upload)["id"]

    def state(self, submission):
        return self.request("GET", f"/submissions/{submission}")

    def wait_until_in_sandbox(self, submission):
        return eventually(lambda: (self.state(submission)["progress"] or {}).get("phase"), "the first phase")

    def report(self, submission):
        return eventually(lambda: self.state(submission)["report"], f"the report of submission {submission}")

    def board(self, problem="vectoradd"):
        return self.request("GET", f"/problems/{problem}/leaderboard?hardware=cpu")["entries"]
