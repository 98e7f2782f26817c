import shutil

import numpy as np
import pytest
from datasets import Dataset

from gait2vid.body import load_body
from gait2vid.motion import Motion
from gait2vid.parametric import Walker
from gait2vid.walks import Walk
from synthgait_builders import gpjatk_vace
from synthgait_builders.gpjatk import build_gpjatk
from synthgait_builders.gpjatk_layout import FILE_PATTERN, find_sequences
from synthgait_builders.raw import raw_files
from synthgait_builders.tsai import TsaiCamera
from synthgait_data import LABELS, SynthGaitError, load_dataset, load_manifest, prepare_dataset
from synthgait_data.gait.skeleton import Joint
from synthgait_data.video import Recipe
from tests.builders.gpjatk_lookalike import LENS, Sequence, calibration_xml, project, write_gpjatk
from tests.data.standins.samples import folder_contents
from tests.gait2vid.recordings import assert_labels

WORKED = LENS | {"tx": 20, "ty": 600, "tz": 3400, "rx": 3.141593, "ry": 1.35, "rz": 1.570796}
SEQUENCES = {
    sequence.name: sequence
    for sequence in (
        Sequence("p1s1", Walker(steps=4)),
        Sequence("p6s3", Walker(100, 0.55, 0.15, 0.08, 0.2, steps=4), offset=-37),
        Sequence("p26s6", Walker(120, 0.6, 0.09, 0.03, 0.5, steps=4), start=123),
        Sequence("p26s10", Walker(steps=1), has_mocap=False),
    )
}


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    root = tmp_path_factory.mktemp("download")
    write_gpjatk(root / "GPJATK/GPJATK", SEQUENCES.values(), load_body())
    (root / "GPJATK/GPJATK/Sequences/p1s1/Images/._c1_0060.avi").write_bytes(b"Finder")
    return root


@pytest.fixture(scope="module")
def built(raw, tmp_path_factory):
    before = folder_contents(raw)
    report = build_gpjatk(raw, tmp_path_factory.mktemp("built") / "benchmark", workers=2)
    assert folder_contents(raw) == before
    return report


@pytest.fixture(scope="module")
def rows(built):
    return {row["key"]: row for row in load_dataset(built.out, split="test")}


def test_the_worked_projection():
    camera = TsaiCamera.parse(calibration_xml("c1", WORKED).encode())
    assert camera.project(np.array([[0, 1.5, 1.0]]))[0] == pytest.approx([737.90, 206.38], abs=0.005)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1250"])
def test_a_calibration_and_a_list_saved_on_windows_are_the_same(encoding, tmp_path):
    xml = calibration_xml("Łódź", WORKED)
    saved = xml.replace(".", ",").replace('"1,0"', '"1.0"').replace("\n", "\r\n").encode(encoding)
    assert TsaiCamera.parse(saved).to_json() == TsaiCamera.parse(xml.encode()).to_json()
    (tmp_path / "ListOfSequences.txt").write_text(
        "Łódź\r\n* P1S2 start frame: 9, frames offset: -3", encoding
    )
    with raw_files(tmp_path, FILE_PATTERN, "files") as files:
        (found,) = find_sequences(files, tmp_path)
    assert (found.name, found.listed_start, found.offset) == ("p1s2", 9, -3)


@pytest.mark.parametrize("kappa1", [-3e-7, 0, 9e-7])
def test_projection_agrees_with_the_equations(kappa1):
    numbers, points = WORKED | {"kappa1": kappa1}, np.random.default_rng(0).uniform(-1, 1.3, (200, 3))
    camera = TsaiCamera.parse(calibration_xml("c1", numbers).encode())
    np.testing.assert_allclose(camera.project(points), project(numbers, points * 1000), atol=0.01)
    assert np.isnan(camera.project(np.array([[9.0, 0, 1]]))).all()


def test_views_come_from_the_geometry_and_sequences_without_mocap_are_reported(built, rows):
    views = {walk: [row["view"] for row in rows.values() if row["walk"] == walk] for walk in SEQUENCES}
    assert views == {
        "p1s1": ["side", "back", "side", "front"],
        "p6s3": ["side", "front", "side", "back"],
        "p26s6": ["oblique"] * 4,
        "p26s10": [],
    }
    assert built.skipped == {"p26s10": "it has no MoCap (MoCap/pXsY.c3d)"}
    assert built.notes == ["this copy gives 12 videos; the benchmark has 608."]
    assert (rows["p26s6_c1"]["subject"], rows["p26s6_c1"]["clothes"]) == ("p26", "changed")


def test_labels_and_strikes_are_those_of_the_videos_span(rows):
    for row in rows.values():
        sequence = SEQUENCES[row["walk"]]
        assert_labels(row, sequence.walker)
        strikes = np.sort(row["left_heel_strikes_s"] + row["right_heel_strikes_s"]) - row["video_start_s"]
        assert len(strikes) >= 4
        assert np.abs(strikes[:, None] - sequence.strikes_s).min(axis=1).max() < 0.03
    row = rows["p6s3_c1"]
    again = Walk.of(Motion.from_arrays(row["smpl"].load()), load_body()).gait.labels
    assert again == {name: row[name] for name in again}


def test_projected_joints_lie_on_the_video_despite_offsets_and_distortion(raw, rows):
    for row in rows.values():
        arrays, truth = row["arrays"].load(), SEQUENCES[row["walk"]].joints_2d[row["camera_name"]]
        assert np.linalg.norm(arrays["joints_2d"] - truth, axis=-1).mean() < 2, row["key"]
        assert (arrays["boxes"][:, None, :2] < truth + 2).all() and (
            truth - 2 < arrays["boxes"][:, None, 2:]
        ).all()
    row, frames = rows["p6s3_c1"], range(0, 60, 10)
    dots = [np.argwhere(frame[..., 0] > 200).mean(axis=0)[::-1] for frame in row["video"].frames(frames)]
    assert np.abs(row["arrays"].load()["joints_2d"][frames, Joint.LEFT_ANKLE] - dots).max() < 3
    assert row["video"].read() == (raw / "GPJATK/GPJATK/Sequences/p6s3/Images/c1_0060.avi").read_bytes()


def test_faults_are_named_and_a_second_run_adds_what_was_mended(raw, tmp_path, synthgait, caplog):
    with pytest.raises(SynthGaitError, match=r"zenodo.*synthgait build gpjatk"):
        load_dataset("gpjatk")
    copy = shutil.copytree(raw / "GPJATK/GPJATK", tmp_path / "raw", ignore=shutil.ignore_patterns("p26*"))
    # A straight walk under a diagonal one's number, which the cross-check must notice.
    folder = (copy / "Sequences/p1s1").rename(copy / "Sequences/p1s2")
    listing = copy / "ListOfSequences.txt"
    listing.write_bytes(listing.read_bytes().replace(b"p1s1", b"p1s2"))
    (folder / "Calibration/c2.xml").rename(tmp_path / "c2.xml")
    (folder / "Calibration/c3.xml").write_text("<Camera><Intrinsic focal='5'/></Camera>")
    video = folder / "Images/c4_0060.avi"
    video.write_bytes(video.read_bytes()[:20_000])
    (copy / "Sequences/p6s3/MoCap/p6s3.c3d").write_bytes(b"not a recording" * 100)

    command = ("build", "gpjatk", copy, "--out", tmp_path / "out", "--workers", 1)
    assert "kept 1 samples" in synthgait(*command)[1]
    for message in (
        "c2_0060.avi: its camera file p1s2/Calibration/c2.xml is missing",
        "c3.xml: it is not a Tsai calibration: it lacks 'kappa1'",
        "c4_0060.avi: it ",
        "p6s3.c3d: it ",
        "p26s6, p26s10: it has no videos",
        "c1_0060.avi is side by its geometry",
        "°), but oblique by its number",
    ):
        assert message in caplog.text
    (tmp_path / "c2.xml").rename(folder / "Calibration/c2.xml")
    synthgait(*command)
    assert load_dataset("gpjatk", split="test")["key"] == ["p1s2_c1", "p1s2_c2"]

    shutil.copytree(folder, copy / "backup/p1s2")
    assert "kept 2 samples" in synthgait(*command)[1]
    (folder / "Calibration/c1.xml").write_text(calibration_xml("c1", WORKED))
    assert "c1.xml and backup/p1s2/Calibration/c1.xml stand for the same file" in synthgait(*command)[0]
    shutil.rmtree(copy / "backup")
    assert "p1s2/Calibration/c1.xml has changed since" in synthgait(*command)[0]
    (folder / "Calibration/c1.xml").unlink()
    listing.write_bytes(listing.read_bytes().replace(b"offset: 0", b"offset: -8"))
    assert "The offset of p1s2 in ListOfSequences.txt has changed" in synthgait(*command)[0]

    listing.unlink()
    assert "no ListOfSequences.txt" in synthgait(*command)[0]


def test_a_turn_and_frames_without_mocap_stay_out_of_the_labels(tmp_path):
    walker = Walker(120, 0.45, steps=10)
    sequence = Sequence("p2s1", walker, mocap_end=-52, turns_at_s=3.4)
    report = build_gpjatk(write_gpjatk(tmp_path / "raw", [sequence], load_body()))
    assert "p2s1 is labelled from" in report.notes[0]
    row = load_dataset("gpjatk", split="test")[0]
    assert (row["path"], row["view"]) == ("straight", "side")
    assert_labels(row, walker, loose=2)
    assert (
        np.isnan(row["arrays"].load()["boxes"][:, 0]).tolist()
        == [False] * (row["num_frames"] - 10) + [True] * 10
    )


def test_only_the_vace_backend_makes_gpjatk_vace(built, rows, tmp_path, synthgait, monkeypatch):
    assert "12 videos of 3 walks" in synthgait("build", "gpjatk-vace", built.out, "--dry-run")[1]
    assert "render" in synthgait("build", "gpjatk-vace", built.out, "--model", tmp_path / "absent")[0]

    monkeypatch.setattr(gpjatk_vace, "WIDTH", 208)
    monkeypatch.setattr(gpjatk_vace, "HEIGHT", 120)
    out = tmp_path / "gpjatk-vace"
    output = synthgait("build", "gpjatk-vace", built.out, "--backend", "render", "--out", out)[1]
    assert output.startswith("gpjatk-render: kept 12 samples")
    with pytest.raises(SynthGaitError, match="gpjatk-vace has not been made"):
        load_dataset("gpjatk-vace")
    filmed = load_dataset("gpjatk-render", split="test")
    assert list(filmed["key"]) == list(rows) and set(filmed["backend"]) == {"render"}
    for row in filmed:
        real = rows[row["key"]]
        assert all(row[name] == real[name] for name in (*LABELS, "view", "subject", "left_heel_strikes_s"))
        # After one second the walker is near the centre, where the lens bends little.
        scaled = real["arrays"].load()["joints_2d"][25] * 208 / 960 + [0, 1.5]
        assert np.abs(row["arrays"].load()["joints_2d"][16] - scaled).max() < 0.5
    assert "may not be passed on" in synthgait("push", out)[0]


def test_diffused_clips_load_as_gpjatk_vace(built, tmp_path, monkeypatch):
    """With diffusers' own pipeline and a tiny model of random weights."""
    pytest.importorskip("diffusers")
    from gait2vid.backends.vace import VaceBackend
    from tests.gait2vid.tiny_models import save_vace

    monkeypatch.setattr(gpjatk_vace, "WIDTH", 32)
    monkeypatch.setattr(gpjatk_vace, "HEIGHT", 16)
    one_row = gpjatk_vace.staged_rows(built.out).take(1)
    monkeypatch.setattr(gpjatk_vace, "staged_rows", lambda *_: one_row)
    backend = VaceBackend(str(save_vace(tmp_path / "model")), steps=1, guidance=1, device="cpu")
    gpjatk_vace.build_gpjatk_vace(built.out, backend=backend, curation=False)
    (row,) = load_dataset("gpjatk-vace", split="test")
    assert (row["key"], row["backend"], row["video"].frames().shape[1:]) == ("p1s1_c1", "vace", (16, 32, 3))


def test_the_terms_follow_whatever_is_made_from_it(raw, built, rows, tmp_path, synthgait):
    small = ("--backend", "render", "--size", 64, 48)
    synthgait("fit", raw / "GPJATK/GPJATK/Sequences/p1s1/MoCap/p1s1.c3d", "--out", tmp_path / "fits")
    next((tmp_path / "fits").iterdir()).rename(tmp_path / "renamed.npz")
    synthgait("generate", tmp_path / "renamed.npz", "--out", tmp_path / "fitted", "--terms", "CC0.", *small)
    rows["p1s1_c1"]["smpl"].save(tmp_path / "saved.npz")
    synthgait("generate", tmp_path / "saved.npz", "--out", tmp_path / "saved", *small)
    renamed = tmp_path / "regenerated/gpjatk-vace"
    synthgait("regenerate", built.out, "--limit", 1, "--new-cameras", "--out", renamed, *small)
    assert load_manifest(renamed).name == "gpjatk-vace-render"
    real = load_dataset(built.out, split="test[:1]")
    prepare_dataset(
        Dataset.from_list(list(real), real.features),
        tmp_path / "prepared",
        recipe=Recipe("person", 4, 32, 32),
    )
    for folder in ("fitted", "saved", renamed, "prepared"):
        message = synthgait("push", tmp_path / folder)[0]
        assert "may not be passed on" in message and "GPJATK" in message
