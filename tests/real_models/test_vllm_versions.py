"""Every vLLM profile, on the pair of vLLM and transformers that is deployed."""

import json
import subprocess

import pytest

from pagemill_worker.profiles.catalogue import load_catalogue
from pagemill_worker.profiles.profile import TRANSFORMERS_VERSION, VLLM_VERSION
from pagemill_worker.sidecar.commands import NO_TELEMETRY, Serving, vllm_command
from pagemill_worker.sidecar.fitting import AUTO, Card, fit_vllm, labelled

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(900)]

PROFILES = [profile for profile in load_catalogue().values() if profile.backend == "vllm"]
# What the config.json of each repository names.
MODEL_CLASSES = {
    "lightonai/LightOnOCR-2-1B": "LightOnOCRForConditionalGeneration",
    "lightonai/LightOnOCR-3-1B": "LightOnOCRForConditionalGeneration",
    "lightonai/LightOnOCR-3-0.8B": "Qwen3_5ForConditionalGeneration",
    "lightonai/LightOnOCR-3-4B": "Qwen3_5ForConditionalGeneration",
    "datalab-to/surya-ocr-2": "Qwen3_5ForConditionalGeneration",
    "PaddlePaddle/PaddleOCR-VL-1.5": "PaddleOCRVLForConditionalGeneration",
    "ibm-granite/granite-docling-258M": "Idefics3ForConditionalGeneration",
    "allenai/olmOCR-2-7B-1025-FP8": "Qwen2_5_VLForConditionalGeneration",
    "Qwen/Qwen3-4B-Instruct-2507": "Qwen3ForCausalLM",
    "Qwen/Qwen3-VL-4B-Instruct": "Qwen3VLForConditionalGeneration",
}

LOAD = """
import json, sys, transformers, vllm

def failure(model_class):
    try:
        vllm.ModelRegistry.models[model_class].load_model_cls()
    except Exception as error:
        return repr(error)

failures = {name: failure(model_class) for name, model_class in json.load(sys.stdin).items()}
print(json.dumps({
    "pair": [vllm.__version__.partition("+")[0], transformers.__version__],
    "failures": {name: why for name, why in failures.items() if why},
}))
"""

PARSE = """
import json, sys
from vllm.entrypoints.cli.serve import ServeSubcommand
from vllm.utils.argparse_utils import FlexibleArgumentParser

parser = FlexibleArgumentParser(prog="vllm")
serve = ServeSubcommand()
serve.subparser_init(parser.add_subparsers(dest="subparser", required=True))

def verdict(command):
    try:
        arguments = parser.parse_args(command[1:])
        serve.validate(arguments)
    except SystemExit:
        return "refused"
    return "eager" if arguments.enforce_eager else "accepted"

print(json.dumps({name: verdict(command) for name, command in json.load(sys.stdin).items()}))
"""


@pytest.fixture
def ask_vllm(installed, environment):
    def ask(script, question, **variables):
        answer = subprocess.run(
            [installed / "python/bin/python", "-c", script],
            input=json.dumps(question),
            env=environment | NO_TELEMETRY | variables,
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
        return json.loads(answer.stdout.splitlines()[-1])

    return ask


def model_classes():
    return {profile.name: MODEL_CLASSES[profile.weights] for profile in PROFILES}


def test_the_deployed_pair_loads_the_model_class_of_every_profile(ask_vllm):
    assert {profile.vllm_version for profile in PROFILES} == {VLLM_VERSION}
    assert ask_vllm(LOAD, model_classes()) == {
        "pair": [VLLM_VERSION, TRANSFORMERS_VERSION],
        "failures": {},
    }


def test_the_same_check_fails_for_the_pair_in_the_stock_image_of_0_30(ask_vllm, installed):
    answer = ask_vllm(LOAD, model_classes(), PYTHONPATH=str(installed / "broken-pair"))
    assert answer["pair"] == ["0.30.0", "5.17.0"]
    assert set(answer["failures"]) == {"lightonocr-2", "lightonocr-3"}
    assert "cannot import name 'PixtralRotaryEmbedding'" in answer["failures"]["lightonocr-2"]


def test_vllms_own_parser_accepts_the_command_of_every_profile(ask_vllm):
    serving, card = Serving(host="127.0.0.1", port=8000, slots=AUTO), Card("H100", 79, (13, 0))
    commands = {
        profile.name: labelled(fit_vllm(vllm_command(profile, serving), card))
        for profile in PROFILES
    }
    control = {"misspelt": [*commands["granite-docling"], "--max-num-sequences", "2"]}

    verdicts = ask_vllm(PARSE, commands | control)

    assert verdicts == dict.fromkeys(commands, "accepted") | {"misspelt": "refused"}
