"""Real recordings against values taken straight from their markers and force plates."""

import csv
from functools import cache

import numpy as np
import pytest

from gait2vid.mocap.c3d import read_vertical_forces
from gait2vid.mocap.formats import find_files
from gait2vid.validation import plate_onsets
from gait2vid.walks import read_walks
from synthgait_data.errors import SynthGaitError

COLUMNS = {
    "cadence": "cadence_steps_per_min",
    "walking_speed": "walking_speed_m_s",
    "step_length_mean": "step_length_m",
    "step_width_mean": "step_width_m",
}


@pytest.fixture(scope="module")
def outcomes(shared, body):
    def attempt(path):
        try:
            (walk,) = read_walks(path, body)
        except SynthGaitError as error:
            return str(error)
        return walk

    return {path.name: attempt(path) for path in find_files([shared / "data/mocap"])}


@pytest.fixture(scope="module")
def table(shared):
    return lambda name: list(
        csv.DictReader((shared / "data/mocap" / name).read_text().splitlines(), delimiter="\t")
    )


def test_only_statics_and_running_are_refused(outcomes):
    refusals = {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, str)}
    assert refusals.keys() == {name for name in outcomes if "static" in name or "running" in name}
    for name, message in refusals.items():
        assert ("running, not" if "running" in name else "static pose") in message


def test_labels_agree_with_the_reference(outcomes, table):
    errors = {label: [] for label in COLUMNS}
    for row in table("REFERENCE.tsv"):
        gait = outcomes[row["file"]].gait
        assert gait.labels["cadence"] == pytest.approx(float(row[COLUMNS["cadence"]]), rel=0.08), row["file"]
        for label, column in COLUMNS.items():
            assert (gait.labels[label] is None) == (row[column] == "-"), (row["file"], label)
            if row["strike_source"] == "event labels" and row[column] != "-":
                assert len(gait.strikes) == int(row["n_strikes"]), row["file"]
                scale = 1 if label == "step_width_mean" else float(row[column])
                errors[label].append(abs(gait.labels[label] - float(row[column])) / scale)
    assert np.mean(errors.pop("step_width_mean")) < 0.008
    assert max(map(np.mean, errors.values())) < 0.02


def test_arms_and_trunk_are_not_invented(outcomes, table):
    for row in table("INDEX.tsv"):
        if not isinstance(walk := outcomes[row["file"]], str) and walk.gait.path != "turning":
            assert (walk.gait.labels["arm_swing"] is None) == (row["full_body"] == "no"), row["file"]
            assert (walk.gait.labels["stoop_posture_mean"] is None) == row["file"].startswith("vicon_pig")


def test_strikes_and_plate_onsets(shared, outcomes, table):
    onsets = cache(lambda name: plate_onsets(*read_vertical_forces(shared / "data/mocap" / name)))
    errors = []
    for row in table("PLATE_ONSETS.tsv"):
        assert np.abs(onsets(row["file"]) - float(row["time_s"])).min() < 0.002, row
        if row["clean_full_contact"] == "yes":
            walk = outcomes[row["file"]]
            times = walk.gait.strikes.left_s if row["foot"] == "L" else walk.gait.strikes.right_s
            errors.append(np.abs(walk.motion.start_s + times - float(row["time_s"])).min())
    assert np.mean(errors) < 0.015
    assert max(errors) < 0.06


def test_fits_are_close_and_feet_neither_sink_nor_slide(outcomes, body):
    for name, walk in outcomes.items():
        if name.startswith(("schreiber", "grouvel")) and not isinstance(walk, str):
            vertices = body.vertices(walk.motion)
            touching = (vertices[1:, :, 2] < 0.005) & (vertices[:-1, :, 2] < 0.005)
            slide_m = np.linalg.norm(np.diff(vertices, axis=0)[touching][:, :2], axis=-1)
            assert walk.motion.fit_error_m < 0.01, name
            assert np.abs(vertices[..., 2].min(1)).max() < 0.012, name
            assert np.median(slide_m) < 0.003, name
