"""Derives each model's server, for Compose and for Helm, from the profiles.

./run python deploy/serving.py                        rewrites its files in the repository
./run python deploy/serving.py compose PROFILES.toml  prints a SIDECARS_FILE for your profiles
./run python deploy/serving.py helm PROFILES.toml     prints Helm values for them
"""

import argparse
import re
import shlex
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import yaml

from pagemill_core.errors import SetupError
from pagemill_worker.profiles.catalogue import load_catalogue
from pagemill_worker.profiles.profile import TRANSFORMERS_VERSION, VLLM_VERSION, Profile
from pagemill_worker.sidecar import commands, fitting

DEPLOY = Path(__file__).parent
HEADER = "# Generated from the profiles by deploy/serving.py. Do not edit.\n"
COPY_HEADER = "# Copied from pagemill_worker.sidecar by deploy/serving.py. Do not edit.\n"
PORT = 8000
# The tag of deploy/vllm.Dockerfile's image.
VLLM_TAG = f"{VLLM_VERSION}-transformers{TRANSFORMERS_VERSION}"
# The unprivileged user of vLLM's images, and the first version that has it.
VLLM_USER, VLLM_HOME, FIRST_WITH_USER = "2000:0", "/home/vllm", (0, 22)
# Mounted rather than built in, so that an operator's own image of vLLM will do.
FITTING = "/etc/fitting/fitting.py"
# Stands for the number of slots, which an operator can set in a variable.
SLOTS = "PAGEMILL_SLOTS_GO_HERE"


@dataclass(frozen=True, slots=True)
class Server:
    image: str | None
    """None for Pagemill's own. One that starts with a colon is a tag of vllm.Dockerfile's."""
    command: list[str]
    slots: int | str
    environment: dict[str, str]


def plan_server(profile: Profile, host: str) -> Server:
    serving = commands.Serving(host=host, port=PORT, slots=commands.default_slots(profile))
    if profile.backend == "cpu":
        command = ["pagemill", "sidecar", "--model", profile.name, *serving.flags("--slots")]
        command[-1] = SLOTS
        return Server(None, command, serving.slots, {})
    if profile.backend != "vllm":
        raise SetupError(f"The profile {profile.name} needs the backend vllm to be deployed.")
    commands.refuse_reserved_flags(profile.serve_flags)
    command = ["python3", FITTING, *commands.vllm_command(profile, serving)]
    command[command.index("--max-num-seqs") + 1] = SLOTS
    # vLLM's processes would otherwise talk to each other on the container's open address.
    own = {"VLLM_HOST_IP": "127.0.0.1", "HOME": VLLM_HOME}
    environment = commands.server_environment("vllm") | own
    return Server(vllm_image(profile), command, profile.slots or fitting.AUTO, environment)


def vllm_image(profile: Profile) -> str:
    if profile.vllm_version == VLLM_VERSION:
        return f":{VLLM_TAG}"
    release = re.match(r"(\d+)\.(\d+)", profile.vllm_version)
    if not release or (int(release[1]), int(release[2])) < FIRST_WITH_USER:
        raise SetupError(
            f"The profile {profile.name} needs a vllm_version of 0.22.0 or later to be deployed: "
            "earlier images have no user but root."
        )
    return f"vllm/vllm-openai:v{profile.vllm_version}"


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
        image = re.sub("^:", "pagemill-vllm:", server.image)
        gpu = {"driver": "nvidia", "device_ids": ["${GPU:-0}"], "capabilities": ["gpu"]}
        services[profile.name] = {
            "image": f"${{SIDECAR_IMAGE:-{image}}}",
            "entrypoint": [],
            "command": f"{command} ${{SIDECAR_FLAGS:-}}",
            # The Hub's second choice of name, so that an HF_TOKEN in sidecar.env is not blanked.
            "environment": server.environment | {"HUGGING_FACE_HUB_TOKEN": "${HF_TOKEN:-}"},
            "user": VLLM_USER,
            "init": True,
            "shm_size": "2g",
            "deploy": {"resources": {"reservations": {"devices": [gpu]}}},
            "volumes": [f"models:{VLLM_HOME}/.cache"],
        }
    return {"services": services}


def helm_servers(profiles_file: Path | None) -> dict[str, Any]:
    servers = {}
    for profile in load_catalogue(profiles_file).values():
        server = plan_server(profile, "127.0.0.1")
        command = [word.replace("$", "$$").replace(SLOTS, "$(SLOTS)") for word in server.command]
        own = {"command": command, "image": server.image or "", "extracts": profile.extracts}
        servers[profile.name] = asdict(server) | own
    return servers


def as_yaml(document: dict[str, Any]) -> str:
    return HEADER + yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=100)


def generated_files() -> dict[Path, str]:
    return {
        DEPLOY / "compose/sidecars.yml": as_yaml(compose_sidecars(None)),
        DEPLOY / "helm/pagemill/servers.yaml": as_yaml(helm_servers(None)),
        # A chart cannot read beyond its folder.
        DEPLOY / "helm/pagemill/fitting.py": COPY_HEADER + Path(fitting.__file__).read_text(),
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
