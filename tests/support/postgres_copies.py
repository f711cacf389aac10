"""Real copies of a database: dumps, snapshots and promoted standbys."""

import shutil
import subprocess
from contextlib import contextmanager

import psycopg

from pagemill_cli.stack.directory import DataDirectory
from pagemill_cli.stack.postgres import Postgres
from tests.support.deployment import create_database
from tests.support.servers import program, programs


def restored_dump(url, servers):
    """Returns the URL of the copy, in the cluster of `servers`."""
    target = create_database(servers)
    dump = subprocess.run([program("pg_dump"), "-Fc", url], capture_output=True, check=True).stdout
    subprocess.run([program("pg_restore"), "--dbname", target], input=dump, check=True)
    return target


@contextmanager
def postgres_in(path, password="secret"):
    """A server that is not started yet. `path / "postgres"` may be given data first."""
    with DataDirectory.claim(path) as directory:
        directory.set_secret("postgres", password)
        postgres = Postgres(directory, programs())
        try:
            yield postgres
        finally:
            postgres.kill()


def base_backup(postgres, path):
    """Of a running server."""
    with (postgres.directory.path / "postgres/pg_hba.conf").open("a") as rules:
        rules.write("host replication all 127.0.0.1/32 scram-sha-256\n")
    with psycopg.connect(postgres.url, autocommit=True) as connection:
        connection.execute("SELECT pg_reload_conf()")
    command = [program("pg_basebackup"), "--no-sync", "--checkpoint=fast", "-d", postgres.url]
    subprocess.run([*command, "-D", path], check=True)
    return path


def start_from(backup, postgres, *, promoted=False):
    """Promoted, it is a standby that has missed everything since the backup."""
    data = postgres.directory.path / "postgres"
    shutil.rmtree(data, ignore_errors=True)
    shutil.copytree(backup, data)
    if promoted:
        (data / "standby.signal").touch()
    postgres.start()
    if promoted:
        with psycopg.connect(postgres.url, autocommit=True) as connection:
            connection.execute("SELECT pg_promote()")
