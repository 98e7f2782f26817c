"""Our C3D reader against ezc3d, and on files that are too long for that."""

import struct

import ezc3d
import numpy as np
import pytest

from gait2vid.mocap.c3d import read_c3d, read_vertical_forces
from gait2vid.mocap.recording import MocapError
from tests.gait2vid.recordings import write_c3d


def assert_as_ezc3d(path):
    theirs, ours = ezc3d.c3d(str(path), extract_forceplat_data=True), read_c3d(path)
    points, group = theirs["data"]["points"][:3].T, theirs["parameters"]["POINT"]
    unseen = theirs["data"]["meta_points"]["residuals"].T < 0
    np.testing.assert_allclose(ours.positions, np.where(unseen, np.nan, points), rtol=1e-6)
    assert ours.names == list(theirs.c3d_swig.pointNames())[: points.shape[1]]
    assert (ours.rate_hz, [ours.unit]) == (group["RATE"]["value"][0], group["UNITS"]["value"])
    if plates := theirs["data"]["platform"]:
        forces, rate_hz = read_vertical_forces(path)
        assert rate_hz == theirs["header"]["analogs"]["frame_rate"]
        for force, plate in zip(forces, plates, strict=True):
            corners = plate["corners"].T
            normal = np.cross(corners[1] - corners[0], corners[3] - corners[0])
            expected = normal / np.linalg.norm(normal) @ plate["force"]
            np.testing.assert_allclose(np.abs(force), np.abs(expected), rtol=1e-6, atol=1e-6)
    return len(plates)


def test_real_files_of_intel_and_dec_in_floats_and_integers(shared):
    assert sum(map(assert_as_ezc3d, (shared / "data/mocap").glob("*.c3d"))) > 50


@pytest.mark.parametrize(("kind", "width"), [(1, 6), (2, 6), (3, 8), (4, 6)])
def test_each_type_of_plate_beside_300_points(tmp_path, kind, width):
    rng, c3d = np.random.default_rng(kind), ezc3d.c3d()
    point, analog, plate = (c3d["parameters"][name] for name in ("POINT", "ANALOG", "FORCE_PLATFORM"))
    point["RATE"]["value"], point["UNITS"]["value"], analog["RATE"]["value"] = [50], ["mm"], [200]
    point["LABELS"]["value"] = [f"m{number}" for number in range(300)]
    analog["LABELS"]["value"] = [f"a{number}" for number in range(17)]
    analog["SCALE"]["value"] = rng.uniform(0.5, 2, 17)
    c3d["data"]["points"] = np.where(rng.random((300, 9)) < 0.1, np.nan, rng.normal(size=(3, 300, 9)))
    c3d["data"]["analogs"] = rng.normal(size=(1, 17, 36))
    plate["USED"]["value"], plate["TYPE"]["value"] = [2], [kind] * 2
    plate["CHANNEL"]["value"] = 1 + rng.permutation(17)[: 2 * width].reshape(width, 2)
    plate["ORIGIN"]["value"] = np.zeros((3, 2))
    plate["CORNERS"]["value"] = np.dstack([[[1.0, 0, 0, 1], [1, 1, 0, 0], [0, 0, 0, 0]]] * 2)
    if kind == 4:
        plate["CAL_MATRIX"]["value"] = rng.normal(size=(width, width, 2))
    c3d.write(str(tmp_path / "walk.c3d"))
    assert assert_as_ezc3d(tmp_path / "walk.c3d") == 2


def test_big_endian_integers(tmp_path):
    def record(group, name, value):
        return struct.pack(f">bb{len(name)}sH", len(name), group, name, 2 + len(value)) + value

    header = struct.pack(">BBHHHHHfHHf", 2, 0x50, 1, 0, 1, 2, 0, 0.5, 3, 0, 60)
    section = bytes([1, 0x50, 1, 86]) + record(1, b"LABELS", b"\xff\2\3\1C7 \0") + record(-1, b"POINT", b"\0")
    frames = struct.pack(">8h", 2, -4, 600, 0, 1, 1, 2, -1)
    (tmp_path / "sgi.c3d").write_bytes(header.ljust(512, b"\0") + section.ljust(512, b"\0") + frames)
    found = read_c3d(tmp_path / "sgi.c3d")
    assert (found.names, found.rate_hz) == (["C7"], 60)
    np.testing.assert_array_equal(found.positions[:, 0], [[1, -2, 300], [np.nan] * 3])


@pytest.mark.parametrize("last", [0xFFFF, 70_000 % 0x10000])
def test_more_frames_than_the_header_can_count(tmp_path, last):
    track = np.arange(210_000.0).reshape(-1, 3)
    data = bytearray(write_c3d(tmp_path / "long.c3d", {"LHEE": track}, scale=1).read_bytes())
    data[8:10] = last.to_bytes(2, "little")
    (tmp_path / "long.c3d").write_bytes(data)
    positions = read_c3d(tmp_path / "long.c3d").positions[:, 0]
    np.testing.assert_array_equal(positions[:70_000], track)
    assert not positions[70_000:].any()  # the last block's padding, which counts as unseen


def test_a_long_file_that_states_its_length_and_is_cut(tmp_path):
    c3d = ezc3d.c3d(str(write_c3d(tmp_path / "long.c3d", {"LHEE": np.ones((9, 3))})))
    c3d.add_parameter("TRIAL", "ACTUAL_END_FIELD", [0, 0])
    c3d["parameters"]["TRIAL"]["ACTUAL_END_FIELD"] |= {"type": 2, "value": np.array([4464, 1])}
    c3d.write(str(tmp_path / "long.c3d"))
    data = (tmp_path / "long.c3d").read_bytes()
    (tmp_path / "long.c3d").write_bytes(data[:8] + b"\xff\xff" + data[10:] + bytes(16 * 66_000))
    with pytest.raises(MocapError, match="of its 70000 frames"):
        read_c3d(tmp_path / "long.c3d")
