"""Runs the services of a resolved compose file as local processes, with no container engine.

Commands, variables, mounted files, health checks and order are the file's own. Only addresses and
paths change, to loopback and a temporary directory. Postgres's image does its own setting up, so
the local stack's Postgres stands in for it, with the file's password.
"""

import os
import re
import sysconfig
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

from pagemill_cli.stack.child import Child
from pagemill_cli.stack.postgres import DATABASE, ROLE, Postgres
from pagemill_core.ports import free_port
from tests.operations.tools import run
from tests.support.servers import programs
from tests.support.waiting import wait_until

METRICS_PORT = "9100"
_PORTS = re.compile(rf"(?<![\w.])(5432|6379|390[013]|8000|8080|{METRICS_PORT})\b")


class LocalCompose:
    def __init__(self, services, directory):
        self.services, self.children = services, []
        self._directory = directory
        self._hosts = re.compile(rf"(?<=[@/])({'|'.join(services)})(?=:\d)|0\.0\.0\.0")
        self._ports = defaultdict(free_port)

    def url(self, port):
        return f"http://127.0.0.1:{self._ports[str(port)]}"

    def up(self):
        needs = {name: service.get("depends_on", {}) for name, service in self.services.items()}
        lasting = []
        for name in TopologicalSorter(needs).static_order():
            for instance, child in lasting:
                condition = needs[name].get(instance[0], {}).get("condition")
                if condition == "service_healthy":
                    self._wait_until_healthy(instance, child)
            if "restart" not in self.services[name]:
                self.run_to_end(name)
                continue
            for number in range(self.services[name].get("deploy", {}).get("replicas", 1)):
                child = self._postgres() if name == "postgres" else self._child((name, number))
                self.children.append(child)
                child.spawn()
                lasting.append(((name, number), child))
        for instance, child in lasting:
            self._wait_until_healthy(instance, child)

    def run_to_end(self, name):
        self._child((name, 0)).run_to_end()

    def execute(self, instance, *command):
        words = [self._localise(word, instance) for word in command]
        return run(*words, env=self._environment(instance), cwd=self._directory.run)

    def _wait_until_healthy(self, instance, child):
        _, *check = self.services[instance[0]]["healthcheck"]["test"]

        def is_healthy():
            assert child.exit_status() is None, child.log.read_text()
            return self.execute(instance, *check).returncode == 0

        wait_until(is_healthy, timeout=170, what=f"{instance} to be healthy")

    def _postgres(self):
        variables = self.services["postgres"]["environment"]
        assert variables["POSTGRES_USER"] == ROLE == DATABASE
        self._directory.set_secret("postgres", variables["POSTGRES_PASSWORD"])
        postgres = Postgres(self._directory, programs())
        self._ports["5432"] = int(re.search(r":(\d+)/", postgres.url)[1])
        return postgres

    def _child(self, instance):
        service = self.services[instance[0]]
        for volume in service.get("volumes", []):
            mounted = Path(self._localise(volume["target"], instance))
            if not mounted.is_relative_to(self._directory.path):
                continue  # The sidecar's /files, which the CPU engine does not read.
            if volume["type"] == "volume":
                mounted.mkdir(parents=True, exist_ok=True)
            elif not mounted.exists():
                mounted.parent.mkdir(parents=True, exist_ok=True)
                mounted.write_text(self._localise(Path(volume["source"]).read_text(), instance))
        command = [self._localise(word, instance) for word in service["command"]]
        if instance[0] == "redis":
            command += ["--bind", "127.0.0.1"]
        return Child(
            "{}-{}".format(*instance),
            self._directory,
            command,
            environment=self._environment(instance),
            cwd=self._directory.run,
        )

    def _environment(self, instance):
        folders = (sysconfig.get_path("scripts"), str(programs()), os.environ["PATH"])
        variables = {"PAGEMILL_CACHE_DIR": "/var/cache/pagemill"}  # The image's.
        variables |= self.services[instance[0]]["environment"]
        localised = {name: self._localise(value, instance) for name, value in variables.items()}
        return {"PATH": os.pathsep.join(folders), **localised}

    def _localise(self, text, instance):
        def port(match):
            # Every container has a metrics port of its own.
            return str(self._ports[instance if match[0] == METRICS_PORT else match[0]])

        if text == "/garage":
            return "garage"
        text = _PORTS.sub(port, self._hosts.sub("127.0.0.1", text))
        return re.sub(r"/(etc|var)/", lambda match: f"{self._directory.path}{match[0]}", text)
