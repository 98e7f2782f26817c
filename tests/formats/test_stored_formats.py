"""Every release opens every archive in this folder. Never replace or remove one."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from safetensors.torch import load_file

from gait2vid.motion import Motion
from synthgait_baselines.checkpoint import read_record, write_tensors
from synthgait_data import SynthGaitError, load_dataset
from synthgait_data.verify import verify_dataset
from tests.formats.specimens import DATASETS, KINDS, read, read_row
from tests.gait2vid.conftest import body, body_in_cache, built_bodies  # noqa: F401 (fixtures)

NEWER = 1000


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name)
def stored(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def differences(now, then, place=""):
    """A later release may give more keys, and may round differently."""
    if isinstance(then, dict) and isinstance(now, dict):
        return [d for key in then for d in differences(now.get(key, "absent"), then[key], f"{place}/{key}")]
    if isinstance(then, list) and isinstance(now, list) and len(now) == len(then):
        return [
            d
            for n, pair in enumerate(zip(now, then, strict=True))
            for d in differences(*pair, f"{place}/{n}")
        ]
    same = pytest.approx(then, rel=1e-4, abs=1e-4, nan_ok=True) if isinstance(then, float) else then
    return [] if now == same else [f"{place}: {now!r}, and it was {then!r}"]


def test_everything_reads_as_it_did(stored, body):  # noqa: F811
    assert differences(read(stored), json.loads((stored / "seen.json").read_text())) == []


@pytest.mark.parametrize("name", DATASETS)
def test_the_shards_verify_and_give_the_same_rows_without_their_index(stored, name):
    assert verify_dataset(stored / name).problems == []
    (stored / name / "index.parquet").unlink()
    shutil.move(stored / name, stored / "moved")
    rows = json.loads(json.dumps([read_row(row) for row in load_dataset(stored / "moved", split="all")]))
    assert differences(rows, json.loads((stored / "seen.json").read_text())[name]["rows"]) == []


def test_a_saved_index_opens(stored):
    rows = load_dataset(stored / "videos", split="all", index=stored / "saved-index.parquet", view="side")
    assert rows[0]["cadence"] == pytest.approx(110, rel=0.02)


def test_a_newer_dataset_is_refused(stored):
    path = stored / "videos" / "dataset_manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"synthgait_format": NEWER}))
    with pytest.raises(SynthGaitError, match=r"videos.*Upgrade"):
        load_dataset(stored / "videos")


def test_a_newer_index_is_refused(stored):
    table = pq.read_table(path := stored / "saved-index.parquet")
    about = json.loads(table.schema.metadata[b"synthgait"]) | {"format": NEWER}
    pq.write_table(table.replace_schema_metadata({"synthgait": json.dumps(about)}), path)
    with pytest.raises(SynthGaitError, match=r"saved-index\.parquet.*Upgrade"):
        load_dataset(stored / "videos", index=path)


def test_a_newer_motion_is_refused(stored):
    np.savez(stored / "newer.npz", **dict(np.load(stored / "motion.npz")) | {"format_version": NEWER})
    with pytest.raises(SynthGaitError, match=r"newer\.npz.*Upgrade"):
        Motion.load(stored / "newer.npz")


def test_a_newer_checkpoint_is_refused(stored):
    for path in stored.glob("models/*/model.safetensors"):
        write_tensors(path, load_file(path), read_record(path) | {"format_version": NEWER})
        with pytest.raises(SynthGaitError, match=r"model\.safetensors.*Upgrade"):
            KINDS[path.parent.stem].from_pretrained(path)
    assert {path.stem for path in (stored / "models").iterdir()} == set(KINDS)
