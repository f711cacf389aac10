import ctypes
import os
import subprocess
import sys
from dataclasses import replace
from unittest import mock

import pytest

from pagemill_cli.doctor.node import check_gpu
from pagemill_worker.model_client.server_info import LABEL, info_by_model
from pagemill_worker.profiles.catalogue import load_catalogue
from pagemill_worker.sidecar import fitting
from pagemill_worker.sidecar.fitting import Card, fit_vllm, labelled
from pagemill_worker.sidecar.launch import plan_launch

CATALOGUE = load_catalogue()
DEFAULT = CATALOGUE["lightonocr-2"]
COMMAND = ["vllm", "serve", "a/b", "--served-model-name", "a/b", "--max-num-seqs", "auto"]


class Cuda:
    """Answers as libcuda does, through the pointers that it is given."""

    def __init__(self, mebibytes, version=13_000, error=0):
        self._bytes, self._version, self._error = mebibytes << 20, version, error

    def cuInit(self, flags):
        return self._error

    def cuDriverGetVersion(self, version):
        version[0] = self._version

    def cuDeviceGet(self, device, ordinal):
        device[0] = ordinal

    def cuDeviceGetName(self, name, size, device):
        name.value = b"A card"

    def cuDeviceTotalMem_v2(self, memory, device):
        memory[0] = self._bytes


@pytest.fixture
def insert_card(monkeypatch):
    return lambda *facts, **more: monkeypatch.setattr(
        ctypes, "CDLL", lambda name: Cuda(*facts, **more)
    )


def capacity(command):
    flags = ("--max-num-seqs", "--max-num-batched-tokens")
    return tuple(int(command[at + 1]) for at, word in enumerate(command) if word in flags)


def label_in(command):
    (label,) = filter(LABEL.fullmatch, ",".join(command).split(","))
    return label


def label_of(command):
    """What a worker learns from it."""
    return info_by_model([{"id": "a/b", "aliases": [label_in(command)]}])["a/b"]


def plan(profile=DEFAULT, **choices):
    return plan_launch(profile, **{"host": "127.0.0.1", "port": 8000} | choices)


@pytest.mark.parametrize(
    ("mebibytes", "expected"),
    [
        (7_900, (8, 2048)),
        (14_900, (16, 4096)),
        (22_500, (32, 8192)),
        (40_300, (48, 8192)),
        (45_400, (64, 16_384)),
        (81_000, (104, 16_384)),
        (182_000, (128, 32_768)),
    ],
)
def test_slots_and_batched_tokens_follow_the_card(stand_in, insert_card, mebibytes, expected):
    insert_card(mebibytes)
    launch = plan()
    assert capacity(launch.command) == expected
    assert launch.serving.slots == label_of(launch.command).slots == expected[0]
    assert capacity(fit_vllm(COMMAND, fitting.find_card())) == expected


def test_what_an_operator_or_a_model_s_makers_chose_stands(stand_in, insert_card):
    insert_card(22_500)
    assert capacity(plan(slots=5).command) == (5, 8192)
    assert capacity(plan(replace(DEFAULT, slots=7)).command) == (7, 8192)
    assert capacity(plan(CATALOGUE["paddleocr-vl"]).command) == (32, 16_384)
    assert capacity(plan(extra=["--max_num_batched_tokens=512"]).command) == (32,)


def test_without_a_usable_card_vllm_keeps_its_own_batching(stand_in, insert_card):
    insert_card(81_000, error=100)
    assert capacity(plan().command) == (32,)
    assert check_gpu().status == "skipped"


@pytest.mark.parametrize(
    ("version", "variables", "status"),
    [
        (13_000, {}, "ok"),
        (12_090, {}, "failed"),
        (12_090, {"VLLM_ENABLE_CUDA_COMPATIBILITY": "1"}, "warning"),
        (12_090, {"PAGEMILL_DEFAULT_MODEL": "cpu"}, "warning"),
    ],
)
def test_doctor_checks_the_driver(insert_card, version, variables, status):
    insert_card(81_000, version)
    with mock.patch.dict(os.environ, variables, clear=True):
        finding = check_gpu()
    assert finding.status == status
    assert ("CUDA 13.0: 104 slots" if status == "ok" else "CUDA 12.9, but") in finding.detail
    assert status == "ok" or "driver 580 or newer" in finding.remedy


def test_the_label_has_the_slots_that_win_on_the_command_line():
    command = fit_vllm([*COMMAND, "--max_num_seqs=9"], Card("A card", 80, (13, 0)))
    assert label_of(labelled(command)).slots == 9


def test_the_setup_changes_with_weights_backend_and_flags_but_not_with_capacity(stand_in, tmp_path):
    def setup(**choices):
        return label_of(plan(CATALOGUE["granite-docling"], **choices).command).setup

    (stand_in.folder / "llama-server").symlink_to("vllm")
    (tuned := tmp_path / "tuned").mkdir()
    (tuned / "model.safetensors").write_text("first")
    setups = [
        setup(),
        setup(weights="acme/tuned"),
        setup(weights=str(tuned)),
        setup(backend="llamacpp"),
        setup(extra=["--quantization", "fp8"]),
    ]
    (tuned / "model.safetensors").write_text("trained again")
    assert len({*setups, setup(weights=str(tuned))}) == len(setups) + 1
    assert setup(slots=99, port=9, host="::") == setups[0]


def test_the_setup_changes_with_the_vllm_that_is_installed(tmp_path, monkeypatch):
    before = label_of(labelled(fit_vllm(COMMAND, None)))
    (tmp_path / "vllm-0.27.1.dist-info").mkdir()
    (tmp_path / "vllm-0.27.1.dist-info/METADATA").write_text("Name: vllm\nVersion: 0.27.1\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert label_of(labelled(fit_vllm(COMMAND, None))) != before


def test_as_a_script_it_needs_only_the_standard_library_and_becomes_the_server(tmp_path):
    (tmp_path / "vllm").write_text('#!/bin/sh\necho "$$ $*"\n')
    (tmp_path / "vllm").chmod(0o755)
    script = [sys.executable, "-I", "-S", fitting.__file__, *COMMAND]
    variables = os.environ | {"PATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": "-1"}

    with subprocess.Popen(script, env=variables, stdout=subprocess.PIPE, text=True) as process:
        notice, ran = process.stdout.read().splitlines()

    assert "no NVIDIA card" in notice
    label = label_in(ran.split())
    assert ran == f"{process.pid} serve a/b --served-model-name a/b {label} --max-num-seqs 32"
