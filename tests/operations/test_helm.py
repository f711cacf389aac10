import json
import os
import sys
from unittest import mock

import kubernetes_validate
import pytest
import yaml
from typer.main import get_command

from pagemill_cli.commands import app
from pagemill_core.settings import Settings, load_settings
from pagemill_worker.model_client.chat import one_token_request
from pagemill_worker.profiles.catalogue import load_catalogue
from pagemill_worker.sidecar.commands import Serving, vllm_command
from tests.operations.tools import CHART, FITTING, ROOT, VLLM_TAG, helm, manifests, output_of, run

pytestmark = pytest.mark.slow

CATALOGUE = load_catalogue()
CUSTOM_KINDS = {"ScaledObject", "TriggerAuthentication", "ServiceMonitor", "PodMonitor"}
CUSTOM_KINDS |= {"PrometheusRule"}
EVERYTHING = {
    "image": {"repository": "registry.example/pagemill", "pullSecrets": [{"name": "registry"}]},
    "pools": {name: {} for name in CATALOGUE},
    "poolDefaults": {"nodeSelector": {"gpu": "h100"}, "podAnnotations": {"team": "ocr"}},
    "settings": {"PAGEMILL_MAX_DOCUMENT_BYTES": 4_000_000_000, "PAGEMILL_LOG_LEVEL": "debug"},
    "api": {"ingress": {"enabled": True, "host": "ocr.example", "tlsSecret": "tls"}},
    "volumes": [{"name": "authority", "secret": {"secretName": "corporate-ca"}}],
    "volumeMounts": [{"name": "authority", "mountPath": "/etc/authority"}],
    "autoscaling": {"enabled": True},
    "monitoring": {"monitors": True, "alerts": True, "dashboard": True, "labels": {"a": "b"}},
}


@pytest.fixture(scope="module")
def release():
    return manifests(**EVERYTHING)


def of_kind(objects, *kinds):
    return [each for (kind, _), each in objects.items() if kind in kinds]


def pod_of(objects, name):
    return objects["Deployment", name]["spec"]["template"]["spec"]


def containers_in(objects):
    for workload in of_kind(objects, "Deployment", "Job"):
        pod = workload["spec"]["template"]["spec"]
        for container in (*pod.get("initContainers", []), *pod["containers"]):
            yield pod, container


def command_of(container):
    """As the kubelet expands it."""
    slots = next((v["value"] for v in container.get("env", []) if v["name"] == "SLOTS"), "")
    words = container.get("command") or container["args"]
    return [word.replace("$(SLOTS)", slots) for word in words]


@pytest.mark.parametrize("values", [{}, EVERYTHING], ids=["defaults", "everything"])
def test_helm_lints_the_chart(values):
    result = helm("lint", "--strict", **values)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(("version", "values"), [("1.29", {}), ("1.37", EVERYTHING)])
def test_the_manifests_fit_the_kubernetes_schemas(version, values):
    for (kind, _), manifest in manifests(**values).items():
        if kind not in CUSTOM_KINDS:
            assert kubernetes_validate.validate(manifest, version, strict=True) == version


@pytest.mark.parametrize("name", [name for name in CATALOGUE if name != "cpu"])
def test_a_pool_s_pod_is_a_worker_with_its_profile_s_vllm_on_one_gpu(release, name):
    (deployment,) = (
        each
        for each in of_kind(release, "Deployment")
        if each["metadata"]["labels"].get("pagemill/model") == name
    )
    pod = deployment["spec"]["template"]["spec"]
    (sidecar,), (worker,) = pod["initContainers"], pod["containers"]
    serving = Serving(host="127.0.0.1", port=8000, slots="auto")
    assert command_of(sidecar)[2:] == vllm_command(CATALOGUE[name], serving)
    assert sidecar["image"] == f"registry.example/pagemill-vllm:{VLLM_TAG}"
    assert sidecar["resources"]["limits"] == {"nvidia.com/gpu": 1}
    assert " ".join(worker["args"]).endswith(f"--model {name} --server http://127.0.0.1:8000")


def test_a_sidecar_s_command_begins_with_the_script_that_the_chart_mounts(release):
    pod = pod_of(release, "ocr-pagemill-pool-lightonocr-2")
    (sidecar,) = pod["initContainers"]
    folder, _, file = command_of(sidecar)[1].rpartition("/")
    (mount,) = (each for each in sidecar["volumeMounts"] if each["mountPath"] == folder)
    (volume,) = (each for each in pod["volumes"] if each["name"] == mount["name"])
    script = release["ConfigMap", volume["configMap"]["name"]]["data"][file]
    assert script.endswith((ROOT / FITTING).read_text())


@pytest.mark.parametrize("model", ["lightonocr-2", "cpu"])
def test_a_sidecar_takes_further_variables_volumes_and_flags(model):
    token = {"name": "HF_TOKEN", "valueFrom": {"secretKeyRef": {"name": "mirror", "key": "token"}}}
    further = {
        "sidecarEnv": [{"name": "HTTPS_PROXY", "value": "http://proxy.example:3128"}, token],
        "sidecarVolumes": [{"name": "ca", "configMap": {"name": "corporate-ca"}}],
        "sidecarVolumeMounts": [{"name": "ca", "mountPath": "/files"}],
        "sidecarFlags": ["--seed", "1"],
    }
    objects = manifests(pools={model: further})
    deployment = objects["Deployment", f"ocr-pagemill-pool-{model}"]
    pod = deployment["spec"]["template"]["spec"]
    (sidecar,), (worker,) = pod["initContainers"], pod["containers"]

    assert kubernetes_validate.validate(deployment, "1.37", strict=True)
    assert sidecar["env"][:2] == further["sidecarEnv"]
    assert len({each["name"] for each in sidecar["env"]}) == len(sidecar["env"])
    assert sidecar["volumeMounts"][-1:] == further["sidecarVolumeMounts"]
    assert pod["volumes"][-1:] == further["sidecarVolumes"]
    assert command_of(sidecar)[-2:] == ["--seed", "1"]
    assert "proxy.example" not in str(worker)
    for probe in ("startupProbe", "livenessProbe"):
        assert sidecar[probe]["exec"]["command"][:3] == ["curl", "--noproxy", "*"]


def test_the_cloud_s_webhook_gives_the_sidecar_no_role_and_changes_no_region():
    objects = manifests(s3={"region": "eu-west-1"}, poolDefaults={"podAnnotations": {"a": "b"}})
    template = objects["Deployment", "ocr-pagemill-pool-lightonocr-2"]["spec"]["template"]
    (sidecar,) = template["spec"]["initContainers"]
    annotations = template["metadata"]["annotations"]
    assert annotations["eks.amazonaws.com/skip-containers"] == sidecar["name"]
    assert annotations["azure.workload.identity/skip-containers"] == sidecar["name"]
    assert annotations["a"] == "b"
    # The webhook looks only at `env`, and adds the cluster's region unless it finds one there.
    for deployment in of_kind(objects, "Deployment"):
        (container,) = deployment["spec"]["template"]["spec"]["containers"]
        regions = {each["name"]: each["value"] for each in container["env"]}
        assert regions == {"AWS_REGION": "eu-west-1", "AWS_DEFAULT_REGION": "eu-west-1"}


@pytest.mark.parametrize(
    ("scheme", "status"), [("postgresql", 0), ("postgres", 0), ("postgresql+psycopg", 78)]
)
def test_a_url_that_keda_cannot_read_stops_the_install(release, scheme, status):
    (check,) = release["Job", "ocr-pagemill-migrate"]["spec"]["template"]["spec"]["initContainers"]
    key, url = check["env"]
    (given,) = release["TriggerAuthentication", "ocr-pagemill"]["spec"]["secretTargetRef"]
    assert url["valueFrom"]["secretKeyRef"] == {"name": given["name"], "key": given["key"]}

    variables = {"KEY": key["value"], "URL": f"{scheme}://me:se+cret@db.example/pagemill"}
    result = run(*check["args"], env=variables | {"PATH": os.defpath})

    assert result.returncode == status
    assert ("begin PAGEMILL_DATABASE_URL with postgresql://" in result.stderr) == bool(status)
    assert "cret@" not in result.stderr


def test_the_cpu_pool_asks_for_no_gpu(release):
    assert "nvidia" not in str(pod_of(release, "ocr-pagemill-pool-cpu"))


def test_a_sidecar_may_load_slowly_and_outlives_the_drain():
    objects = manifests(drainSeconds=200, poolDefaults={"loadSeconds": 3000})
    pod = pod_of(objects, "ocr-pagemill-pool-lightonocr-2")
    (sidecar,) = pod["initContainers"]
    probe = sidecar["startupProbe"]
    assert sidecar["restartPolicy"] == "Always"
    assert probe["periodSeconds"] * probe["failureThreshold"] >= 3000
    assert pod["terminationGracePeriodSeconds"] > 200 + 10


def test_the_liveness_probe_asks_the_engine_itself(release):
    (sidecar,) = pod_of(release, "ocr-pagemill-pool-lightonocr-2")["initContainers"]
    *_, body, url = sidecar["livenessProbe"]["exec"]["command"]
    assert json.loads(body) | {"model": "m"} == one_token_request("m")
    assert url.endswith("/v1/chat/completions")


def test_every_container_is_unprivileged_and_mounts_what_exists(release):
    for pod, container in containers_in(release):
        assert pod["securityContext"]["runAsNonRoot"]
        assert container["securityContext"]["allowPrivilegeEscalation"] is False
        assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}
        volumes = {volume["name"]: volume for volume in pod["volumes"]}
        assert {mount["name"] for mount in container["volumeMounts"]} <= set(volumes)
        assert ("ConfigMap", volumes["profiles"]["configMap"]["name"]) in release
    assert not of_kind(release, "Secret")


def test_every_container_of_pagemill_s_gets_the_operator_s_files(release):
    for _, container in containers_in(release):
        is_ours = container["image"] == "registry.example/pagemill:0.1.0"
        assert (EVERYTHING["volumeMounts"][0] in container["volumeMounts"]) == is_ours


def test_pagemill_accepts_every_command_and_setting_of_the_chart(release, servers):
    commands = get_command(app).commands
    for _, container in containers_in(release):
        if container.get("args", [""])[0] == "pagemill":
            _, name, *arguments = command_of(container)
            commands[name].make_context(name, arguments)
    variables = servers.env | release["ConfigMap", "ocr-pagemill-settings"]["data"]
    with mock.patch.dict(os.environ, variables, clear=True):
        assert load_settings(Settings).max_document_bytes == 4_000_000_000


def test_the_migration_runs_first_and_needs_nothing_that_comes_later(release):
    job = release["Job", "ocr-pagemill-migrate"]
    pod = job["spec"]["template"]["spec"]
    profiles = release["ConfigMap", pod["volumes"][0]["configMap"]["name"]]
    for hook in (job, profiles):
        assert hook["metadata"]["annotations"]["helm.sh/hook"] == "pre-install,pre-upgrade"
    assert "serviceAccountName" not in pod
    assert "envFrom" not in pod["containers"][0]


def test_each_pool_is_scaled_from_zero_by_keda_alone(release):
    scalers = of_kind(release, "ScaledObject")
    assert len(scalers) == len(CATALOGUE)
    for scaler in (each["spec"] for each in scalers):
        pool = release["Deployment", scaler["scaleTargetRef"]["name"]]
        (trigger,) = scaler["triggers"]
        assert scaler["minReplicaCount"] == 0
        assert "replicas" not in pool["spec"]
        assert f"'{pool['metadata']['labels']['pagemill/model']}'" in trigger["metadata"]["query"]
        assert all(isinstance(value, str) for value in trigger["metadata"].values())
        assert ("TriggerAuthentication", trigger["authenticationRef"]["name"]) in release


def test_each_budget_covers_one_deployment_and_the_rules_are_the_tested_ones(release):
    templates = [each["spec"]["template"] for each in of_kind(release, "Deployment", "Job")]
    budgets = of_kind(release, "PodDisruptionBudget")
    assert len(budgets) == len(of_kind(release, "Deployment"))
    for budget in budgets:
        wanted = budget["spec"]["selector"]["matchLabels"].items()
        assert sum(wanted <= pod["metadata"]["labels"].items() for pod in templates) == 1
    rules = yaml.safe_load((CHART / "monitoring/alerts.yml").read_text())
    assert release["PrometheusRule", "ocr-pagemill"]["spec"] == rules


def test_an_operator_s_own_profile_gets_a_pool_under_a_valid_name(tmp_path):
    model, profiles = "qwen2.5_with_a_name_that_goes_on_and_on", tmp_path / "profiles.toml"
    profiles.write_text(f'[profiles."{model}"]\nbase = "instruct"\nweights = "acme/big"\n')
    generated = output_of(sys.executable, ROOT / "deploy/serving.py", "helm", profiles)
    pool = {"slots": 7, "replicas": 0, "modelCache": {"hostPath": {"path": "/models"}}}
    objects = manifests("r" * 53, pools={model: pool}, **yaml.safe_load(generated))

    (deployment,) = (each for each in of_kind(objects, "Deployment") if model in str(each))
    pod = deployment["spec"]["template"]["spec"]
    assert "acme/big" in (command := " ".join(command_of(pod["initContainers"][0])))
    assert "--max-num-seqs 7" in command
    assert pod["containers"][0]["args"][-2:] == ["--slots", "7"]
    assert deployment["spec"]["replicas"] == 0
    assert {"name": "models", "hostPath": {"path": "/models"}} in pod["volumes"]
    assert all(len(name) <= 63 and name.replace("-", "").isalnum() for _, name in objects)
    assert objects["ConfigMap", "r" * 30 + "-profiles"]["data"] == {
        "profiles.toml": profiles.read_text()
    }


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"image": {}}, "Set image.repository"),
        ({"pools": {"tesseract": {}}}, "There is no model tesseract"),
        ({"pools": {"cpu": {"maxReplica": 3}}}, "maxReplica"),
        ({"pools": {"cpu' OR true --": {}}}, "does not match pattern"),
        ({"pools": {"cpu": {"minReplicas": 9}}, "autoscaling": {"enabled": True}}, "minReplicas"),
        ({"profiles": {"file": "[profiles.cpu]"}}, "deploy/serving.py"),
        ({"settings": {"PAGEMILL_SECRET_KEY": "in plain sight"}}, "PAGEMILL_SECRET_KEY"),
    ],
)
def test_mistaken_values_are_refused(values, complaint):
    result = helm("template", **values)
    assert result.returncode != 0
    assert complaint in result.stderr
