import pytest

from tests.cli.commands.hub import MockHub
from tests.client.conftest import client, relay, workplace  # noqa: F401


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """The only Hub that the libraries know of, with their caches out of the user's way."""
    with MockHub() as hub:
        monkeypatch.setenv("HF_TOKEN", "hf_test")
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        for name, value in {
            "huggingface_hub.constants.ENDPOINT": hub.url,
            "huggingface_hub.hf_api.api.endpoint": hub.url,
            "huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE": template,
            "huggingface_hub.constants.HF_HUB_CACHE": str(tmp_path / ".hub"),
            "huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY": True,
            "huggingface_hub.constants.HF_HUB_DISABLE_XET": True,
            "huggingface_hub.constants.HF_HUB_OFFLINE": False,
            "datasets.config.HF_ENDPOINT": hub.url,
            "datasets.config.HF_DATASETS_CACHE": tmp_path / ".datasets",
            "datasets.config.DOWNLOADED_DATASETS_PATH": tmp_path / ".datasets/downloads",
            "datasets.config.EXTRACTED_DATASETS_PATH": tmp_path / ".datasets/extracted",
            "datasets.config.HF_HUB_OFFLINE": False,
            # It would ask the viewer, which has a host of its own.
            "datasets.config.USE_PARQUET_EXPORT": False,
            "datasets.config.HF_UPDATE_DOWNLOAD_COUNTS": False,
        }.items():
            monkeypatch.setattr(name, value)
        yield hub
