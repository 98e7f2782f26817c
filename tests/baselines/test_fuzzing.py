"""A short round of each fuzzer. Some inputs must get through, or only the first check would be tried."""

import random

from tests.baselines.fuzzing import fuzz_checkpoints, fuzz_meshes, fuzz_tables


def test_tables(rows, tmp_path):
    assert 0 < fuzz_tables(rows, tmp_path, random.Random(0), 30) < 30


def test_smpl_files(rows, tmp_path):
    assert 0 < fuzz_meshes(rows, tmp_path, random.Random(0), 60) < 60


def test_checkpoints(rows, smoke_run, tmp_path):
    assert 0 < fuzz_checkpoints(rows, smoke_run, tmp_path, random.Random(0), 40) < 40
