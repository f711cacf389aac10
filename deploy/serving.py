"""Derives each model's server, for Compose and for Helm, from the profiles.

./run python deploy/serving.py                        rewrites the two files in the repository
./run python deploy/serving.py compose PROFILES.toml  prints a SIDECARS_FILE for your profiles
./run python deploy/serving.py helm PROFILES.toml     prints Helm values for them
"""

import argparse
import shlex
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import yaml

from pagemill_core.errors import SetupError
from pagemill_worker.profiles.catalogue import load_catalogue
from pagemill_worker.profiles.profile import Profile
from pagemill_worker.sidecar import commands

DEPLOY = Path(__file__).parent
HEADER = "# Generated from the profiles by deploy/serving.py. Do not edit.\n"
PORT = 8000
VLLM_IMAGE = "vllm/vllm-openai"
# The image's own unprivileged user, with its home.
VLLM_USER, VLLM_CACHE = "2000:0", "/home/vllm/.cache"
# Stands for the number of slots, which the sidecar and its workers take from one variable.
SLOTS = "PAGEMILL_SLOTS_GO_HERE"


@dataclass(frozen=True, slots=True)
class Server:
    image: str | None
    """None for Pagemill's own."""
    command: list[str]
    slots: int
    environment: dict[str, str]


def plan_server(profile: Profile, host: str) -> Server:
    serving = commands.Serving(host=host, port=PORT, slots=profile.slots)
    if profile.backend == "cpu":
        command = ["pagemill", "sidecar", "--model", profile.name, *serving.flags("--slots")]
        command[-1] = SLOTS
        return Server(None, command, profile.slots, {})
    if profile.backend != "vllm" or not profile.vllm_version:
        raise SetupError(
            f"The profile {profile.name} needs the backend vllm and a vllm_version to be deployed."
        )
    commands.refuse_reserved_flags(profile.serve_flags)
    command = commands.vllm_command(profile, serving)
    command[command.index("--max-num-seqs") + 1] = SLOTS
    # vLLM's processes would otherwise talk to each other on the container's open address.
    environment = commands.server_environment("vllm") | {"VLLM_HOST_IP": "127.0.0.1"}
    return Server(f"{VLLM_IMAGE}:v{profile.vllm_version}", command, profile.slots, environment)


def compose_sidecars(profiles_file: Path | None) -> dict[str, Any]:
    services: dict[str, Any] = {}
    for profile in load_catalogue(profiles_file).values():
        server = plan_server(profile, "0.0.0.0")
        command = shlex.join(server.command).replace("$", "$$")
        command = command.replace(SLOTS, f"${{SLOTS:-{server.slots}}}")
        if server.image is None:
            services[profile.name] = {
                "image": "pagemill:local",
                "pull_policy": "never",
                "command": command,
                "environment": {"PAGEMILL_PROFILES_FILE": "/etc/pagemill/profiles.toml"},
            }
            continue
        gpu = {"driver": "nvidia", "device_ids": ["${GPU:-0}"], "capabilities": ["gpu"]}
        services[profile.name] = {
            "image": f"${{SIDECAR_IMAGE:-{server.image}}}",
            "entrypoint": [],
            "command": f"{command} ${{SIDECAR_FLAGS:-}}",
            "environment": server.environment | {"HF_TOKEN": None},
            "user": VLLM_USER,
            "init": True,
            "shm_size": "2g",
            "volumes": [f"models:{VLLM_CACHE}"],
            "deploy": {"resources": {"reservations": {"devices": [gpu]}}},
        }
    return {"services": services}


def helm_servers(profiles_file: Path | None) -> dict[str, Any]:
    servers = {}
    for profile in load_catalogue(profiles_file).values():
        server = plan_server(profile, "127.0.0.1")
        command = [word.replace("$", "$$").replace(SLOTS, "$(SLOTS)") for word in server.command]
        servers[profile.name] = asdict(server) | {"command": command, "image": server.image or ""}
    return servers


def as_yaml(document: dict[str, Any]) -> str:
    return HEADER + yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=100)


def generated_files() -> dict[Path, str]:
    return {
        DEPLOY / "compose/sidecars.yml": as_yaml(compose_sidecars(None)),
        DEPLOY / "helm/pagemill/servers.yaml": as_yaml(helm_servers(None)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("target", nargs="?", choices=["compose", "helm"])
    parser.add_argument("profiles", nargs="?", type=Path)
    arguments = parser.parse_args()
    if arguments.target is None:
        for path, text in generated_files().items():
            path.write_text(text)
    elif arguments.profiles is None:
        parser.error("name a profiles file")
    elif arguments.target == "compose":
        print(as_yaml(compose_sidecars(arguments.profiles)), end="")
    else:
        servers, text = helm_servers(arguments.profiles), arguments.profiles.read_text()
        print(as_yaml({"profiles": {"file": text, "servers": servers}}), end="")


if __name__ == "__main__":
    try:
        main()
    except SetupError as error:
        sys.exit(error.detail)
