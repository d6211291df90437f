import os
import stat

import psutil
import psycopg
import pytest
import redis
import sqlalchemy

from hotlap_cli.services import service
from hotlap_cli.services.data_folder import DataFolder
from hotlap_cli.services.postgres import Postgres, PostgresBusyError, running_url
from hotlap_cli.services.service import ServiceError


def test_database_is_empty_and_speaks_unicode(database_url):
    engine = sqlalchemy.create_engine(database_url, poolclass=sqlalchemy.NullPool)
    assert sqlalchemy.inspect(engine).get_table_names() == []
    with engine.connect() as connection:
        assert connection.scalar(sqlalchemy.text("SELECT lower('ÄΩ')")) == "äω"


def test_both_servers_want_a_password(database_url, broker_url):
    database = sqlalchemy.make_url(database_url)
    with pytest.raises(psycopg.OperationalError, match="password"):
        psycopg.connect(host=database.host, port=database.port, user=database.username, password="guess")
    broker = sqlalchemy.make_url(broker_url)
    with pytest.raises(redis.AuthenticationError):
        redis.Redis(broker.host, broker.port, retry=None).ping()


def test_both_servers_listen_on_loopback_only(database_url, broker_url):
    running = (child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE)
    listening = {
        tuple(connection.laddr)
        for own in running
        for child in (own, *own.children(recursive=True))
        if child.name() in ("postgres", "valkey-server")
        for connection in child.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
    assert listening == {("127.0.0.1", sqlalchemy.make_url(url).port) for url in (database_url, broker_url)}


def test_data_survives_in_a_deep_private_folder_with_an_odd_name(tmp_path):
    tmp_path.chmod(0o700)
    folder = DataFolder(tmp_path / ("long" * 30) / "it's my dätä")
    (folder.path / ".postgres.partial" / "base").mkdir(parents=True)  # an interrupted first start
    with Postgres(folder) as server, server.connect() as connection:
        connection.execute("CREATE TABLE kept AS SELECT 42 AS answer")
        assert running_url(folder) is None
        with pytest.raises(PostgresBusyError), Postgres(folder, lock_wait=0):
            pass
    assert "database system is shut down" in (folder.logs / "postgres.log").read_text()

    (folder.cluster / "postmaster.pid").write_text(f"{os.getpid()}\n")  # a crash, and the id is in use again
    with Postgres(folder, shared=True) as server, server.connect() as connection:
        assert connection.execute("SELECT answer FROM kept").fetchone() == (42,)
        assert running_url(folder) == server.url()
    assert running_url(folder) is None
    for path in (folder.path, *folder.path.iterdir()):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path

    folder.postgres_password.write_text("another")
    with pytest.raises(ServiceError, match="refuses the password"), Postgres(folder):
        pass


def test_data_of_another_major_version_is_left_alone(tmp_path):
    folder = DataFolder(tmp_path)
    folder.cluster.mkdir()
    (folder.cluster / "PG_VERSION").write_text("12\n")
    folder.postgres_password.write_text("secret")
    with pytest.raises(ServiceError, match=r"made by PostgreSQL 12.*HOTLAP_POSTGRES"), Postgres(folder):
        pass
    assert [path.name for path in folder.cluster.iterdir()] == ["PG_VERSION"]


def test_a_folder_with_other_files_keeps_its_permissions(tmp_path):
    tmp_path.chmod(0o755)
    (tmp_path / "notes.txt").touch()
    folder = DataFolder(tmp_path)
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o755
    assert stat.S_IMODE(folder.run.stat().st_mode) == 0o700


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ServiceError, match="file/data as the data folder: Not a directory"):
        DataFolder(tmp_path / "file" / "data")


def test_a_full_log_is_moved_aside_while_its_server_goes_on(postgres_server, services_folder, monkeypatch):
    monkeypatch.setattr(service, "MAX_LOG_BYTES", 1000)
    log, older = (services_folder.logs / name for name in ("postgres.log", "postgres.log.1"))
    with postgres_server.connect() as connection:
        for digit in "123":
            connection.execute(f"DO $$ BEGIN RAISE LOG '{digit * 3000}'; END $$")
            postgres_server.trim_log()
        connection.execute("DO $$ BEGIN RAISE LOG 'later'; END $$")
    postgres_server.trim_log()
    assert "3333" in older.read_text()
    assert "later" in log.read_text()
    assert log.stat().st_size < older.stat().st_size == 1000
    assert stat.S_IMODE(older.stat().st_mode) == 0o600


def test_the_broker_drops_keys_when_it_is_full(broker_url):
    with redis.Redis.from_url(broker_url) as client:
        for key in range(80):
            client.setrange(str(key), 1 << 20, "x")
        assert 0 < client.dbsize() < 64
