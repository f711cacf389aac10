"""A Pagemill of its own on the shared servers: its database, its Redis keys and real processes."""

import itertools
import os
import secrets
import signal
import subprocess
import sys
from contextlib import suppress
from functools import cached_property

import boto3
import psutil
import psycopg
import redis
import requests

from pagemill_core.ledger import migration
from pagemill_core.ledger.fleet import deployment, registry
from pagemill_core.ledger.tenants import accounts, keys
from pagemill_core.ports import free_port
from pagemill_core.postgres.database import Database
from pagemill_core.storage.bucket import Storage
from pagemill_core.storage.connection import S3Connection
from pagemill_worker.profiles.catalogue import load_catalogue
from pagemill_worker.runtime.model_registration import register_profiles
from tests.support.tenant import Tenant
from tests.support.waiting import wait_until

REDIS_DATABASES = range(1, 16)
_redis_databases_in_use = set()


def create_database(servers):
    """Returns the URL of a new, empty database."""
    url, name = servers.env["PAGEMILL_DATABASE_URL"], f"test_{secrets.token_hex(6)}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{url.rpartition('/')[0]}/{name}"


class Process:
    """One `pagemill` command, in a process group of its own with its decoding children."""

    def __init__(self, command, environment, log_path):
        self.command, self.environment, self.log_path = command, environment, log_path
        self.start()

    def start(self):
        with self.log_path.open("ab") as log:
            self.popen = subprocess.Popen(
                self.command,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def pid(self):
        return self.popen.pid

    @property
    def log(self):
        return self.log_path.read_text()

    @property
    def is_running(self):
        return self.popen.poll() is None

    def freeze(self):
        self.popen.send_signal(signal.SIGSTOP)
        wait_until(lambda: psutil.Process(self.pid).status() == psutil.STATUS_STOPPED)

    def thaw(self):
        self.popen.send_signal(signal.SIGCONT)

    def terminate(self):
        self.popen.terminate()

    def wait(self):
        return self.popen.wait(120)

    def kill(self):
        if self.is_running:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        self.wait()


class Deployment:
    """Settings are given without their prefix: `Deployment(servers, path, lease_seconds=2)`."""

    def __init__(self, servers, directory, **settings):
        self.servers, self.directory = servers, directory
        self.processes = []
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._numbers = itertools.count(1)
        self._redis_database = min(set(REDIS_DATABASES) - _redis_databases_in_use)
        _redis_databases_in_use.add(self._redis_database)

        redis_server = servers.env["PAGEMILL_REDIS_URL"].removesuffix("/0")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PAGEMILL_", "AWS_"))}
        self.env = inherited | servers.env
        self.env |= _variables(
            database_url=create_database(servers),
            redis_url=f"{redis_server}/{self._redis_database}",
            cache_dir=directory / "cache",
            data_dir=directory / "data",
            outbound_allow="127.0.0.1",
        )
        self.env |= _variables(**settings)
        self.bucket = self.env["PAGEMILL_S3_BUCKET"]
        self.redis = redis.Redis.from_url(self.env["PAGEMILL_REDIS_URL"])
        self.redis.flushdb()
        self.database = Database(self.env["PAGEMILL_DATABASE_URL"])
        self._profiles_file = settings.get("profiles_file")
        self.migrate()

    def migrate(self):
        migration.migrate(self.database)
        register_profiles(self.database, load_catalogue(self._profiles_file).values())

    def command(self, *arguments):
        return [sys.executable, "-m", "pagemill_cli", *map(str, arguments)]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in self.processes:
            process.kill()
        self.database.close()
        self.redis.close()
        _redis_databases_in_use.remove(self._redis_database)

    @cached_property
    def storage(self):
        """The deployment's own objects."""
        session = boto3.Session(
            aws_access_key_id=self.env["AWS_ACCESS_KEY_ID"],
            aws_secret_access_key=self.env["AWS_SECRET_ACCESS_KEY"],
            region_name=self.env["AWS_DEFAULT_REGION"],
        )
        s3 = S3Connection(self.env["PAGEMILL_S3_ENDPOINT_URL"], session)
        return Storage(s3, self.bucket, f"pagemill/{deployment.deployment_id(self.database)}/")

    @property
    def s3(self):
        return self.storage.client

    def objects(self, job_id):
        return [key for key, _ in self.storage.list(f"jobs/{job_id}/")]

    def spawn(self, *arguments, **settings):
        self.directory.mkdir(parents=True, exist_ok=True)
        log_path = self.directory / f"{arguments[0]}-{next(self._numbers)}.log"
        process = Process(self.command(*arguments), self.env | _variables(**settings), log_path)
        self.processes.append(process)
        return process

    def run(self, *arguments, **settings):
        """Runs a command to its end."""
        return subprocess.run(
            self.command(*arguments),
            env=self.env | _variables(**settings),
            capture_output=True,
            text=True,
        )

    def start_api(self, **settings):
        self.api = self.spawn("api", "--port", self.port, **settings)
        return self.api

    def start_coordinator(self, **settings):
        self.coordinator = self.spawn("coordinator", **settings)
        return self.coordinator

    def start_worker(self, server, *, model="lightonocr-2", concurrency=4, **settings):
        flags = ["--concurrency", concurrency] if concurrency else []
        return self.spawn("worker", "--model", model, "--server", server.url, *flags, **settings)

    def start(self, server=None, **worker_options):
        """The API, a coordinator and, given a model server, a worker; returns when they serve."""
        self.start_api()
        self.start_coordinator()
        if server:
            self.worker = self.start_worker(server, **worker_options)
            self.wait_for_workers(1)
        self.wait_for_api()
        return self

    def wait_for_api(self):
        def answers():
            assert self.api.is_running, self.api.log
            with suppress(requests.ConnectionError):
                return requests.get(f"{self.url}/healthz").ok

        wait_until(answers, what="the API")

    def workers(self, state="ready"):
        return [worker for worker in registry.list_workers(self.database) if worker.state == state]

    def wait_for_workers(self, count):
        wait_until(lambda: len(self.workers()) == count, what=f"{count} ready workers")

    def new_tenant(self):
        name, key = f"tenant-{next(self._numbers)}", keys.generate_key()
        keys.adopt_key(self.database, name, key)
        return Tenant(self.url, name, key, accounts.find_tenant(self.database, name))

    def with_key(self, tenant, **terms):
        """The same tenant, behind a new key."""
        keys.adopt_key(self.database, tenant.name, key := keys.generate_key(), **terms)
        return Tenant(self.url, tenant.name, key, tenant.id)

    @property
    def logs(self):
        return "".join(f"--- {p.log_path.name}\n{p.log}" for p in self.processes)


def _variables(**settings):
    return {f"PAGEMILL_{name.upper()}": str(value) for name, value in settings.items()}
