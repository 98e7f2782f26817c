import os
import shutil
import zipfile

import openpyxl
import pytest

from synthgait_builders.videos import build_videos
from synthgait_data import SynthGaitError, load_dataset, load_manifest
from synthgait_data.cards import facts_of
from tests.data.standins.release import walker_video
from tests.data.standins.samples import folder_contents

FILES = {"a.mp4": 10, "day 2/Café v1.2.MOV": 20, "day 2/c.mp4": 30}
CLEAN = """file,subject,view,cadence,step_length_mean,age,note
a.mp4,007,side,101.5,0.5,70,"=1+1, <b>"
day 2/Café v1.2.MOV,007,front,,0.25,70,
day 2/c.mp4,012,,99,,,fell
"""
EXPECTED = [
    ("a", "007", "side", 101.5, 0.5, 70, "=1+1, <b>"),
    ("day_2_Café_v1_2", "007", "front", None, 0.25, 70, None),
    ("day_2_c", "012", None, 99, None, None, "fell"),
]


@pytest.fixture
def clips(tmp_path):
    for name, shade in FILES.items():
        (path := tmp_path / "clips" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(walker_video(shade))
    (tmp_path / "clips/._a.mp4").write_bytes(b"Finder")
    (tmp_path / "clips/Thumbs.db").write_bytes(b"Explorer")
    return tmp_path / "clips"


def build(clips, text, **options):
    (table := clips.parent / "labels.csv").write_text(text, "utf-8", newline="")
    return build_videos(clips, clips.parent / "clinic", labels=table, **options)


def stored(source):
    names = ("key", "subject", "view", "cadence", "step_length_mean", "age", "note")
    return sorted(tuple(row[name] for name in names) for row in load_dataset(source, split="all"))


def test_a_folder_and_a_table_become_a_dataset_that_loads_by_name(clips, synthgait):
    before = folder_contents(clips)
    (clips.parent / "labels.csv").write_text(CLEAN, "utf-8")
    _, output = synthgait("build", "videos", clips, "--labels", clips.parent / "labels.csv")
    assert "clips: kept 3 samples, skipped 0" in output
    assert stored("clips") == EXPECTED
    splits = load_dataset("clips")
    assert sorted(len(set(rows["subject"])) for rows in splits.values()) == [1, 1]
    assert all(row["video"].read() == before[row["source"]] for rows in splits.values() for row in rows)
    assert load_dataset("clips", split="all", view="frontal")["key"] == ["day_2_Café_v1_2"]
    assert folder_contents(clips) == before


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffWalks, spring;;;;;;\r\n;;;;;;\r\n"
        "Patient ID;Recording; VIEW ;Cadence (steps/min);Step length [cm];Age;Note"
        "\r\n007;A;Sagittal;101,5;50;70;=1+1, <b>\r\n;;;;;;\r\n"
        "007;CAFE\u0301 V1.2;FRONT;n/a;25;70;\r\n012;c;;99;-;;fell",
        "sep=\t\nvideo\tparticipant\tview\tcadence\tstep_length_mm\tage\tnote\t\n"
        "C:\\study\\clips\\a.mp4\t007\tside\t101.5\t500\t70\t=1+1, <b>\n"
        "day 2\\Café v1.2.mov\t007\tfront\tNA\t250\t70\n"
        "day 2/c\t012\t\t99\t\t\tfell\nc.mp4\t012\t\t99\t\t\tfell\n",
    ],
)
def test_csv_as_people_save_it(clips, text):
    assert stored(build(clips, text).out) == EXPECTED


def test_xlsx_with_a_title_merged_cells_and_another_sheet(clips, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About this study"])
    sheet = book.create_sheet("Walks")
    for row in (
        ["Spring walks"],
        [],
        [None, "Clip", "Subject", "View", "Cadence", "Step length (m)", "Age", "Note"],
        [None, "a", 7, "Side", 101.5, 0.5, 70, "=1+1, <b>"],
        [None, "Café v1.2", None, "front", None, 0.25, 70],
        [None, "c.mp4", "012", None, 99, None, None, "fell"],
    ):
        sheet.append(row)
    sheet["C4"].number_format, sheet["H4"].data_type = "000", "s"
    sheet.merge_cells("C4:C5")
    book.save(tmp_path / "labels.xlsx")
    assert stored(build_videos(clips, labels=tmp_path / "labels.xlsx").out) == EXPECTED
    book.copy_worksheet(sheet)
    book.save(tmp_path / "labels.xlsx")
    with pytest.raises(SynthGaitError, match="sheets Walks, Walks Copy all fit"):
        build_videos(clips, labels=tmp_path / "labels.xlsx")


def test_what_does_not_pair_or_play_is_named(clips, caplog):
    (clips / "day 3").mkdir()
    (clips / "day 3/c.mp4").write_bytes(walker_video(40))
    damaged = bytearray(walker_video(50))
    damaged[1200:1500] = bytes(range(100)) * 3
    (clips / "bad.mp4").write_bytes(damaged)
    report = build(clips, "file,height,split\ngone.mp4,1,train\na,180,Val\nc.mp4,2,\nbad,3,test\n")
    assert report.skipped.pop("bad.mp4").endswith(("decoded", "input"))
    assert report.skipped == {
        "line 2 of labels.csv (gone.mp4)": "there is no such video",
        "line 4 of labels.csv (c.mp4)": "it fits day 2/c.mp4 and day 3/c.mp4. Give its path",
        **dict.fromkeys(["day 2/Café v1.2.MOV", "day 2/c.mp4", "day 3/c.mp4"], "it has no row in labels.csv"),
    }
    assert "gone.mp4" in caplog.text and "'height' as table_height" in caplog.text
    (row,) = load_dataset("clinic", split="validation")
    assert (row["height"], row["table_height"]) == (64, 180)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,cadence\na,fast\n", "Line 2 of .*labels.csv has cadence 'fast'"),
        ("file,view\nc,side\na,above\n", "Line 3 .* one of side"),
        ("file,Speed (mph)\na,3\n", "unit in 'Speed \\(mph\\)'"),
        ("file,speed,velocity\na,1,1\n", "two columns for walking_speed"),
        ("file,cadence\na,100\nA.mp4,101\n", "Lines 2 and 3 .* differ"),
        ("file,cadence\na,100,5\n", "line 2 has more cells"),
        ("a.mp4,100\nc.mp4,90\n", "under a row of headings"),
        ("file,cadence\nx,100\n", "no column names any of the videos"),
        ("first,second\na,c\nc,a\n", "'first' and 'second' .* differ in line 2"),
        ("Study,Spring\nName,Tempo\na,1\n", "Line 1 or 2 of .* may hold the headings"),
        ("file,subject\na,P02\nc,p02\n", "Lines 2 and 3 .* 'P02' and 'p02'"),
        ("file,subject\na,01\nc,1\n", "Lines 2 and 3 .* '01' and '1'"),
        ("subject,file\nP01,a\n,c\n", "Line 3 .* has no subject"),
        ("split,subject,file\ntest,P01,a\n,P02,c\n", "Line 3 .* has no split"),
        ('file,speed,steps\na,1.10,"8,250"\n', "Line 2 .* '8,250'.* Write 8250 or 8.2500"),
        ("file;speed;steps\na;1,10;8.250\n", "Line 2 .* '8.250'.* Write 8250 or 8.2500"),
        ("file,Patient (ward)\na,3\n", "line 1 .* may or may not be the subject"),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_cause(clips, text, message):
    with pytest.raises(SynthGaitError, match=message):
        build(clips, text)
    assert not (clips.parent / "clinic").exists()


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [("a.xlsx", b"file\na", "not a readable XLSX"), ("a.csv", "file\nCafé".encode("cp1252"), "CSV UTF-8")],
)
def test_an_unreadable_table_is_named(clips, tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(SynthGaitError, match=f"{name}.*{cause}"):
        build_videos(clips, labels=tmp_path / name)


def test_without_a_table_names_stay_apart_and_changed_labels_are_not_mixed_in(clips, tmp_path):
    shutil.copy(clips / "a.mp4", clips / "a.mov")
    (rows,) = load_dataset(build_videos(clips, tmp_path / "clinic").out).values()
    assert len(set(rows["key"])) == 4 and set(rows["view"]) == set(rows["subject"]) == {None}
    with pytest.raises(SynthGaitError, match="other settings"):
        build(clips, CLEAN)
    with pytest.raises(SynthGaitError, match="'gpjatk' is taken"):
        build_videos(clips, name="gpjatk")
    shutil.rmtree(tmp_path / "clinic")
    with pytest.raises(SynthGaitError, match="no longer holds"):
        load_dataset("clinic")


def put(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(walker_video(10))
    return folder


def column(report, name):
    return {row["source"]: row[name] for row in load_dataset(report.out, split="all")}


@pytest.mark.parametrize(
    ("text", "name", "values"),
    [
        ("No,Video,Speed\n1,2,0.2\n2,1,0.1\n", "walking_speed", [0.1, 0.2]),
        ("No,Trial,Speed\n1,2.mp4,0.2\n2,21.mp4,2.1\n3,1.mp4,0.1\n", "walking_speed", [0.1, 0.2]),
        ("Study:,PD,Patient:,all\n\nVideo,Speed,Age,Sex\n1,0.1,,\n2,0.2,,\n", "walking_speed", [0.1, 0.2]),
        ("Gait study\nVideo,Speed,2023\n1,0.1,7\n2,0.2,8\n", "walking_speed", [0.1, 0.2]),
        ("video;speed\n1;1,125\n2;0,9\n", "walking_speed", [1.125, 0.9]),
        ("video,speed\n1,1.125\n2,1.250\n", "walking_speed", [1.125, 1.25]),
        ("video,Patient (age),Subject (code)\n1,70,A\n2,71,B\n", "patient_age", [70, 71]),
        ("video,Walk (s),Split (s)\n1,8.1,4\n2,9.2,5\n", "split", ["train", "train"]),
        ("video,subject,walk\n1,A,1\n2,B,1\n", "walk", ["A/1", "B/1"]),
        ("video,subject,walk\n1,A,w\n2,A,w\n", "walk", ["w", "w"]),
        ("video,speed\nD:\\old\\1.mp4,0.1\nD:\\old\\2.mp4,0.2\n", "walking_speed", [0.1, 0.2]),
    ],
)
def test_values_land_on_their_videos_and_in_their_columns(tmp_path, text, name, values):
    report = build(put(tmp_path / "clips", "1.mp4", "2.mp4", "3.mp4"), text)
    assert column(report, name) == dict(zip(["1.mp4", "2.mp4"], values, strict=True))


def test_row_numbers_do_not_stand_in_for_videos_that_are_missing(tmp_path):
    with pytest.raises(SynthGaitError, match="the column 'Video' names none of the videos"):
        build(put(tmp_path / "clips", "1.mp4"), "No,Video\n1,21.mp4\n")


@pytest.mark.parametrize("above", ["", "clips/", "C:/study/"])
def test_a_row_for_another_folder_labels_no_namesake(tmp_path, above):
    clips = put(tmp_path / "clips", "walk.mp4", "P01/walk.mp4")
    report = build(clips, f"video,speed\n{above}P01/walk.mp4,1.1\n{above}P02/walk.mp4,0.4\n")
    assert column(report, "walking_speed") == {"P01/walk.mp4": 1.1}
    assert report.skipped[f"line 3 of labels.csv ({above}P02/walk.mp4)"].startswith("there is no such video")


def test_whatever_may_hold_a_video_is_kept_or_named(tmp_path):
    clips = put(tmp_path / "clips", "a.ts", "b.MOD", "c.mxf", "d.braw", "notes.txt")
    with zipfile.ZipFile(clips / "more.zip", "w") as archive:
        for name in ("e.mp4", "f.braw"):
            archive.writestr(name, walker_video(10))
    report = build_videos(clips, tmp_path / "loose")
    assert (report.samples, sorted(report.skipped)) == (3, ["d.braw", "more.zip"])
    report = build_videos(clips / "more.zip", tmp_path / "zipped")
    assert (report.samples, list(report.skipped)) == (1, ["more.zip/f.braw"])


def test_a_second_run_adds_a_mended_video_and_refuses_a_replaced_one_or_a_new_name(tmp_path):
    clips, out = put(tmp_path / "clips", "a.mp4"), tmp_path / "out"
    (clips / "b.mp4").write_bytes(b"cut")
    assert build_videos(clips, out).samples == 1
    assert build_videos(put(clips, "b.mp4"), out).samples == 2
    with pytest.raises(SynthGaitError, match=r"other settings \(name\)"):
        build_videos(clips, out, name="clinic")
    (clips / "b.mp4").write_bytes(walker_video(10)[::-1])
    with pytest.raises(SynthGaitError, match=r"b\.mp4 has changed since"):
        build_videos(clips, out)


@pytest.mark.parametrize(
    ("card", "name"), [("pd4t", "Videos/Gait/007/14-000123.mp4"), ("gpjatk", "p1s1/Images/c1_0060.avi")]
)
def test_videos_of_a_restricted_dataset_take_its_terms(tmp_path, card, name):
    folder = (put(tmp_path / "raw", name) / name).parent
    report = build_videos(folder, tmp_path / "out", terms="CC0.")
    assert load_manifest(report.out).terms == f"CC0. {facts_of(card).terms}"


def test_names_in_a_zip_from_macos_keep_their_accents(tmp_path):
    with zipfile.ZipFile(tmp_path / "clips.zip", "w") as archive:
        archive.writestr("Caf__.mp4", walker_video(10))
    unflagged = (tmp_path / "clips.zip").read_bytes().replace(b"Caf__", "Café".encode())
    (tmp_path / "clips.zip").write_bytes(unflagged)
    assert load_dataset(build_videos(tmp_path / "clips.zip").out, split="train")[0]["source"] == "Café.mp4"


def test_a_folder_that_cannot_be_read_is_not_passed_over(clips, monkeypatch):
    def scandir(path, scandir=os.scandir):
        if str(path).endswith("day 2"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", scandir)
    with pytest.raises(SynthGaitError, match="day 2: Permission denied"):
        build_videos(clips)
