"""Keeps every test away from the user's caches, credentials and the network."""

import json
import os
import tempfile
from pathlib import Path

import pytest

# Kept in the environment, because pytest-xdist's workers inherit the changes below.
_USERS_HUB_SETTINGS = "SYNTHGAIT_TESTS_HUB_SETTINGS"
_HUB_SETTINGS = ("HF_ENDPOINT", "HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE")
os.environ.setdefault(
    _USERS_HUB_SETTINGS, json.dumps({n: os.environ[n] for n in _HUB_SETTINGS if n in os.environ})
)

# Libraries read these when first imported, so they are set before any test module loads.
# Nothing listens on port 9; tests that need a Hub start a stand-in and point at that.
_HOME = tempfile.TemporaryDirectory(prefix="synthgait-tests-")
os.environ.update(
    HF_ENDPOINT="http://127.0.0.1:9",
    HF_HOME=f"{_HOME.name}/huggingface",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_UPDATE_DOWNLOAD_COUNTS="0",
    SYNTHGAIT_CACHE=f"{_HOME.name}/synthgait",
    AWS_ACCESS_KEY_ID="made-up",
    AWS_SECRET_ACCESS_KEY="made-up",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    SYNTHGAIT_PATHOLOGICAL_GAIT_URL="http://127.0.0.1:9/archive.zip",
    OMP_NUM_THREADS="1",  # the tests run side by side already
    RAY_USAGE_STATS_ENABLED="0",
    NO_PROXY="127.0.0.1,localhost",
)
for _name in ("HF_TOKEN", "HF_HUB_OFFLINE", "HF_HUB_CACHE", "HF_DATASETS_CACHE"):
    os.environ.pop(_name, None)


@pytest.fixture(autouse=True)
def synthgait_cache(tmp_path_factory, monkeypatch):
    """An empty package cache for each test."""
    path = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("SYNTHGAIT_CACHE", str(path))
    return path


@pytest.fixture(scope="session")
def shared():
    """Real recordings that may not be redistributed, in `shared` beside the checkout."""
    path = Path(__file__).resolve().parents[2] / "shared"
    if not path.is_dir():
        pytest.skip(f"needs the recordings in {path}")
    return path


@pytest.fixture(scope="session")
def model_download_environment():
    """An environment with the user's own Hub settings, for a subprocess that downloads a public model."""
    others = {name: value for name, value in os.environ.items() if name not in _HUB_SETTINGS}
    return others | json.loads(os.environ[_USERS_HUB_SETTINGS])
