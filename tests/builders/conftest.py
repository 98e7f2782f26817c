import pytest

from tests.data.conftest import synthgait, waits  # noqa: F401 (fixtures)


@pytest.fixture(autouse=True)
def no_github(monkeypatch):
    """Nothing listens on port 9."""
    monkeypatch.setenv("SYNTHGAIT_PATHOLOGICAL_GAIT_URL", "http://127.0.0.1:9/archive.zip")
