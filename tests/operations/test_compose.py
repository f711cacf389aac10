import json
import os
import re
import shutil
import sys
from unittest import mock

import pytest
from botocore.utils import get_environ_proxies

from pagemill_cli.stack.directory import DataDirectory
from pagemill_worker.profiles.catalogue import load_catalogue
from pagemill_worker.sidecar.commands import Serving, vllm_command
from tests.operations.local_compose import LocalCompose
from tests.operations.tools import FITTING, ROOT, VLLM_TAG, Checkout, output_of, run, tool
from tests.support.documents import text_image
from tests.support.tenant import Tenant
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

ON_A_GPU = [profile for profile in load_catalogue().values() if profile.backend == "vllm"]


def published(services):
    return {
        (name, port["host_ip"], port["target"])
        for name, service in services.items()
        for port in service.get("ports", [])
    }


def test_nothing_starts_until_secrets_have_been_generated(checkout):
    result = run(tool("docker-compose"), "config", cwd=checkout.path)
    assert result.returncode != 0
    assert "run deploy/compose/configure" in result.stderr


def test_only_the_api_is_published_and_what_lasts_is_checked_and_restarted(checkout):
    services = checkout.configure().services("--profile", "backup")
    assert published(services) == {("api", "127.0.0.1", 8080)}
    lasting = {name for name, service in services.items() if "restart" in service}
    assert set(services) - lasting == {"migrate", "bucket", "backup"}
    assert all("healthcheck" in services[name] for name in lasting)


def test_a_secret_reaches_only_the_services_that_need_it(checkout):
    services = checkout.configure("--model", "lightonocr-2").services()

    def holders(name):
        return {each for each in services if checkout.variables[name] in json.dumps(services[each])}

    assert holders("GARAGE_RPC_SECRET") == {"garage"}
    assert holders("GARAGE_ADMIN_TOKEN") == {"garage", "bucket"}
    assert "sidecar" not in holders("POSTGRES_PASSWORD") | holders("PAGEMILL_SECRET_KEY")


@pytest.mark.parametrize("profile", ON_A_GPU, ids=lambda profile: profile.name)
def test_a_gpu_model_is_served_by_vllm_as_its_profile_says(checkout, profile):
    sidecar = checkout.configure("--model", profile.name, "--gpu", "1").services()["sidecar"]
    python, script, *command = sidecar["entrypoint"] + sidecar["command"]
    mounts = {volume["target"]: volume["source"] for volume in sidecar["volumes"]}
    assert (python, mounts[script]) == ("python3", str(checkout.path / FITTING))
    assert command == vllm_command(profile, Serving(host="0.0.0.0", port=8000, slots="auto"))
    assert (sidecar["image"], sidecar["user"]) == (f"pagemill-vllm:{VLLM_TAG}", "2000:0")
    assert sidecar["deploy"]["resources"]["reservations"]["devices"][0]["device_ids"] == ["1"]
    assert "models" in {volume["source"] for volume in sidecar["volumes"]}


def test_one_number_gives_the_slots_of_the_sidecar_and_of_its_workers(checkout):
    checkout.configure("--model", "olmocr-2").add_variables(SLOTS=48, SIDECAR_FLAGS="--seed 1")
    services = checkout.services()
    assert re.search("--max-num-seqs 48 .* --seed 1$", " ".join(services["sidecar"]["command"]))
    assert services["worker"]["command"][-2:] == ["--slots", "48"]


def test_the_sidecar_takes_variables_and_files_that_no_other_service_sees(checkout):
    wanted = {"HF_ENDPOINT": "https://hub.example", "SSL_CERT_FILE": "/files/ca.pem"}
    wanted |= {"HTTPS_PROXY": "http://proxy.example:3128", "HF_TOKEN": "hf_secret"}
    lines = (f"{name}={value}\n" for name, value in wanted.items())
    (checkout.path / "sidecar.env").write_text("".join(lines))
    checkout.configure("--model", "lightonocr-2").add_variables(SIDECAR_FILES="./offline")

    services = checkout.services()

    sidecar = services.pop("sidecar")
    assert wanted.items() <= sidecar["environment"].items()
    (files,) = (volume for volume in sidecar["volumes"] if volume["target"] == "/files")
    assert (files["source"], files["read_only"]) == (str(checkout.path / "offline"), True)
    assert "hf_secret" not in json.dumps(services)


def test_the_hub_s_token_is_taken_from_the_stack_s_variables_too(checkout):
    checkout.configure("--model", "lightonocr-2").add_variables(HF_TOKEN="hf_secret")
    assert checkout.services()["sidecar"]["environment"]["HUGGING_FACE_HUB_TOKEN"] == "hf_secret"


@pytest.mark.parametrize("host", ["garage", "192.0.2.1"])
def test_the_stack_s_own_traffic_passes_by_the_host_s_proxy(checkout, host):
    checkout.configure()
    if host != "garage":
        checkout.configure("--join", host)
    services = checkout.services(no_proxy=".corp.example")
    variables = services["worker"]["environment"] | {"http_proxy": "http://proxy.example:3128"}

    with mock.patch.dict(os.environ, variables, clear=True):
        assert not get_environ_proxies(variables["PAGEMILL_S3_ENDPOINT_URL"])
        assert not get_environ_proxies("http://otel.corp.example")
        assert get_environ_proxies("http://elsewhere.example")
    for service in services.values():
        check = service.get("healthcheck", {}).get("test", [])
        assert "curl" not in check or check[2:4] == ["--noproxy", "*"]


def test_an_operator_s_own_profile_can_be_served(checkout):
    profiles = checkout.path / "profiles.toml"
    profiles.write_text('[profiles.big]\nbase = "instruct"\nweights = "acme/big"\n')
    generated = output_of(sys.executable, ROOT / "deploy/serving.py", "compose", profiles)
    (checkout.path / "sidecars.yml").write_text(generated)
    checkout.add_variables(PROFILES_FILE="./profiles.toml", SIDECARS_FILE="./sidecars.yml")

    services = checkout.configure("--model", "big").services()
    assert services["sidecar"]["command"][2:5] == ["vllm", "serve", "acme/big"]
    assert str(profiles) in {volume["source"] for volume in services["worker"]["volumes"]}


def test_further_hosts_run_only_workers_each_with_a_sidecar_of_its_own(checkout, tmp_path):
    main = checkout.configure("--share", "192.0.2.1").services()
    assert published(main) - {("api", "127.0.0.1", 8080)} == {
        ("postgres", "192.0.2.1", 5432),
        ("redis", "192.0.2.1", 6379),
        ("garage", "192.0.2.1", 3900),
    }
    servers = {main["worker"]["command"][-1]}
    for name in ("second", "third"):
        host = Checkout(tmp_path / name)
        shutil.copy(checkout.path / ".env", host.path)
        services = host.configure("--join", "192.0.2.1", "--model", "olmocr-2").services()
        assert set(services) == {"worker", "sidecar"}
        assert not published(services)
        for setting in ("DATABASE_URL", "REDIS_URL", "S3_ENDPOINT_URL"):
            assert "192.0.2.1:" in services["worker"]["environment"][f"PAGEMILL_{setting}"]
        (alias,) = services["sidecar"]["networks"]["model"]["aliases"]
        assert services["worker"]["command"][-1] == f"http://{alias}:8000"
        servers.add(services["worker"]["command"][-1])
    assert len(servers) == 3


@pytest.mark.timeout(400)
def test_the_file_s_own_commands_and_environment_convert_a_document(checkout, tmp_path):
    services = checkout.configure("--workers", "2").services()
    with DataDirectory.claim(tmp_path / "host") as directory:
        compose = LocalCompose(services, directory)

        def in_api(*arguments):
            result = compose.execute(("api", 0), "pagemill", *arguments)
            assert result.returncode == 0, result.stdout + result.stderr
            return result.stdout

        def shares():
            workers = json.loads(in_api("workers", "--json"))
            return [worker["slots"] for worker in workers if worker["state"] == "ready"]

        try:
            compose.up()
            tenant = Tenant(compose.url(8080), "acme", in_api("keys", "create", "acme").strip())
            job = tenant.convert(text_image("Harvest report", size=(500, 160)))
            assert (job["status"], job["model"]) == ("succeeded", "cpu")
            assert "Harvest report" in tenant.markdown(job["id"])

            wait_until(lambda: shares() == [1, 1], what="two workers to divide two slots")
            # It runs again at every `up`.
            compose.run_to_end("bucket")
            in_api("doctor")
        finally:
            for child in reversed(compose.children):
                child.kill()
