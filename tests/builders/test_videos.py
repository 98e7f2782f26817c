import shutil

import openpyxl
import pytest

from synthgait_builders.videos import build_videos
from synthgait_data import SynthGaitError, load_dataset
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
