"""The builders' readers, as targets for `tests.data.fuzzing.only_refuses`."""

import io
import json
import tarfile
import zipfile

import numpy as np
import openpyxl

from synthgait_builders import gpjatk_layout, kinect_files, pd4t
from synthgait_builders.grouping import group_rows
from synthgait_builders.pairing import pair_rows
from synthgait_builders.raw import RawFile, raw_files
from synthgait_builders.tsai import TsaiCamera
from tests.builders.gpjatk_lookalike import calibration_xml, looking_at_the_middle
from tests.builders.kinect_lookalike import kinect_rows
from tests.data.fuzzing import mutated
from tests.data.standins.samples import walking_skeleton

TABLE = [
    ["Visits"],
    ["Video", "Patient (id)", "view", "split", "walk", "Step length (cm)", "age", "note"],
    ["a.mp4", "007", "side", "train", "1", 51.5, 70, "x y"],
    ["day/b", "012", "front", "val", "1", "n/a", 8, ""],
]


def _mutations_of(text):
    return lambda chance: mutated(text.encode(), chance)


def _zipped(members):
    with zipfile.ZipFile(output := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return output.getvalue()


def calibration(_):
    def read(data):
        camera = TsaiCamera.parse(data)
        json.dumps(camera.to_json(), allow_nan=False)
        camera.project(np.array([[0.1, 0.2, 1.0]])).astype(np.float32)

    return read, _mutations_of(calibration_xml("c1", looking_at_the_middle(np.array([3200, 0, 1300]))))


def list_of_sequences(folder):
    def read(data):
        (folder / "list").write_bytes(data)
        match = {"list": "list", "sequence": "", "video": "", "calibration": ""}
        for found in gpjatk_layout.find_sequences([RawFile(folder / "list", "list", match)], folder):
            assert (np.arange(2) + found.offset + found.listed_start + found.number).dtype == np.int64

    entry = "* p1s1 \r\n\tstart frame: 195, number of frames: 65, frames offset: -3, MoCap data: Yes\r\n"
    return read, _mutations_of(entry + entry.replace("s1", "s2"))


def kinect(_):
    def read(data):
        sequence = kinect_files.read_sequence(data)
        assert np.isfinite(sequence.joints).all() and (np.diff(sequence.times_s) > 0).all()

    return read, _mutations_of("\n".join(kinect_rows(walking_skeleton(61))))


def _label_reader(table):
    files = [RawFile(table.parent / name, name, {}) for name in ("a.mp4", "day/b.mp4")]

    def read(data):
        table.write_bytes(data)
        list(pair_rows(table, table.parent, files, rows := {}))
        list(group_rows(list(rows.values()), table))
        json.dumps([row.values for row in rows.values()], allow_nan=False)

    return read


def label_csv(folder):
    return _label_reader(folder / "a.csv"), _mutations_of("\n".join(",".join(map(str, row)) for row in TABLE))


def label_workbook(folder):
    book = openpyxl.Workbook()
    for row in TABLE:
        book.active.append(row)
    book.active.merge_cells("A1:C1")
    book.save(output := io.BytesIO())
    with zipfile.ZipFile(output) as archive:
        parts = {name: archive.read(name) for name in archive.namelist() if not name.startswith("docProps")}

    def make(chance):
        name = chance.choice([*parts, *["xl/worksheets/sheet1.xml"] * 9, None])
        return (
            _zipped(parts | {name: mutated(parts[name], chance)}) if name else mutated(_zipped(parts), chance)
        )

    return _label_reader(folder / "a.xlsx"), make


def pd4t_scores(folder):
    def read(data):
        (folder / "a.csv").write_bytes(data)
        files = [RawFile(folder / "a.csv", "a.csv", {"split": split}) for split in ("train", "test")]
        assert all(0 <= trial.score <= 4 and trial.frames < 1e9 for trial in pd4t._trials(files, folder))

    return read, _mutations_of("14-000123_007,121,1\r\n13-000009_012,50,0\r\n")


def archives(folder):
    valid = [_zipped({"top/é.csv": b"1,2" * 99, "b.txt": b""})]
    for mode in ("w", "w:xz", "w:bz2"):
        with tarfile.open(fileobj=(output := io.BytesIO()), mode=mode) as archive:
            (header := tarfile.TarInfo("top/é.csv")).size = 300
            archive.addfile(header, io.BytesIO(b"1,2" * 100))
        valid.append(output.getvalue())

    def read(data):
        (path := folder / ("a.zip" if data.startswith(b"PK") else "a.tar")).write_bytes(data)
        with raw_files(path, r".*\.csv", "tables") as files:
            assert all(file.path.is_file() for file in files)

    return read, lambda chance: mutated(chance.choice(valid), chance)


TARGETS = {
    target.__name__: target
    for target in (calibration, list_of_sequences, kinect, label_csv, label_workbook, pd4t_scores, archives)
}
