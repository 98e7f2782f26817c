"""One known walk, saved in every format and with the flaws of real files."""

import logging

import numpy as np
import pytest

from gait2vid.mocap import formats, standardize
from gait2vid.mocap.cohorts import identify
from gait2vid.mocap.formats import find_files
from gait2vid.mocap.marker_table import read_marker_table
from gait2vid.mocap.provenance import terms_of_recording
from gait2vid.mocap.standardize import ReadOptions
from gait2vid.parametric import Walker
from gait2vid.walks import read_walks
from synthgait_data.cards import facts_of
from synthgait_data.errors import SynthGaitError
from tests.gait2vid import recordings as made
from tests.gait2vid.recordings import assert_labels, markers_of, write_bvh, write_c3d

WALKER = Walker(steps=4, heading_deg=130, stoop_posture_mean=0.05, betas=(1.0,) + (0.0,) * 9)
UPPER_BODY = ("stoop_posture_mean", "arm_swing")


@pytest.fixture(scope="module")
def motion(body):
    return WALKER.motion(body)


@pytest.fixture
def markers(motion, body):
    return markers_of(motion, body)


@pytest.fixture
def check(body):
    def check(path, without=(), loose=1.0, **options):
        (walk,) = read_walks(path, body, ReadOptions(**options))
        assert_labels(walk.gait.labels, WALKER, without, loose)
        return walk

    return check


@pytest.fixture
def refused(body):
    def refused(path, cause, **options):
        with pytest.raises(SynthGaitError, match=cause) as caught:
            read_walks(path, body, ReadOptions(**options))
        assert str(caught.value).startswith(f"{path}: ")
        return str(caught.value)

    return refused


@pytest.mark.parametrize(("unit", "scale"), [("mm", 1000), ("m", 1), ("CM", 100)])
def test_units(markers, check, tmp_path, unit, scale):
    check(write_c3d(tmp_path / "walk.c3d", markers, unit, scale))


def test_a_missing_or_wrong_unit_is_asked_for(markers, check, refused, tmp_path):
    unstated = write_c3d(tmp_path / "unstated.c3d", markers, "zz")
    unstated.write_bytes(unstated.read_bytes().replace(b"zz", b"  ", 1))
    refused(unstated, "no unit.*--unit")
    check(unstated, unit="mm")
    refused(write_c3d(tmp_path / "wrong.c3d", markers, "m"), r"legs would be \d+ m long.*--unit")


@pytest.mark.parametrize("axes", [[[0, 1, 0], [0, 0, 1], [1, 0, 0]], [[1, 0, 0], [0, -1, 0], [0, 0, -1]]])
def test_any_up_axis(markers, check, tmp_path, axes):
    check(write_c3d(tmp_path / "walk.c3d", {name: p @ np.array(axes).T for name, p in markers.items()}))


def test_mirrored_axes_are_refused(markers, refused, tmp_path):
    refused(
        write_c3d(tmp_path / "walk.c3d", {name: p * [1, -1, 1] for name, p in markers.items()}),
        "right-handed",
    )


@pytest.mark.parametrize("hidden", [np.nan, 0.0, 9999.999])
def test_occlusions(markers, check, tmp_path, hidden):
    markers["LASI"][30:90] = markers["RTOE"][100:120] = markers["LWRA"][:] = hidden
    check(write_c3d(tmp_path / "walk.c3d", markers))


def test_model_outputs_prefixes_and_repeated_names(markers, check, tmp_path):
    junk = np.random.default_rng(0).normal(0, 40, markers["C7"].shape)
    extras = [("LKneeAngles", junk), ("*1", junk), ("Pat:RKNE", junk * np.nan)]
    points = (
        extras + [(f"Pat:{name.lower()} ", path) for name, path in markers.items()] + [("Pat:LKNE", junk)]
    )
    check(write_c3d(tmp_path / "WALK.c3d", points).rename(tmp_path / "WALK.C3D"))


def test_named_but_empty_markers_give_no_labels(markers, check, tmp_path):
    for name in markers.keys() - made.LOWER_BODY.keys():
        markers[name][:] = np.nan
    check(write_c3d(tmp_path / "walk.c3d", markers), without=UPPER_BODY)


def test_one_arm_gives_no_arm_swing(markers, check, tmp_path):
    for name in ("RWRA", "RWRB", "RFIN"):
        markers[name][60:] = np.nan
    check(write_c3d(tmp_path / "walk.c3d", markers), without=["arm_swing"])


def test_two_passes_through_the_volume_are_two_walks_on_the_files_clock(markers, body, tmp_path):
    away = np.full((150, 3), np.nan)
    take = {name: np.vstack([away, path, away, path]) for name, path in markers.items()}
    walks = read_walks(write_c3d(tmp_path / "take.c3d", take), body)
    assert [walk.motion.start_s for walk in walks] == pytest.approx([1.5, 3 + len(markers["C7"]) / 100])
    for walk in walks:
        assert_labels(walk.gait.labels, WALKER)


def test_two_people_are_refused(markers, refused, tmp_path):
    both = {f"{who}:{name}": path + step for step, who in enumerate("AB") for name, path in markers.items()}
    refused(write_c3d(tmp_path / "two.c3d", both), "more than one person")


def test_a_wrong_rate_is_flagged_and_can_be_corrected(markers, check, body, tmp_path, caplog):
    path = write_c3d(tmp_path / "walk.c3d", markers, rate=200)
    read_walks(path, body)
    assert "outside the usual range" in caplog.text
    check(path, rate_hz=100)


def test_unknown_markers_are_listed_and_can_be_mapped(markers, check, refused, tmp_path):
    own = {name: f"m{number}" for number, name in enumerate(markers)}
    path = write_c3d(tmp_path / "walk.c3d", {f"Jane Doe:{own[name]}": p for name, p in markers.items()})
    assert "Jane" not in refused(path, "m0, m1, m2.*marker,landmark.*--markers")
    rows = [f"{own[name]},{place}" for name, place in made.PLUG_IN_GAIT.items()]
    (tmp_path / "table.csv").write_text("\n".join(["marker,landmark", *rows]))
    check(path, marker_table=read_marker_table(tmp_path / "table.csv"))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffMarker;Landmark\r\n*HEE;Heel\r\n;\r\nC7;C7\r\n",
        'Our lab\n\nnote\tlandmark\tmarker\nx\t"heel"\t"*HEE"\n\t c7 \tC7\nunused\t\tWAND\n',
    ],
)
def test_a_table_as_spreadsheets_save_it(tmp_path, text):
    (tmp_path / "clean.csv").write_text("marker,landmark\n*HEE,heel\nC7,c7\n")
    (tmp_path / "saved.csv").write_bytes(text.encode())
    assert read_marker_table(tmp_path / "saved.csv") == read_marker_table(tmp_path / "clean.csv") != {}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("*HEE,hel", "line 2.*heel"),
        ("LHEE,heel", "needs a side"),
        ("A,c7\nA,t10", "line 3.*another landmark"),
    ],
)
def test_a_wrong_table_names_its_line(tmp_path, rows, cause):
    (tmp_path / "table.csv").write_text(f"marker,landmark\n{rows}\n")
    with pytest.raises(SynthGaitError, match=f"table.csv.*{cause}"):
        read_marker_table(tmp_path / "table.csv")


def test_trc(markers, check, tmp_path):
    markers["LASI"][10:30] = markers["STRN"][50:80] = np.nan
    path = made.write_trc(tmp_path / "walk.trc", markers)
    expected = check(path).gait.labels
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\t\r\n"))
    assert check(path).gait.labels == expected


def as_excel_text(text):
    """Rows padded to one width, quotes, decimal commas and an empty last row, in UTF-16."""
    rows = [line.replace(".", ",").split("\t") for line in [*text.splitlines(), ""]]
    padded = (row + [""] * (max(map(len, rows)) - len(row)) for row in rows)
    lines = ("\t".join(f'"{cell}"' if "," in cell else cell for cell in row) for row in padded)
    return "\r\n".join(lines).encode("utf-16")


@pytest.mark.parametrize(
    "saved",
    [
        as_excel_text,
        lambda text: text.replace("\n", "\r\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode("cp1252"),
    ],
)
def test_text_as_windows_and_spreadsheets_save_it(markers, motion, body, tmp_path, saved):
    paths = [
        made.write_trc(tmp_path / "é 1.trc", markers),
        write_bvh(tmp_path / "é 1.bvh", motion, body),
        made.write_bids(tmp_path / "é 1_motion.tsv", markers, 99.5),
    ]
    clean = [formats.read_file(path, body, ReadOptions()) for path in paths]
    for path in tmp_path.iterdir():
        path.write_bytes(saved(path.read_text()))
    for path, expected in zip(paths, clean, strict=True):
        found = formats.read_file(path, body, ReadOptions())
        assert (found.names, found.rate_hz, found.unit) == (expected.names, expected.rate_hz, expected.unit)
        np.testing.assert_array_equal(found.positions[: len(expected.positions)], expected.positions)
        assert np.isnan(found.positions[len(expected.positions) :]).all()


def test_a_trc_whose_times_contradict_its_rate(markers, check, refused, tmp_path):
    path = made.write_trc(tmp_path / "walk.trc", markers)
    path.write_text(path.read_text().replace("100\t100\t", "120\t120\t", 1))
    refused(path, "two that disagree.*--rate")
    check(path, rate_hz=100)


@pytest.mark.parametrize(
    ("written", "rate"), [("0.0333", 30), ("0.016666", 60), ("0.017", 60), ("0.05", 20), ("0.033367", 29.97)]
)
def test_a_bvh_frame_time_that_was_rounded(motion, body, tmp_path, written, rate):
    path = write_bvh(tmp_path / "walk.bvh", motion, body)
    path.write_text(path.read_text().replace("Time: 0.033333", f"Time: {written}"))
    assert formats.read_file(path, body, ReadOptions()).rate_hz == pytest.approx(rate, rel=1e-4)


def test_a_skeleton_of_no_adults_size_is_not_scaled_unasked(motion, body, refused, tmp_path):
    path = write_bvh(tmp_path / "walk.bvh", motion, body, scale=55)
    refused(path, "no unit.*--unit adult")
    stated = write_c3d(tmp_path / "stated.c3d", markers_of(motion, body))
    labels = [read_walks(stated, body, ReadOptions(unit=unit))[0].gait.labels for unit in (None, "adult")]
    assert labels[0] == labels[1]
    (walk,) = read_walks(path, body, ReadOptions(unit="adult"))
    assert walk.gait.labels["step_length_mean"] == pytest.approx(WALKER.step_length_mean, rel=0.15)


def test_a_small_file_cannot_ask_for_all_the_memory(refused, tmp_path):
    header = "HIERARCHY\nROOT r\n{\nCHANNELS 1 Xposition\n" + "JOINT a\n{\n}\n" * 400
    (tmp_path / "wide.bvh").write_text(header + "}\nMOTION\nFrames: 1\nFrame Time: 0.001\n" + "0\n" * 200_000)
    refused(tmp_path / "wide.bvh", "200,000 frames of 401 points; the limit")
    header = "DataRate\tNumFrames\n100\t1\nFrame#\tTime" + "\tm" * 9000 + "\nX1\n"
    (tmp_path / "wide.trc").write_text(header + "1\n" * 9000)
    refused(tmp_path / "wide.trc", "9,000 frames of 9,000 points; the limit")


def test_a_matlab_file_that_crashes_scipy(markers, refused, tmp_path):
    path = made.write_kiel_mat(tmp_path / "omc_walk.mat", markers, 100)
    doubles = (9).to_bytes(4, "little") + (len(markers) * len(markers["C7"]) * 32).to_bytes(4, "little")
    path.write_bytes(path.read_bytes().replace(doubles, b"\0" + doubles[1:]))  # a type that does not exist
    refused(path, "not a Warmerdam MATLAB file")


def test_a_stray_point_is_a_gap(markers, check, tmp_path):
    markers["LHEE"][50:53] += [0, 40, 2]
    markers["RASI"][90] = [1e5, 0, 1]
    check(write_c3d(tmp_path / "walk.c3d", markers))


@pytest.mark.parametrize(("scale", "unit"), [(100, "cm"), (1, "m"), (1 / 0.056444, "CMU units")])
def test_bvh_scale_comes_from_the_skeleton(motion, body, check, tmp_path, caplog, scale, unit):
    check(write_bvh(tmp_path / "walk.bvh", motion, body, scale, prefix="rig7:"))
    assert f"suggests {unit} " in caplog.text


@pytest.mark.parametrize("rate", [30, 120])
def test_an_added_t_pose_is_left_out(motion, body, check, tmp_path, rate):
    walk = check(write_bvh(tmp_path / "walk.bvh", made.at_rate(motion, rate), body, t_pose=True))
    assert walk.motion.start_s == pytest.approx(1 / rate)


@pytest.mark.parametrize(
    ("width", "rate_key"), [(72, "mocap_framerate"), (156, "mocap_framerate"), (165, "mocap_frame_rate")]
)
def test_amass(motion, check, tmp_path, width, rate_key):
    dense = made.at_rate(motion, 120)
    poses = np.pad(dense.poses[:, :22].reshape(-1, 66), ((0, 0), (0, width - 66)), constant_values=0.3)
    pickled = np.array([{"LHEE": 1}], object)
    np.savez(
        tmp_path / "a.npz",
        poses=poses,
        trans=dense.trans,
        betas=np.ones(16),
        marker_meta=pickled,
        **{rate_key: 120},
    )
    assert check(tmp_path / "a.npz").motion.betas[0] == pytest.approx(1, abs=0.3)


def test_amass_files_without_a_motion_or_a_rate(motion, check, refused, tmp_path):
    np.savez(tmp_path / "shape.npz", betas=np.zeros(16), gender="male")
    refused(tmp_path / "shape.npz", "no motion")
    np.savez(tmp_path / "mano.npz", poses=np.zeros((90, 48)), trans=np.zeros((90, 3)), mocap_framerate=30)
    refused(tmp_path / "mano.npz", "SMPL-H")
    np.savez(tmp_path / "rateless.npz", poses=motion.poses, trans=motion.trans)
    refused(tmp_path / "rateless.npz", "no frame rate")
    check(tmp_path / "rateless.npz", rate_hz=30)


def test_our_own_motion_is_not_fitted_again(motion, check, tmp_path):
    motion.save(tmp_path / "walk.npz")
    np.testing.assert_allclose(check(tmp_path / "walk.npz").motion.poses, motion.poses, atol=1e-6)


def test_cohort_look_alikes(motion, body, check, tmp_path):
    kiel = markers_of(motion, body, made.WARMERDAM, rate=200)
    kiel["start_1"] = np.ones_like(kiel["l_toe"])
    santos = markers_of(motion, body, made.SANTOS)
    santos["head_imu"] = santos["fal_L"] + 0.05
    paths = {
        "HOA001": write_c3d(tmp_path / "Patients/HOA001/M0/gait/gait03.c3d", markers_of(motion, body)),
        "pp002": made.write_kiel_mat(tmp_path / "pp002/optical/omc_walk_preferred.mat", kiel, 200),
        "user01": write_c3d(tmp_path / "raw_data/user01/capture_user01_day1_0001_qtm.c3d", santos),
    }
    for subject, header in (("pp001", True), ("pp003", False)):
        name = f"sub-{subject}/motion/sub-{subject}_task-walkPreferred_tracksys-omc_motion.tsv"
        paths[subject] = made.write_bids(tmp_path / name, kiel, 200, header)
    for stray in ("participants.tsv", "._gait03.c3d", "sub-pp001_task-tug_tracksys-imu_motion.tsv"):
        (tmp_path / stray).write_text("not a recording")
    assert {identify(path).subject: path for path in find_files([tmp_path])} == paths
    for subject, path in paths.items():
        check(path, without=UPPER_BODY if subject == "user01" else (), loose=1.5)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("x/2014001_C4_05.c3d", ("2014001", False, "schreiber", "C4", None)),
        ("user07/capture_user07_day2_0003_qtm.c3d", ("user07", False, "santos", None, "day2")),
        ("Patients/HOA001/M6/gait/gait03.c3d", ("HOA001", False, "bertaux", "gait", "M6")),
        ("Controls/hea012/gait/gait03.c3d", ("HEA012", False, "bertaux", "gait", None)),
        ("P03_S01_SlowGait_02.c3d", ("P03", False, "grouvel", "SlowGait", "S01")),
        ("sub-pp001_task-walkFast_tracksys-omc_motion.tsv", ("pp001", False, "warmerdam", "walkFast", None)),
        ("pp002/optical/omc_walk_slow.mat", ("pp002", False, "warmerdam", "walk_slow", None)),
        ("lab_s01_fast.c3d", ("lab_s01", True, None, None, None)),
        ("Subject3/s2/trial1.c3d", ("subject3", True, None, None, None)),
        ("Ada/walk01.c3d", ("ada", True, None, None, None)),
        ("AB01/Session 1/Walk 01.c3d", ("ab01", True, None, None, None)),
        ("Ada/pre_01.c3d", ("ada", True, None, None, None)),
        ("rub001/0005_normal_walk1_poses.npz", ("rub001", True, None, None, None)),
        ("lab/Ada02.c3d", ("ada", True, None, None, None)),
        ("lab/Ada02_fast.c3d", ("ada", True, None, None, None)),
        ("lab/HC01.c3d", ("hc01", True, None, None, None)),
        ("lab/HC01_fast.c3d", ("hc01", True, None, None, None)),
        ("lab/off/002.c3d", ("002", True, None, None, None)),
        ("p1s2/MoCap/p1s2.c3d", ("p1", False, "gpjatk", "s2", None)),
        ("lab/p1s2.c3d", ("p1", True, None, None, None)),
        ("ada_walk2.c3d", ("ada", True, None, None, None)),
    ],
)
def test_subjects(tmp_path, name, expected):
    assert tuple(vars(identify(tmp_path / name)).values()) == expected


def test_a_name_alone_does_not_bind_a_file_to_gpjatks_terms(markers, tmp_path):
    terms = facts_of("gpjatk").terms
    assert terms_of_recording(write_c3d(tmp_path / "own/p1s1.c3d", markers)) == ""
    assert terms_of_recording(write_c3d(tmp_path / "p1s1/MoCap/p1s1.c3d", markers)) == terms
    with_outputs = markers | {f"Angle{number}": markers["C7"] for number in range(152)}
    assert terms_of_recording(write_c3d(tmp_path / "copied/p1s1.c3d", with_outputs)) == terms


def test_a_subject_pattern(tmp_path):
    assert identify(tmp_path / "2024_ada_1.c3d", r"\d+_([a-z]+)_\d\.c3d").subject == "ada"
    with pytest.raises(SynthGaitError, match="finds no subject"):
        identify(tmp_path / "other.c3d", r"(nobody)")
    with pytest.raises(SynthGaitError, match="regular expression"):
        identify(tmp_path / "other.c3d", "(")


@pytest.mark.parametrize("kept", [0.0, 0.001, 0.01, 0.5, 0.97])
@pytest.mark.parametrize("suffix", [".c3d", ".bvh", ".trc", ".npz"])
def test_a_cut_file_is_never_read_as_a_shorter_walk(markers, motion, body, refused, tmp_path, suffix, kept):
    path = tmp_path / f"walk{suffix}"
    {
        ".c3d": lambda: write_c3d(path, markers),
        ".bvh": lambda: write_bvh(path, motion, body),
        ".trc": lambda: made.write_trc(path, markers),
        ".npz": lambda: motion.save(path),
    }[suffix]()
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    refused(path, "cut short|not a whole|not a readable" if kept else "empty")


@pytest.mark.parametrize("suffix", [".c3d", ".bvh", ".trc", ".npz", ".mat", ".tsv", ".txt"])
def test_a_file_that_is_not_motion_capture(refused, tmp_path, suffix):
    (tmp_path / f"notes{suffix}").write_text("Patient walked well.\n" * 100)
    refused(tmp_path / f"notes{suffix}", "it is not a")
    refused(tmp_path / f"absent{suffix}", "no such file")


def test_limits(markers, refused, tmp_path, monkeypatch):
    path = write_c3d(tmp_path / "walk.c3d", markers)
    refused(path, "outside 10–2000 Hz", rate_hz=0)
    monkeypatch.setattr(standardize, "MAX_DURATION_S", 1)
    refused(path, "minutes; the limit")
    monkeypatch.setattr(formats, "MAX_FILE_BYTES", 1000)
    refused(path, "GiB; the limit")


def test_a_bad_stretch_costs_only_itself(markers, body, tmp_path, caplog):
    away = np.full((50, 3), np.nan)
    take = {name: np.vstack([np.repeat(path[:1], 100, axis=0), away, path]) for name, path in markers.items()}
    with caplog.at_level(logging.WARNING):
        assert len(read_walks(write_c3d(tmp_path / "take.c3d", take), body)) == 1
    assert "a part is left out, as it has no steps" in caplog.text


def test_a_lost_marker_that_repeats_its_last_position_is_a_gap(markers, check, tmp_path):
    for name in ("LWRA", "LWRB", "LFIN"):
        markers[name][-45:] = markers[name][-45]
    check(write_c3d(tmp_path / "walk.c3d", markers), without=["arm_swing"])


def test_swapped_markers_are_named(markers, refused, tmp_path):
    markers["LKNE"], markers["RKNE"] = markers["RKNE"], markers["LKNE"]
    refused(write_c3d(tmp_path / "walk.c3d", markers), "miss (left|right)_knee_lateral")


def test_linked_folders_are_searched_and_a_broken_link_is_not_passed_over(tmp_path):
    for folder in ("given", "elsewhere"):
        (tmp_path / folder).mkdir()
    (tmp_path / "elsewhere/walk.c3d").touch()
    (tmp_path / "given/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "given/broken.c3d").symlink_to(tmp_path / "gone")
    assert find_files([tmp_path / "given"]) == [
        tmp_path / "given/broken.c3d",
        tmp_path / "given/linked/walk.c3d",
    ]


def test_an_npz_without_frames(refused, tmp_path):
    np.savez(tmp_path / "walk.npz", poses=np.zeros((0, 72)), trans=np.zeros((0, 3)), mocap_framerate=30)
    refused(tmp_path / "walk.npz", "holds no motion")
