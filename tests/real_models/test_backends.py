import pytest
import requests

from tests.real_models.strip import STRIP, assert_granite_read, assert_recognised

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(3600)]


def assert_needs_its_key(sidecar):
    reply = requests.post(f"{sidecar.url}/v1/chat/completions", json={}, timeout=60)
    assert reply.status_code == 401


def test_vllm_reads_a_page_with_granite_docling(run_sidecar, convert):
    # Without a GPU there are no graphs to capture, and compiling takes minutes.
    extra = ["--dtype", "float32", "--enforce-eager"]
    with run_sidecar("granite-docling", "vllm", "--slots", 2, "--", *extra) as sidecar:
        assert_needs_its_key(sidecar)
        assert sidecar.info().slots == 2
        assert_granite_read(convert(sidecar, STRIP))


def test_llamacpp_reads_a_page_with_granite_docling(run_sidecar, convert, installed):
    flags = ["--slots", 2, "--weights", installed / "gguf"]
    extra = ["-fa", "off", "-ctk", "f32", "-ctv", "f32"]
    with run_sidecar("granite-docling", "llamacpp", *flags, "--", *extra) as sidecar:
        assert_needs_its_key(sidecar)
        assert sidecar.info().slots == 2
        assert_granite_read(convert(sidecar, STRIP))


def test_instruct_reads_a_page_with_a_general_chat_model(run_sidecar, convert):
    weights = "HuggingFaceTB/SmolVLM-256M-Instruct"
    with run_sidecar("instruct", "transformers", "--weights", weights) as sidecar:
        assert_recognised(convert(sidecar, STRIP, prompt="Transcribe the text.", temperature=0))
