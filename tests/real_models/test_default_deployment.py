"""The default sidecar's own command, on a checkpoint of the default model's architecture."""

import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from pagemill_core.ports import free_port
from tests.operations.tools import CHART
from tests.real_models.conftest import Sidecar, running
from tests.support.documents import text_pdf

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(1800)]

MODEL = yaml.safe_load((CHART / "values.yaml").read_text())["defaultModel"]
# Without a GPU there are no graphs to capture, and few CPUs have bfloat16.
FOR_A_CPU = ["--enforce-eager", "--dtype", "float32"]


@pytest.fixture(scope="module")
def checkpoint(installed, environment, tmp_path_factory):
    """In a cache as `hf download` leaves it, which is how an offline host gets its weights."""
    repository = tmp_path_factory.mktemp("hub") / "models--lightonai--LightOnOCR-2-1B"
    revision = "0" * 40
    (repository / "refs").mkdir(parents=True)
    (repository / "refs/main").write_text(revision)
    maker = Path(__file__).with_name("tiny_lightonocr.py")
    snapshot = repository / "snapshots" / revision
    subprocess.run([installed / "python/bin/python", maker, snapshot], env=environment, check=True)
    return snapshot


def test_it_starts_offline_and_takes_a_job_to_its_end(
    installed, environment, checkpoint, convert, tmp_path
):
    server, port = yaml.safe_load((CHART / "servers.yaml").read_text())[MODEL], str(free_port())
    here = {
        "python3": str(installed / "python/bin/python3"),
        "/etc/fitting/fitting.py": str(CHART / "fitting.py"),
        "8000": port,
        "$(SLOTS)": server["slots"],
    }
    command = [here.get(word, word) for word in server["command"]] + FOR_A_CPU
    variables = environment | server["environment"]
    variables |= {"HOME": str(tmp_path), "HF_HUB_CACHE": str(checkpoint.parents[2])}
    sidecar = Sidecar(f"http://127.0.0.1:{port}", MODEL)

    with running(command, variables, f"{sidecar.url}/health"):
        info = sidecar.info()
        # A server of random weights would rightly be quarantined, and the page would wait.
        document = text_pdf(["The ferry left Oslo on 14 March."])
        page = convert(sidecar, document, settings={"PAGEMILL_QUARANTINE": "false"})

    assert (info.is_vllm, info.slots, info.context_size) == (True, 32, 8192)
    # The reply is noise, which either stands with a warning or fails as noise does.
    noted = page["warnings"] if page["status"] == "succeeded" else [page["error"]["code"]]
    assert {"disagrees", "looped", "truncated", "empty_reply"} & set(noted), page
    # A letter-size page at 1,540 pixels is 43 by 55 image tokens.
    assert page["usage"]["prompt_tokens"] >= 43 * 55, page
    assert page["usage"]["completion_tokens"] > 0, page


def test_the_transformers_server_loads_all_of_the_default_model(run_sidecar, checkpoint):
    with run_sidecar(MODEL, "transformers", "--weights", checkpoint) as sidecar:
        assert sidecar.info().slots == 1


def test_the_transformers_server_refuses_to_make_up_missing_weights(
    run_sidecar, checkpoint, tmp_path, capfd
):
    config = shutil.copytree(checkpoint, tmp_path / "misnamed") / "config.json"
    config.write_text(config.read_text().replace("LightOnOCRFor", "Mistral3For"))
    with (
        pytest.raises(AssertionError, match="exited"),
        run_sidecar(MODEL, "transformers", "--weights", config.parent),
    ):
        pass
    assert "of the weights of a Mistral3ForConditionalGeneration" in capfd.readouterr().err
