from tests.gait2vid.fuzzing import KINDS, campaign


def test_damaged_files_are_read_or_refused(tmp_path):
    kinds = [kind for kind in KINDS.split() if kind != "mat"]  # each of those costs a process
    counts = campaign(tmp_path, 0, 60, *kinds)
    assert all(counts[kind].keys() == {"read", "refused"} for kind in kinds)
