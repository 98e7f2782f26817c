"""Spoiled tables, SMPL files and checkpoints. Each must be scored, or be refused with a message."""

import json
import warnings
from contextlib import contextmanager, suppress

import numpy as np
import torch
from safetensors.torch import load_file

from gait2vid.motion import Motion
from synthgait_baselines import STT, Adapter, GaitXFormer, evaluate
from synthgait_baselines.adapter.model import AdapterConfig
from synthgait_baselines.checkpoint import read_record, write_tensors
from synthgait_baselines.evaluation.meshes import MeshFolder
from synthgait_baselines.evaluation.methods import MeshMethod
from synthgait_baselines.evaluation.predictions import as_csv
from synthgait_baselines.evaluation.tables import model_line
from synthgait_baselines.rows import label_array
from synthgait_baselines.stt.model import STTConfig
from synthgait_data import SynthGaitError

CELLS = [
    "",
    "nan",
    "-inf",
    "1e308",
    "1e-320",
    "999999",
    "1,2,3",
    '"',
    "key",
    "cadence",
    "\0",
    "\r",
    "٣",
    "=1",
    "9" * 5000,
]
VALUES = [
    None,
    True,
    0,
    -1,
    1,
    3,
    7,
    2.5,
    10**9,
    10**30,
    float("nan"),
    float("inf"),
    "",
    "x",
    [],
    [0],
    [None],
    {},
    {"name": 1},
]


@contextmanager
def only_refusals():
    """NumPy's warnings count as faults: they would reach the user's terminal."""
    with warnings.catch_warnings(action="error", category=RuntimeWarning), suppress(SynthGaitError):
        yield


def spoiled(data, chance):
    data, start = bytearray(data), chance.randrange(len(data))
    size = chance.choice([1, 1, 4, 100])
    data[start : start + chance.choice([size, size, 0, len(data)])] = chance.randbytes(size)
    return bytes(data)


def fuzz_tables(rows, folder, chance, rounds):
    """Returns how many were scored, as do the others."""
    clean, scored = as_csv(rows["key"], label_array(rows)).splitlines(), 0
    for _ in range(rounds):
        lines = [line.split(",") for line in clean[: chance.choice([1, 2, 4, 99, 99])]]
        for _ in range(chance.randrange(4)):
            column, text = chance.randrange(7), chance.choice(CELLS)
            for line in chance.choice([[chance.choice(lines)], [chance.choice(lines)], lines[1:]]):
                line[column] = text
        data = "\r\n".join(map(chance.choice(",;\t").join, lines)).encode()
        (path := folder / "table.csv").write_bytes(spoiled(data, chance) if chance.random() < 0.3 else data)
        with only_refusals():
            evaluation = evaluate(path, rows, draws=3)
            scored += bool(str(evaluation) and evaluation.to_json())
    return scored


def spoiled_array(array, chance):
    changes = [
        lambda: array.astype(chance.choice([bool, np.int8, np.float16, complex, str, "datetime64[s]"])),
        lambda: array.astype(float) * chance.choice([0, -1, 1e-300, 1e-6, 3, 1e5, 1e300, np.nan]),
        lambda: np.atleast_1d(array)[: chance.choice([0, 1, 3, 4, 5, 9])],
        lambda: np.atleast_1d(array)[[0] * array.size][: len(np.atleast_1d(array))],
        lambda: np.atleast_1d(array)[::-1],
        lambda: array.T,
        lambda: array[None],
        lambda: array.ravel(),
        lambda: np.asarray(chance.choice(VALUES)),
    ]
    with warnings.catch_warnings(action="ignore"), suppress(ValueError, TypeError):
        return chance.choice(changes)()
    return array


def fuzz_meshes(rows, folder, chance, rounds):
    row, scored = rows.select([0]), 0
    clean, path = row[0]["smpl"].load(), folder / f"{row[0]['key']}.npz"
    for _ in range(rounds):
        names = chance.sample(
            ["poses", "trans", "betas", "mocap_framerate", "body_model"], chance.randint(1, 2)
        )
        arrays = clean | {name: spoiled_array(clean[name], chance) for name in names}
        if chance.random() < 0.2:
            arrays |= {name: clean[name][: 3 * len(names)] for name in ("poses", "trans")}
        chance.choice([np.savez, np.savez_compressed])(path, **arrays)
        if chance.random() < 0.25:
            path.write_bytes(spoiled(path.read_bytes(), chance))
        with only_refusals():
            meshes = MeshFolder(folder, up=chance.choice(["auto", "z", "y"]))
            scored += not MeshMethod("meshes", meshes).estimate(row).causes
    return scored


def spoil_one_value(record, chance):
    name = chance.choice(list(record) if isinstance(record, dict) else range(len(record)))
    if isinstance(record[name], dict | list) and record[name] and chance.random() < 0.85:
        spoil_one_value(record[name], chance)
    elif chance.random() < 0.1:
        del record[name]
    else:
        record[name] = chance.choice(VALUES)


def fuzz_checkpoints(rows, run, folder, chance, rounds):
    video, motion = GaitXFormer.from_pretrained(run), Motion.from_arrays(rows[0]["smpl"].load())
    uses = {
        video: lambda model: model.estimate(
            torch.zeros(
                1, 3, model.config.num_frames, model.config.height, model.config.width, dtype=torch.uint8
            )
        ),
        STT(STTConfig(joint_channels=2)): lambda model: model.label_scale().to_units(
            model(torch.ones(1, 81, 25, 2))
        ),
        Adapter(AdapterConfig(motion.body_model, 4)): lambda model: model.refine(motion),
    }
    for model in uses:
        model.scale, model.provenance = video.scale, {"data": {"name": "walks", "backends": ["render"]}}
        model.save_pretrained(folder / model.kind)
    path, used = folder / "spoiled", 0
    for _ in range(rounds):
        model, use = chance.choice(list(uses.items()))
        record = read_record(clean := folder / model.kind / "model.safetensors")
        spoil_one_value(record["config"] if chance.random() < 0.4 else record, chance)
        write_tensors(path, load_file(clean), record)
        if chance.random() < 0.2:
            data = path.read_bytes()
            path.write_bytes(spoiled(data[:3000], chance) + data[3000:])
        with only_refusals():
            use(loaded := type(model).from_pretrained(path))
            used += bool(model_line({"name": "", **loaded.summary}) and json.dumps(loaded.summary))
    return used
