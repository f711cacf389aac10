"""Checks of this machine: its settings, its fonts and a model server that it should reach."""

import subprocess
from contextlib import closing

from pagemill.doctor.finding import Finding
from pagemill_core.errors import SetupError
from pagemill_core.settings import NodeSettings, Settings, load_settings
from pagemill_worker.documents.fonts import has_cjk_font
from pagemill_worker.inference.errors import ServerDown
from pagemill_worker.inference.server import ModelServer
from pagemill_worker.inference.slots import Slots
from pagemill_worker.profiles.catalogue import load_catalogue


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
            ModelServer(url, api_key=settings.server_api_key, timeout_seconds=10, slots=Slots(1))
        ) as server:
            server.check(profile)
    except ServerDown as outage:
        remedy = "Wait if the model is loading. Else start `pagemill sidecar`, or correct --server."
        return Finding("server", "failed", outage.detail, remedy)
    except SetupError as error:
        return Finding("server", "failed", error.detail)
    return Finding("server", "ok", f"It serves {profile.weights}.")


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
