import json

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file

from synthgait_baselines.pathology import task
from synthgait_baselines.pathology.classification import train_classifier
from synthgait_baselines.pathology.classifier import ClassifierConfig, GaitClassifier
from synthgait_baselines.pathology.classifier_training import Recipe
from synthgait_baselines.pathology.sequences import Walks
from synthgait_data import SynthGaitError, load_dataset
from tests.data.standins.samples import make_sample, write_dataset
from tests.pathology.skeletons import GAITS, kinect_joints, write_skeletons


def subjects_of(run):
    return json.loads((run / "run.json").read_text())["settings"]["subjects"]


def test_the_command_scores_every_sequence_once(run, skeletons, tmp_path, monkeypatch):
    monkeypatch.setattr(task, "UPDATES_PER_EPOCH", 40)
    command = (
        "train",
        "classifier",
        "--data",
        skeletons,
        "--protocol",
        "loso",
        "--out",
        tmp_path,
        "--epochs",
        1,
    )
    code, out, _ = run(*command)
    table = pd.read_csv(tmp_path / "predictions.csv")
    assert code == 0 and list(table) == ["key", "subject", "gait", "predicted"]
    assert sorted(table.key) == sorted(load_dataset(skeletons, split="all")["key"])
    assert list(table.predicted) == list(table.gait) and "100.00" in out
    assert pd.read_csv(tmp_path / "confusion.csv", index_col=0).to_numpy().tolist() == [[6, 0], [0, 6]]
    assert GaitClassifier.from_pretrained(tmp_path).classify(kinect_joints(104, 0.35)) == "shuffling"
    assert "another run" in run(*command, "--model", "gru")[0]


def test_nothing_that_is_fitted_depends_on_the_held_out_subject(skeletons, tmp_path, monkeypatch):
    """Ann's fold, its generator and its normalisation included, is the same whatever Ann's data is."""
    weights = []
    for name, data in (("as it is", skeletons), ("spoilt", write_skeletons(tmp_path / "data", spoil="ann"))):
        monkeypatch.setenv("SYNTHGAIT_CACHE", str(tmp_path / name / "cache"))
        recipe = Recipe(train_on="both", epochs=1, generator_epochs=1)
        train_classifier(load_dataset(data, split="all"), tmp_path / name / "run", recipe=recipe)
        weights.append([load_file(tmp_path / name / f"run/folds/{n}/model.safetensors") for n in (1, 2)])
    (ann, bob), (ann_again, bob_again) = weights
    torch.testing.assert_close(ann_again, ann, rtol=0, atol=0)
    assert not torch.equal(bob_again["head.weight"], bob["head.weight"])


def test_each_row_is_scored_by_a_model_that_has_not_seen_its_subject(skeletons, tmp_path, monkeypatch):
    def confess(model, poses):
        return ["+".join(model.provenance["subjects"])] * len(poses)

    monkeypatch.setattr(GaitClassifier, "classify_poses", confess)
    train_classifier(load_dataset(skeletons, split="all"), tmp_path, recipe=Recipe(epochs=1))
    table = pd.read_csv(tmp_path / "predictions.csv")
    pairs = set(zip(table.subject, table.predicted, strict=True))
    assert pairs == {("ann", "bob+cy"), ("bob", "ann+cy"), ("cy", "ann+bob")}


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda j: j[:, :24], "shape"),
        (lambda j: j[None], "shape"),
        (lambda j: j[:2], "shape"),
        (lambda j: np.where(np.arange(25)[:, None] == 14, np.nan, j), "not finite"),
        (lambda j: j[:1].repeat(60, 0), "across the floor"),
        (lambda j: j * 1000, "in metres"),
        (lambda j: j[..., [0, 2, 1]], "z up"),
    ],
)
def test_what_is_no_walk_gets_no_gait(body, spoil, cause):
    with pytest.raises(SynthGaitError, match=cause):
        GaitClassifier(ClassifierConfig("default", tuple(GAITS))).classify(spoil(kinect_joints()))


@pytest.mark.parametrize("design", ["default", "gru", "lstm", "cnn"])
def test_a_sequence_is_classified_alone(skeletons, design):
    torch.manual_seed(0)
    model = GaitClassifier(ClassifierConfig(design, tuple(GAITS))).eval()
    poses = [walk.pose for walk in Walks.read(load_dataset(skeletons, split="all")).walks]
    together = model(model.windows(poses).cut(torch.arange(len(poses)), torch.ones(len(poses)), 2.0))
    alone = [model(model.windows([pose]).cut(torch.tensor([0]), torch.ones(1), 2.0)) for pose in poses]
    torch.testing.assert_close(torch.cat(alone), together)
    assert len(np.unique(together[:, 0].detach())) == len(poses)
    assert model.train().classify_poses(poses) == [model.train().classify_poses([pose])[0] for pose in poses]


def test_fewer_training_subjects_and_the_random_split(skeletons, tmp_path):
    walks, recipe = Walks.read(load_dataset(skeletons, split="all")), Recipe("gru", epochs=1)
    train_classifier(walks, tmp_path / "one", recipe=recipe, train_subjects=1)
    assert [subjects_of(tmp_path / f"one/folds/{n}") for n in (1, 2, 3)] == [["bob"], ["cy"], ["ann"]]
    results = train_classifier(walks, tmp_path / "random", recipe=recipe, protocol="random")
    assert sum(sum(row.values()) for row in results["confusion"].values()) == 12
    assert subjects_of(tmp_path / "random/folds/1") == ["ann", "bob", "cy"]


def test_unsuitable_data_is_refused(skeletons, tmp_path):
    with pytest.raises(SynthGaitError, match="two or more"):
        train_classifier(load_dataset(skeletons, split="validation"), tmp_path / "run")
    with pytest.raises(SynthGaitError, match="does not hold skeletons"):
        train_classifier(
            load_dataset(write_dataset(tmp_path / "videos", [make_sample(1)]), split="all"), tmp_path / "run"
        )
    with pytest.raises(SynthGaitError, match="nothing to tell apart"):
        train_classifier(load_dataset(skeletons, split="all", gait="striding"), tmp_path / "run")
    with pytest.raises(SynthGaitError, match="need --train-on"):
        Recipe(generator="paper")
    assert not (tmp_path / "run").exists()
