"""`hotlap admin` while no site is running."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from click.testing import CliRunner

from hotlap_cli.main import main
from hotlap_cli.services.data_folder import DataFolder
from hotlap_cli.services.postgres import Postgres
from tests.stack.harness import VECTORADD, hotlap


@pytest.fixture
def admin(database_url, tmp_path):
    def run(*arguments, url=None):
        settings = {"HOTLAP_DATABASE_URL": url or database_url.replace("+psycopg", "")}
        arguments = ["admin", *map(str, arguments), "--data-dir", str(tmp_path)]
        return CliRunner().invoke(main, arguments, env=settings, catch_exceptions=False)

    return run


def test_commands_that_start_together_share_a_new_data_folder(tmp_path):
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda name: hotlap("admin", "token", name, "--data-dir", tmp_path), "ab"))
    assert [result.returncode for result in results] == [0, 0], results
    assert len({result.stdout for result in results}) == 2
    assert all(len(result.stdout.split()) == 1 for result in results)
    with (
        Postgres(DataFolder(tmp_path), lock_wait=0) as server,
        psycopg.connect(server.url().replace("+psycopg", "")) as connection,
    ):
        assert connection.execute("SELECT name FROM users ORDER BY name").fetchall() == [("a",), ("b",)]


def test_add_problem_prints_the_slug_and_adds_no_version_twice(admin, database_url):
    assert admin("add-problem", VECTORADD).stdout == "vectoradd\n"
    for _ in range(2):
        assert admin("add-problem", VECTORADD, "--slug", "add-2").stdout == "add-2\n"
    with psycopg.connect(database_url.replace("+psycopg", "")) as connection:
        assert connection.execute("SELECT count(*) FROM problem_versions").fetchone() == (2,)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["add-problem", "/no/such/folder"], "/no/such/folder"),
        (["add-problem", VECTORADD, "--slug", "Not A Slug"], "is not a slug"),
        (["token", "no spaces"], "cannot be a name"),
        (["reset-password", "nobody"], "nobody"),
        (["revoke-worker", "nobody"], "no worker named 'nobody'"),
    ],
)
def test_bad_input_is_named(admin, arguments, complaint):
    result = admin(*arguments)
    assert result.exit_code != 0
    assert result.stdout == ""
    assert complaint in result.stderr


def test_a_bad_database_is_named_without_its_password(admin, postgres_server):
    for url, complaint in [
        ("mysql://me:hunter2@127.0.0.1/db", "must look like postgresql://"),
        (postgres_server.url("absent"), '"absent" does not exist'),
    ]:
        result = admin("token", "ada", url=url)
        assert result.exit_code == 1
        assert complaint in result.stderr
        assert url.split(":")[2].split("@")[0] not in result.stderr


def test_a_worker_is_admitted_has_no_card_to_pin_and_is_revoked(admin, database_url):
    assert admin("worker-token", "rack").stdout.startswith("hlw")
    assert "has not checked a GPU" in admin("pin-card", "rack").stderr
    assert admin("revoke-worker", "rack").exit_code == 0
    with psycopg.connect(database_url.replace("+psycopg", "")) as connection:
        assert connection.execute("SELECT name, token_hash FROM workers").fetchall() == [("rack", None)]
