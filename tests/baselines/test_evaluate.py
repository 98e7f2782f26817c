import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from openpyxl import Workbook
from scipy import stats
from scipy.spatial.transform import Rotation

from gait2vid.backends.render import RenderBackend
from gait2vid.motion import Motion
from gait2vid.regenerate import regenerate_dataset
from synthgait_baselines import GaitXFormer, evaluate
from synthgait_baselines.clinical.severity import leave_one_subject_out
from synthgait_baselines.evaluation import plots
from synthgait_baselines.evaluation.methods import MethodOptions
from synthgait_baselines.evaluation.occlusion import CONDITIONS, occluded
from synthgait_baselines.evaluation.predictions import as_csv, read_predictions
from synthgait_baselines.evaluation.protocol import Protocol
from synthgait_baselines.gaitxformer.features import FeatureCache
from synthgait_baselines.gaitxformer.speed import FastModel
from synthgait_baselines.rows import label_array
from synthgait_data import SynthGaitError, load_dataset
from synthgait_data.torch import loader
from tests.baselines.stand_ins import tiny_vjepa2
from tests.data.standins.samples import folder_contents, make_sample, write_dataset

EXACT = MethodOptions("cpu", "float32")


def noisy_table(path, rows, noise=0.3):
    labels = label_array(rows)
    values = labels + noise * labels.std(0) * np.random.default_rng(0).normal(size=labels.shape)
    path.write_text(as_csv(rows["key"], values))
    return values


def test_a_table_is_scored_and_what_it_lacks_is_counted(synthgait, rendered, rows, tmp_path):
    values = noisy_table(table := tmp_path / "mine.csv", rows.select(range(2, 30)))
    table.write_text(table.read_text() + "stranger,100\n")
    command = ["evaluate", table, "--data", rendered, "--split", "all", "--draws", 100]
    results = json.loads(synthgait(*command, "--json"))
    (method,) = results["methods"]
    cadence = method["preferred"]["labels"]["cadence"]
    assert cadence["r"]["value"] == pytest.approx(stats.pearsonr(rows["cadence"][2:], values[:, 0]).statistic)
    assert (cadence["n"], cadence["missing"], method["unused_rows"]) == (28, 2, 1)
    assert list(method["missing"]) == rows["key"][:2]
    assert results["bootstrap"] == {"draws": 100, "seed": 0, "over": "participants", "clusters": 10}
    text = synthgait(*command)
    for expected in ("made by the render backend", "No estimate for 2 of", f"{cadence['r']['value']:.3f}"):
        assert expected in text


def test_videos_of_no_known_view_count_for_cadence_and_have_their_own_row(rows, tmp_path):
    values = noisy_table(table := tmp_path / "mine.csv", rows)
    evaluation = evaluate(table, rows.map(lambda _: {"view": None}), draws=0)
    (method,), r = evaluation.results["methods"], stats.pearsonr(label_array(rows), values).statistic
    assert [found["n"] for found in method["preferred"]["labels"].values()] == [30, 0, 0, 0, 0, 0]
    assert [found["r"].value for found in method["views"]["unknown"]["labels"].values()] == pytest.approx(r)
    assert "The mean leaves out speed" in str(evaluation)


def test_tables_as_people_save_them(tmp_path):
    forms = {
        "clean.csv": "key,cadence,step_length_mean\na,101.5,\nb,99,0.5\n",
        "excel.CSV": "\ufeffMy results;;\r\n\r\nKey;Step Length;CADENCE;note\r\n"
        "a.mp4;NA;101,5;x\r\n;;\r\nb;0,5;99;\r\n",
        "hint.csv": 'sep=;\r\n"KEY";"Cadence";"step_length"\r\n"a.MOV";1,015E+02;#N/A\r\nb;99;,5\r\n',
        "tabs.tsv": "\tsample_id\tcadence\tstep_length\n0\ta\t101.5\tnan\n1\tb\t99\t0.5\n",
    }
    for name, text in forms.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "unicode text.txt").write_text(forms["tabs.tsv"], "utf-16", newline="\r\n")
    book = Workbook()
    for line in (["key", "cadence", "step length"], ["a", 101.5], ["b", 99, 0.5]):
        book.active.append(line)
    book.save(tmp_path / "book.xlsx")
    nan = np.nan
    for path in tmp_path.iterdir():
        np.testing.assert_equal(
            read_predictions(path), {"a": [101.5, *[nan] * 5], "b": [99, nan, 0.5, nan, nan, nan]}
        )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("video,cadence\na,1", "no line names the column key"),
        ("key,cadence\na,1\na,2", "Line 3 of .*bad.csv repeats the key a"),
        ("key,cadence\na,fast", "'fast' for cadence"),
        ("key,cadence\na,1e200", "cannot be in steps/min"),
        ("key,speed,walking_speed\na,1,1", "two columns for walking_speed"),
        ("key,cadence\nunknown,100", "no estimate for 30 of 30"),
    ],
)
def test_unusable_tables_are_named(rows, tmp_path, text, message):
    (tmp_path / "bad.csv").write_text(text)
    with pytest.raises(SynthGaitError, match=message):
        evaluate(tmp_path / "bad.csv", rows)


def test_a_checkpoint_is_scored_once_on_the_loaders_clips(smoke_run, rows, monkeypatch):
    batch = next(iter(loader(rows, batch_size=30, num_frames=8, size=(32, 32))))
    evaluation = evaluate(smoke_run, rows, options=EXACT, occlusion=True, draws=50)
    np.testing.assert_allclose(
        evaluation.estimates[0], GaitXFormer.from_pretrained(smoke_run).estimate(batch["video"]), atol=1e-3
    )
    method = evaluation.results["methods"][0]
    assert list(method["occlusion"]) == list(CONDITIONS) and "upper-persistent" in str(evaluation)
    for test in method["occlusion"].values():
        drop = test["preferred"]["mean_r"].value - method["preferred"]["mean_r"].value
        assert test["change"]["mean_r"].value == pytest.approx(drop) and drop

    monkeypatch.delattr(FastModel, "estimate")
    assert (
        evaluate(smoke_run, rows, options=EXACT, occlusion=True, draws=50).to_json() == evaluation.to_json()
    )


def test_an_evaluation_that_resumes_gives_the_same_digits(smoke_run, splits, synthgait_cache):
    whole = evaluate(smoke_run, splits[1], options=EXACT, draws=0).estimates
    next(synthgait_cache.glob("estimates/*/*")).write_bytes(b"")
    np.testing.assert_array_equal(evaluate(smoke_run, splits[1], options=EXACT, draws=0).estimates, whole)


@pytest.mark.parametrize("condition", CONDITIONS)
def test_occlusion_covers_a_quarter(condition):
    covered = occluded(torch.ones(3, 12, 16, 12, dtype=torch.uint8), 8, condition, "a", 0)[0] == 0
    frames = covered.any((1, 2)).nonzero()[:, 0]
    patch = covered[frames[0]]
    assert (covered[frames] == patch).all() and patch.float().mean() == 0.25
    assert (
        len(frames) == 12
        if "persistent" in condition
        else (len(frames) == 4 == np.ptp(frames.numpy()) + 1 and frames[-1] < 8)
    )
    if not condition.startswith("random"):
        assert not patch[8:].any() if condition.startswith("upper") else not patch[:8].any()


def write_meshes(rows, folder, turn):
    """The true motion, as a method with other axes would give it."""
    folder.mkdir()
    for row in rows:
        motion = Motion.from_arrays(row["smpl"].load())
        poses = motion.poses.copy()
        poses[:, 0] = (turn * Rotation.from_rotvec(poses[:, 0])).as_rotvec()
        replace(motion, poses=poses, trans=turn.apply(motion.trans) + 3).save(folder / f"{row['key']}.npz")
    return folder


@pytest.mark.parametrize(("up", "angles"), [("y", [-90, 30, 0]), ("-y", [90, 0, 0]), ("auto", [115, 40, 10])])
def test_true_motion_in_any_axes_gives_the_labels(splits, tmp_path, up, angles):
    rows = splits[1]
    folder = write_meshes(rows, tmp_path / "smpl", Rotation.from_euler("xyz", angles, degrees=True))
    evaluation = evaluate(folder, rows, options=MethodOptions(up=up), draws=0)
    np.testing.assert_allclose(
        evaluation.estimates[0], label_array(rows), rtol=0.01, atol=0.01 if up == "auto" else 1e-3
    )
    errors = evaluation.results["methods"][0]["reconstruction"]
    assert errors["n"] == 6 and errors["pose_error_deg"] < 0.01 and errors["pa_mpjpe_mm"] < 0.1
    assert errors["mpjpe_mm"] < (10 if up == "auto" else 0.1)


def test_each_unusable_smpl_file_is_counted_with_its_cause(splits, tmp_path, caplog):
    rows = splits[1]
    files = [
        write_meshes(rows, tmp_path / "smpl", Rotation.identity()) / f"{key}.npz" for key in rows["key"][:1]
    ]
    files = [files[0].with_stem(key) for key in rows["key"]]
    motion = Motion.load(files[0]).resampled(0, 30, 16)
    files[0].unlink()
    files[1].write_bytes(pickle.dumps({"poses": 1}))
    np.savez(files[2], poses=motion.poses)
    np.savez(files[3], poses=motion.poses[[0] * 30], trans=motion.trans)
    # No rate, so the video's holds. Its shape is SMPL's, which the built-in body cannot use.
    np.savez(
        files[4],
        poses=np.pad(motion.poses.reshape(30, 72)[:, :66], [(0, 0), (0, 99)]),
        trans=motion.trans,
        betas=np.ones(16),
    )
    evaluation = evaluate(tmp_path / "smpl", rows, draws=0)
    causes = evaluation.results["methods"][0]["missing"]
    for key, cause in zip(
        rows["key"], ["no file", "cannot be read", "lacks 'trans'", "no steps"], strict=False
    ):
        assert cause in causes.pop(key)
    assert not causes and "belong to another body" in caplog.text
    assert evaluation.estimates[0][4, 0] == pytest.approx(rows[0]["cadence"], rel=0.03)


@pytest.mark.parametrize(("name", "factor", "cause"), [("poses", 57.3, "radians"), ("trans", 100, "metres")])
def test_smpl_files_in_other_units_are_not_scored(rows, tmp_path, name, factor, cause):
    arrays = rows[0]["smpl"].load()
    np.savez(tmp_path / f"{rows[0]['key']}.npz", **arrays | {name: factor * arrays[name]})
    with pytest.raises(SynthGaitError, match=cause):
        evaluate(tmp_path, rows)


def test_the_gap_pairs_each_video_with_its_regeneration(rows, tmp_path):
    parents = rows.select(range(0, 30, 5))
    regenerate_dataset(parents, tmp_path / "again", backend=RenderBackend())
    twins = load_dataset(tmp_path / "again", split="all").shuffle(0)
    values = noisy_table(tmp_path / "both.csv", rows, noise=1)
    with (tmp_path / "both.csv").open("a") as file:
        file.write(as_csv(twins["key"], label_array(twins)).partition("\n")[2])
    method = evaluate(tmp_path / "both.csv", rows, generated=twins, draws=0).results["methods"][0]
    change = method["generated"]["change"]["labels"]["cadence"]
    assert (change["n"], change["missing"], method["unused_rows"]) == (6, 24, 0)
    assert change["r"].value == pytest.approx(
        1 - stats.pearsonr(parents["cadence"], values[::5, 0]).statistic
    )

    # gpjatk-vace keeps its parents' keys, so one table would be compared with itself.
    namesakes = twins.map(lambda row: {"key": row["parent"]})
    (tmp_path / "own.csv").write_text(as_csv(namesakes["key"], label_array(namesakes)))
    with pytest.raises(SynthGaitError, match="--generated-estimates once for each"):
        evaluate(tmp_path / "both.csv", rows, generated=namesakes)
    apart = evaluate(
        tmp_path / "both.csv", rows, generated=namesakes, generated_estimates=[tmp_path / "own.csv"], draws=0
    )
    assert apart.results["methods"][0]["generated"] == method["generated"]
    with pytest.raises(SynthGaitError, match="was regenerated from these"):
        evaluate(tmp_path / "both.csv", rows, generated=rows)


def test_the_report_opens_alone_and_keeps_names_as_text(
    synthgait, rendered, rows, smoke_run, tmp_path, phone
):
    noisy_table(table := tmp_path / "<img src=x> $a^$.csv", rows)
    out = tmp_path / "report"
    command = [
        "evaluate",
        table,
        smoke_run,
        "--data",
        rendered,
        "--split",
        "all",
        "--beside",
        rendered,
        "--out",
        out,
        "--draws",
        50,
    ]
    assert "paired" in synthgait(*command)
    results = json.loads((out / "results.json").read_text())
    assert results["comparisons"][0]["mean_r"]["low"] > 0
    assert results["other_data"]["labels"]["cadence"]["mean"] == pytest.approx(np.mean(rows["cadence"][:24]))
    again = evaluate(out / "predictions-2.csv", rows, draws=50).results["methods"][0]["preferred"]["mean_r"]
    assert vars(again) == results["methods"][1]["preferred"]["mean_r"]
    with phone() as page:
        page.goto((out / "report.html").as_uri())
        assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [1000] * 5
        assert table.name in page.inner_text("body")


def test_a_rerun_completes_a_report_and_replaces_no_other(rows, tmp_path, monkeypatch):
    monkeypatch.setattr(plots, "data_address", lambda _: "")  # drawing is most of the time
    noisy_table(table := tmp_path / "mine.csv", rows)
    evaluation, out = evaluate(table, rows, draws=5), tmp_path / "report"
    evaluation.save(out)
    whole = folder_contents(out)
    (out / "report.html").rename(out / ".1234.partial")
    evaluation.save(out)
    with pytest.raises(SynthGaitError, match=r"results\.json is from another result"):
        evaluate(table, rows, draws=6).save(out)
    assert folder_contents(out) == whole
    with pytest.raises(SynthGaitError, match="holds other files"):
        evaluation.save(tmp_path)


def test_keys_are_no_formulas_and_read_back_as_themselves(tmp_path):
    keys = ["=1+1", "-a", "@b", "+c", "'=d", "'e", "é,f", "007"]
    (path := tmp_path / "a.csv").write_text(as_csv(keys, np.full((len(keys), 6), -0.1 - 0.2)), "utf-8")
    assert not any(line.startswith(tuple("=+-@")) for line in path.read_text("utf-8").splitlines())
    assert read_predictions(path) == {key: [-0.1 - 0.2] * 6 for key in keys}


def test_the_meta_device_is_refused(smoke_run, rows):
    with pytest.raises(SynthGaitError, match="device meta cannot be used"):
        evaluate(smoke_run, rows, options=MethodOptions("meta"))


def test_cached_features_follow_the_clip_and_the_precision(smoke_run, tmp_path, synthgait_cache):
    model = GaitXFormer.from_pretrained(smoke_run)
    dark, light = (
        load_dataset(write_dataset(tmp_path / str(n), [make_sample(n, key="same")]), split="all")
        for n in (3, 12)
    )

    def features(rows, number_format=torch.float32):
        cache = FeatureCache(model, number_format, pooled=True)
        cache.fill(rows, batch_size=1)
        return cache.read(["same"])

    first = features(dark)
    (stored,) = synthgait_cache.glob("features/*/*")
    assert not torch.equal(features(light), first) and not torch.equal(features(dark, torch.bfloat16), first)
    stored.write_bytes(stored.read_bytes()[:-4])
    assert torch.equal(features(dark), first)


@pytest.fixture(scope="module")
def scored_walks(tmp_path_factory):
    """Four people, each at three scores. A clip's shade and its speed follow the score."""
    samples = [
        replace(
            make_sample(6 * (score := number % 3), metadata={"score": score}),
            key=f"clip{number}",
            subject=f"p{number // 6}",
            labels={"walking_speed": 1.2 - 0.2 * score + number / 1000},
        )
        for number in range(24)
    ]
    return write_dataset(tmp_path_factory.mktemp("scored") / "walks", samples)


def test_severity_is_classified_from_either_encoder(synthgait, scored_walks, smoke_run, tmp_path):
    result = json.loads(synthgait("pd4t", "classify", smoke_run, "--data", scored_walks, "--json"))
    assert result["accuracy"]["value"] == 1 and result["confusion"] == (8 * np.eye(3)).tolist()
    tiny_vjepa2(tmp_path)
    text = synthgait(
        "pd4t", "classify", tmp_path, "--vjepa2", "--data", scored_walks, "--where", "subject=p0,p1"
    )
    assert "(vjepa2)" in text and "accuracy" in text
    with pytest.raises(SystemExit, match="column 'updrs'"):
        synthgait("pd4t", "classify", smoke_run, "--data", scored_walks, "--score", "updrs")


def test_a_subject_is_never_classified_by_their_own_clips():
    # Each has their own mark and one score, so only a leak could do better than chance.
    subjects = np.arange(120) // 10
    predicted = leave_one_subject_out(np.eye(12)[subjects], subjects % 3, subjects, 0)
    assert (predicted == subjects % 3).mean() < 0.5


def test_anchors_follow_the_score(synthgait, scored_walks, tmp_path):
    rows = load_dataset(scored_walks, split="all")
    (tmp_path / "speeds.csv").write_text(as_csv(rows["key"], label_array(rows)))
    command = ["pd4t", "anchors", tmp_path / "speeds.csv", "--data", scored_walks]
    labels = json.loads(synthgait(*command, "--json"))["labels"]
    speed = labels["walking_speed"]
    assert (speed["groups"], speed["pairs"], speed["expected_direction"]["value"]) == (12, 8, 1)
    assert speed["spearman"]["high"] < -0.9 and labels["arm_swing"]["spearman"]["value"] is None
    assert f"{speed['spearman']['value']:.2f}" in synthgait(*command)


def test_headings_with_their_units_are_read_and_doubtful_ones_refused(tmp_path):
    (path := tmp_path / "a.csv").write_text("key,Speed (m/s),Stooped posture,note\na,1.2,0.1,x\n")
    np.testing.assert_array_equal(read_predictions(path)["a"], [np.nan, 1.2, np.nan, np.nan, 0.1, np.nan])
    for heading in ("cadence_pred", "Step length (cm)"):
        path.write_text(f"key,cadence,{heading}\na,100,70\n")
        with pytest.raises(SynthGaitError, match="may or may not hold"):
            read_predictions(path)


def test_a_method_that_lacks_a_label_has_no_mean_to_compare(rows):
    protocol, reference = Protocol.of(rows, draws=10, seed=0), label_array(rows)
    partial = reference * [1, 1, 1, 1, 1, np.nan]
    assert protocol.compare(reference, reference)["mean_r"].value == 0
    assert protocol.compare(reference, partial)["mean_r"].value is None


def test_smpl_files_at_another_rate_than_the_videos_are_not_scored(rows, tmp_path):
    for row in rows:
        arrays = row["smpl"].load()
        np.savez(tmp_path / f"{row['key']}.npz", poses=arrays["poses"], trans=arrays["trans"])
    with pytest.raises(SynthGaitError, match="store `fps`"):
        evaluate([tmp_path], rows)
