import pytest

from tests.builders.fuzzing import TARGETS
from tests.data.fuzzing import only_refuses


@pytest.mark.parametrize("target", TARGETS)
def test_a_mutated_file_is_read_or_refused(target, tmp_path):
    only_refuses(*TARGETS[target](tmp_path), count=150)
