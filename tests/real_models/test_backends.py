import pytest
import requests
from rapidfuzz import fuzz

from tests.support.documents import text_pdf

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(3600)]

TEXT = "The ferry left Oslo on 14 March with 2,750 crates of pears."
# A model's time grows with the image's area, counted in tiles.
STRIP = text_pdf([TEXT], size=(612, 150))


def assert_recognised(page):
    assert (page["status"], page["method"], page["warnings"]) == ("succeeded", "model", []), page
    assert fuzz.ratio(page["markdown"].strip(), TEXT) >= 95, page["markdown"]
    assert "2,750" in page["markdown"]
    assert page["usage"]["completion_tokens"] > 0


def assert_granite_read(page):
    assert_recognised(page)
    # Boxes are special tokens, which each server must be told not to hide.
    assert page["blocks"][0]["bbox"]


def assert_needs_its_key(sidecar):
    reply = requests.post(f"{sidecar.url}/v1/chat/completions", json={}, timeout=60)
    assert reply.status_code == 401


def test_vllm_reads_a_page_with_granite_docling(run_sidecar, convert):
    # Without a GPU there are no graphs to capture, and compiling takes minutes.
    extra = ["--dtype", "float32", "--enforce-eager"]
    with run_sidecar("granite-docling", "vllm", "--slots", 2, "--", *extra) as sidecar:
        assert_needs_its_key(sidecar)
        assert_granite_read(convert(sidecar, STRIP))


def test_llamacpp_reads_a_page_with_granite_docling(run_sidecar, convert, installed):
    flags = ["--slots", 2, "--weights", installed / "gguf"]
    extra = ["-fa", "off", "-ctk", "f32", "-ctv", "f32"]
    with run_sidecar("granite-docling", "llamacpp", *flags, "--", *extra) as sidecar:
        assert_needs_its_key(sidecar)
        assert_granite_read(convert(sidecar, STRIP))


def test_instruct_reads_a_page_with_a_general_chat_model(run_sidecar, convert):
    weights = "HuggingFaceTB/SmolVLM-256M-Instruct"
    with run_sidecar("instruct", "transformers", "--weights", weights) as sidecar:
        assert_recognised(convert(sidecar, STRIP, prompt="Transcribe the text.", temperature=0))


def test_transformers_reads_a_page_with_granite_docling(run_sidecar, convert):
    with run_sidecar("granite-docling", "transformers") as sidecar:
        assert_granite_read(convert(sidecar, STRIP))
