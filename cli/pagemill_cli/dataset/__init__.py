"""Adding a markdown column to a Hugging Face dataset. Needs the extra `dataset`."""

import os

# The libraries read these when they are imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_UPDATE_DOWNLOAD_COUNTS", "0")
