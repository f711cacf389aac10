import json
import subprocess

import pytest

from pagemill_worker.profiles.catalogue import load_catalogue
from pagemill_worker.sidecar.commands import NO_TELEMETRY, Serving, vllm_command

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(900)]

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


def test_vllms_own_parser_accepts_the_command_of_every_profile(installed, environment):
    commands = {
        name: vllm_command(profile, Serving(host="127.0.0.1", port=8000, slots=profile.slots))
        for name, profile in load_catalogue().items()
        if profile.backend == "vllm"
    }
    control = {"misspelt": [*commands["granite-docling"], "--max-num-sequences", "2"]}

    parsed = subprocess.run(
        [installed / "python/bin/python", "-c", PARSE],
        input=json.dumps(commands | control),
        env=environment | NO_TELEMETRY,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )

    verdicts = json.loads(parsed.stdout.splitlines()[-1])
    assert verdicts == dict.fromkeys(commands, "accepted") | {"misspelt": "refused"}
