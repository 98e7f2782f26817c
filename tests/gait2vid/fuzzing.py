"""Damaged copies of valid files. Each must be read or refused with a `SynthGaitError`, and nothing else.

    python -m tests.gait2vid.fuzzing FOLDER SEED CASES KIND...

It runs under caps on memory and time, in a process of its own, so a crash is seen too. The last line that it
prints names the case that failed, whose file stays in FOLDER.
"""

import faulthandler
import io
import json
import logging
import pickle
import random
import re
import resource
import signal
import subprocess
import sys
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
import scipy.io
import scipy.sparse

from gait2vid.body import load_body
from gait2vid.mocap.c3d import read_vertical_forces
from gait2vid.mocap.cohorts import identify
from gait2vid.mocap.formats import read_file
from gait2vid.mocap.marker_table import read_marker_table
from gait2vid.mocap.provenance import terms_of_recording
from gait2vid.mocap.recording import Recording
from gait2vid.mocap.standardize import ReadOptions, standardize
from gait2vid.parametric import Walker
from gait2vid.prompts import Prompts
from gait2vid.validation import plate_onsets
from gait2vid.walks import read_walks
from synthgait_data.errors import SynthGaitError
from synthgait_data.gait.skeleton import PARENTS
from tests.gait2vid import recordings as made

KINDS = "c3d plates bvh trc amass motion bids channels mat markers prompts lines body pickle"
MORE_BYTES, CPU_SECONDS = 1 << 30, 10  # beyond what the imports take, and for each case
FIT_EVERY = 12  # of the recordings that are accepted, since a fit costs as much as a hundred readings
WORDS = [b"", b"nan", b"inf", b"-1", b"0", b"1e999", b"1e30", b"9" * 30, b"\t", b"\n", b"{", b"}", b'"', b","]
WORDS += [b"*", b"\0", b"\xff\xfe", b"ROOT", b"End Site", "é١".encode(), b"\t" * 9000, b"1\n" * 9000]
NUMBERS = [0, -1, 1e-30, 9e5, 1e30, np.nan, np.inf]


def campaign(folder, seed, cases, *kinds):
    """For each kind of file, how many copies were `read` and how many `refused`."""
    command = [sys.executable, "-m", __name__, folder, seed, cases, *kinds]
    done = subprocess.run(
        list(map(str, command)), cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert done.returncode == 0, (done.returncode, done.stdout[-200:], done.stderr[-3000:])
    return json.loads(done.stdout.splitlines()[-1])


def _bytes_changed(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 8])):
        # Headers come first, and decide the most.
        place = chance.randrange(min(len(data), chance.choice([32, 1500, 4000, len(data)])) or 1)
        match chance.randrange(8):
            case 0:
                del data[place:]
            case 1:
                del data[place : place + chance.choice([1, 4, 512])]
            case 2:
                data[place:place] = data[max(place - 200, 0) : place]
            case 3:
                data[place : place + 4] = chance.choice([b"\xff", b"\0", b"\x7f"]) * 4
            case _:
                data[place : place + 1] = [chance.choice([0, 1, 128, 255, chance.randrange(256)])]
    return bytes(data)


def _text_changed(data, chance):
    if chance.random() < 0.3:
        return _bytes_changed(data, chance)
    pieces = re.split(chance.choice([rb"([\s,])", rb"([\s,])", rb"(\n)"]), data)
    for _ in range(chance.choice([1, 1, 3])):
        place = chance.randrange(min(len(pieces), chance.choice([30, 600, len(pieces)])))
        pieces[place] = chance.choice([*WORDS, *chance.choices(pieces, k=8)])
    return b"".join(pieces)


def _array_changed(array, chance):
    array = np.array(array)
    match chance.randrange(5):
        case 0:
            return array.ravel()[: chance.choice([0, 1, 2, 72])]
        case 1:
            return chance.choice([array[None], array.T, np.atleast_1d(array)[:3], np.stack([array] * 2, -1)])
        case 2:
            return np.full(array.shape, chance.choice(["x", True, 1j, 3, np.float16(1), b"1", "{}"]))
    array = array.astype(float) if array.dtype.kind in "fiub" else np.zeros(array.shape)
    array.reshape(-1)[chance.choice([slice(None), slice(1), slice(0, None, 7)])] = chance.choice(NUMBERS)
    return array


def _entry_changed(arrays, chance):
    name = chance.choice(list(arrays))
    others = {key: array for key, array in arrays.items() if key != name}
    return others if chance.random() < 0.1 else others | {name: _array_changed(arrays[name], chance)}


def _npz_changed(data, chance):
    """Mostly within the archive, whose checksums would catch any other change."""
    changed, way = io.BytesIO(), chance.random()
    if way < 0.2:
        return _bytes_changed(data[::-1], chance)[::-1]  # a ZIP's directory is at its end
    if way < 0.7:
        np.savez(changed, **_entry_changed(dict(np.load(io.BytesIO(data))), chance))
        return changed.getvalue()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(changed, "w") as new:
        chosen = chance.choice(old.namelist())
        for name in old.namelist():
            new.writestr(name, _bytes_changed(old.read(name), chance) if name == chosen else old.read(name))
    return changed.getvalue()


def _mat_changed(data, chance):
    if chance.random() < 0.7:
        return _bytes_changed(data, chance)
    struct = scipy.io.loadmat(io.BytesIO(data), simplify_cells=True)["data"]
    scipy.io.savemat(changed := io.BytesIO(), {"data": _entry_changed(struct, chance)})
    return changed.getvalue()


def _small_body(body):
    """A valid file's arrays with few vertices, which is quick to read."""
    return {
        "v_template": body.shaped_vertices[:30, :, 0],
        "shapedirs": body.shaped_vertices[:30, :, 1:],
        "f": np.arange(30, dtype=np.uint32).reshape(-1, 3),
        "weights": body.weights[:30],
        "J_regressor": np.eye(24, 30),
        "posedirs": body.pose_dirs[:30],
        "kintree_table": np.array([PARENTS, range(24)]),
    }


def _valid_files(folder, body):
    """For each kind: the file to damage, how, and what reads it."""
    motion, options, accepted = Walker(steps=3).motion(body), ReadOptions(), Counter()
    markers = made.markers_of(motion, body, made.LOWER_BODY)
    kiel = made.markers_of(motion, body, made.WARMERDAM, rate=30)

    def recording(path):
        identify(path), terms_of_recording(path)
        if isinstance(content := read_file(path, body, options), Recording):
            standardize(content, path, options).stretches()
        accepted[path] += 1
        if not isinstance(content, Recording) or accepted[path] % FIT_EVERY == 0:
            for walk in read_walks(path, body):
                json.dumps(walk.gait.labels, allow_nan=False)

    def own_body(path):
        loaded = load_body.__wrapped__(path)
        assert np.isfinite(loaded.shaped_joints).all() and loaded.shaped_vertices[loaded.faces].ndim == 4

    def written(name, data):
        (folder / name).write_bytes(data)
        return folder / name

    forces = np.linspace(0, 900, 10 * len(markers["LHEE"]))
    bids = made.write_bids(folder / "sub-pp001_task-walk_tracksys-omc_motion.tsv", kiel, 30)
    np.savez(folder / "amass.npz", poses=motion.poses, trans=motion.trans, mocap_framerate=30)
    origin = json.dumps({"digest": "0", "origin": {"subject": "ada"}})
    np.savez(folder / "own.npz", **motion.to_arrays(), recording=origin, terms="Ask first.")
    np.savez(folder / "body.npz", **(arrays := _small_body(body)))
    pickled = pickle.dumps(arrays | {"J_regressor": scipy.sparse.csc_matrix(arrays["J_regressor"])}, 4)
    table = b"marker,landmark\n*HEE,heel\nC7,c7\nLTOE,left_metatarsal_2\n"
    return {
        "c3d": (made.write_c3d(folder / "p1s1.c3d", markers), _bytes_changed, recording),
        "plates": (
            made.write_c3d(folder / "plates.c3d", markers, forces=forces),
            _bytes_changed,
            lambda path: plate_onsets(*read_vertical_forces(path)),
        ),
        "bvh": (made.write_bvh(folder / "walk.bvh", motion, body), _text_changed, recording),
        "trc": (made.write_trc(folder / "walk.trc", markers), _text_changed, recording),
        "amass": (folder / "amass.npz", _npz_changed, recording),
        "motion": (folder / "own.npz", _npz_changed, recording),
        "bids": (bids, _text_changed, recording),
        "channels": (
            Path(str(bids).replace("_motion", "_channels")),
            _text_changed,
            lambda _: recording(bids),
        ),
        "mat": (made.write_kiel_mat(folder / "omc_walk.mat", kiel, 30), _mat_changed, recording),
        "markers": (written("markers.csv", table), _text_changed, read_marker_table),
        "prompts": (
            written("prompts.csv", b'id,prompt\n1,"a park, at night"\n2,a {ward}\n'),
            _text_changed,
            lambda path: Prompts.from_file(path).choose(1, 0).encode(),
        ),
        "lines": (written("prompts.txt", b"a park\n\na ward\n"), _text_changed, Prompts.from_file),
        "body": (folder / "body.npz", _npz_changed, own_body),
        "pickle": (written("body.pkl", pickled), _bytes_changed, own_body),
    }


def _main(folder, seed, cases, *kinds):
    faulthandler.enable()
    logging.disable()
    files, counts = _valid_files(Path(folder), load_body()), {}
    for path, _, read in map(files.get, kinds):
        read(path)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + MORE_BYTES,) * 2)
    for kind in kinds:
        path, changed, read = files[kind]
        valid, counts[kind] = path.read_bytes(), Counter()
        for case in range(int(cases)):
            path.write_bytes(changed(valid, random.Random(f"{seed} {kind} {case}")))
            print(kind, case, path, flush=True)
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
            try:
                with warnings.catch_warnings(action="error", category=RuntimeWarning):
                    read(path)
                counts[kind]["read"] += 1
            except SynthGaitError:
                counts[kind]["refused"] += 1
        path.write_bytes(valid)
    print(json.dumps(counts))


if __name__ == "__main__":
    _main(*sys.argv[1:])
