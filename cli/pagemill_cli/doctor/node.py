"""Checks of this machine: its settings, its fonts, its GPU and its model server."""

import os
import subprocess
from contextlib import closing, suppress

from pagemill_cli.doctor.finding import Finding
from pagemill_core.errors import SetupError
from pagemill_core.settings import NodeSettings, Settings, load_settings
from pagemill_worker.decoding.pdf.fonts import has_cjk_font
from pagemill_worker.model_client.client import ModelClient
from pagemill_worker.model_client.errors import ServerDown
from pagemill_worker.model_client.slots import Slots
from pagemill_worker.profiles.catalogue import load_catalogue
from pagemill_worker.profiles.profile import CUDA_VERSION, LEAST_DRIVER, VLLM_VERSION
from pagemill_worker.sidecar.fitting import find_card


def check_settings() -> Finding:
    try:
        settings = load_settings(Settings)
        load_catalogue(settings.profiles_file).require(settings.default_model)
    except SetupError as error:
        remedy = "Run this with the service's own environment, or beside a running `pagemill up`."
        return Finding("settings", "failed", error.detail, remedy)
    return Finding("settings", "ok", f"Valid, with {settings.default_model} as the default model.")


def check_server(settings: NodeSettings, url: str, model: str | None) -> Finding:
    try:
        profile = load_catalogue(settings.profiles_file).require(model or settings.default_model)
        with closing(
            ModelClient(url, api_key=settings.server_api_key, timeout_seconds=10, slots=Slots(1))
        ) as server:
            server.check(profile)
    except ServerDown as outage:
        remedy = "Wait if the model is loading. Else start `pagemill sidecar`, or correct --server."
        return Finding("server", "failed", outage.detail, remedy)
    except SetupError as error:
        return Finding("server", "failed", error.detail)
    return Finding("server", "ok", f"It serves {profile.weights}.")


def check_gpu() -> Finding:
    if (card := find_card()) is None:
        return Finding("gpu", "skipped", "CUDA sees no card here. Run this on the GPU's host.")
    if card.cuda_version >= CUDA_VERSION:
        return Finding("gpu", "ok", f"{card}: {card.slots} slots by default.")
    # With it, vLLM loads the newer driver library that data-centre cards accept.
    is_bridged = os.environ.get("VLLM_ENABLE_CUDA_COMPATIBILITY", "").lower() in ("1", "true")
    return Finding(
        "gpu",
        "failed" if _default_model_needs_vllm() and not is_bridged else "warning",
        f"{card}, but vLLM {VLLM_VERSION} is built for CUDA {CUDA_VERSION[0]}.",
        f"Install NVIDIA's driver {LEAST_DRIVER} or newer. docs/deployment.md has other ways.",
    )


def _default_model_needs_vllm() -> bool:
    with suppress(SetupError):  # The check of the settings reports it.
        settings = load_settings(NodeSettings)
        profile = load_catalogue(settings.profiles_file).require(settings.default_model)
        return profile.backend == "vllm"
    return True


def check_fonts() -> Finding:
    try:
        if has_cjk_font():
            return Finding("fonts", "ok", "Chinese, Japanese and Korean text can be drawn.")
    except subprocess.SubprocessError:
        return Finding("fonts", "failed", "PDFium cannot draw a page.", "Reinstall pypdfium2.")
    return Finding(
        "fonts",
        "warning",
        "Chinese, Japanese and Korean text is left blank where a PDF does not embed its font.",
        "Install Noto CJK (Debian and Ubuntu: fonts-noto-cjk) wherever workers run.",
    )
