import os

import pytest

from tests.gait2vid.fuzzing import KINDS, campaign


@pytest.mark.parametrize("kind", KINDS.split())
def test_damaged_files_are_read_or_refused(tmp_path, kind):
    seed = f"stress {os.environ.get('STRESS_SEED', '0')}"
    counts = campaign(tmp_path, seed, 100 if kind == "mat" else 2000, kind)
    assert counts[kind].keys() == {"read", "refused"}
