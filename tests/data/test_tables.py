import re
import zipfile

import openpyxl
import pytest

from gait2vid.prompts import Prompts
from synthgait_data import SynthGaitError, tables
from synthgait_data.tables import Line, read_table


def under_the_title(lines):
    return next((place for place, line in enumerate(lines) if "name" in line.cells), None)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r"), ("utf-16", "\r\n")])
@pytest.mark.parametrize("separator", ",;\t|")
def test_lines_keep_their_numbers_and_the_headers_length(tmp_path, separator, encoding, newline):
    text = 'A title\n\nname,note,age\n"a,b", x \n,,\nc,"two\nlines",3,\n'
    (tmp_path / "a.csv").write_text(text.replace(",", separator), encoding, newline=newline)
    assert read_table(tmp_path / "a.csv", under_the_title, "") == [
        Line(3, ["name", "note", "age"]),
        Line(4, [f"a{separator}b", "x", ""]),
        Line(7, ["c", "two\nlines", "3"]),
    ]


def test_prompts_come_from_a_workbook_too(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Our scenes"], [], ["id", " Prompt"], [1, "A café; at night"], [2]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    assert Prompts.from_file(tmp_path / "a.xlsx") == Prompts.of("A café; at night")


def test_tables_past_the_limits_are_refused(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(tables.MAX_FILE_BYTES + 1)
    book = openpyxl.Workbook()
    book.active["XFD1048576"] = "name"
    book.save(tmp_path / "a.xlsx")
    book = openpyxl.Workbook()
    book.active.merged_cells.add("A1:XFD1048576")
    book.save(tmp_path / "merged.xlsx")
    (tmp_path / "wide.csv").write_text("name" + "," * 10_000 + "\na" * 10_000)
    for name in ("a.csv", "a.xlsx", "merged.xlsx", "wide.csv"):
        with pytest.raises(SynthGaitError, match=f"{name} is over .*limit"):
            read_table(tmp_path / name, under_the_title, "")


def test_a_formula_needs_its_saved_value_which_may_be_empty(tmp_path):
    book = openpyxl.Workbook()
    for row in (["name", "speed", "note"], ["a", "=10/8", '=""']):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(SynthGaitError, match=r"a\.xlsx: the formula in B2 of Sheet has no saved value"):
        read_table(tmp_path / "a.xlsx", under_the_title, "")
    with zipfile.ZipFile(tmp_path / "a.xlsx") as old, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as new:
        for name in old.namelist():
            text = re.sub(r"8</f><v ?(/>|></v>)", "8</f><v>1.25</v>", old.read(name).decode())
            new.writestr(name, text.replace('r="C2"', 'r="C2" t="str"'))
    assert read_table(tmp_path / "b.xlsx", under_the_title, "")[1].cells == ["a", "1.25", ""]
