import pickle
from collections import Counter

import pytest

from gait2vid.prompts import Prompts
from synthgait_data.errors import SynthGaitError

TEXTS = ["A man in a café, at night; {wet} floor", 'A woman in a "lab" coat, 50% grey', "=1+1 <b>walks</b>"]
QUOTED = ['"' + text.replace('"', '""') + '"' for text in TEXTS]


def test_the_bank_has_200_different_scenes():
    assert len(set(Prompts.built_in().parts[-1])) == 200


def test_every_part_of_the_bank_is_used_equally_often():
    prompts = Prompts.built_in()
    chosen = [prompts.choose(index, seed=3) for index in range(400)]
    _, nationalities, _, _, scenes = prompts.parts
    assert {sum(f"walking {scene}." in text for text in chosen) for scene in scenes} == {2}
    assert {sum(f" {name} " in text for text in chosen) for name in nationalities} == {10}
    assert sum(" woman in " in text for text in chosen) == 200


def test_gender_does_not_follow_the_view():
    prompts = Prompts.built_in()
    women = Counter(index % 3 for index in range(1200) if " woman in " in prompts.choose(index, seed=0))
    assert all(170 < count < 230 for count in women.values())


def test_a_prompt_depends_only_on_index_and_seed():
    prompts = Prompts.built_in()
    assert prompts.choose(7, 1) == pickle.loads(pickle.dumps(prompts)).choose(7, 1)
    assert len({prompts.choose(7, 1), prompts.choose(7, 2), prompts.choose(8, 1)}) == 3


def test_own_prompts_are_verbatim_and_take_turns():
    assert sorted(Prompts.of(TEXTS).choose(index, 5) for index in range(6)) == sorted(TEXTS * 2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("a.txt", ["", TEXTS[0], "  ", *TEXTS[1:]]),
        ("a.csv", ["prompt", *QUOTED]),
        ("a.csv", ["id,Prompt,note", *(f"1,{text},x" for text in QUOTED)]),
        ("a.CSV", ["Our scenes;", ";", "id; PROMPT ", *(f"1;{text}" for text in QUOTED), ";"]),
        ("a.csv", ["prompt", *TEXTS]),
        ("a.tsv", ["prompt\tid", *(f"{text}\t1" for text in TEXTS)]),
        ("a.txt", ["prompt\tid", *(f"{text}\t1" for text in QUOTED)]),
    ],
)
def test_files_as_people_save_them(tmp_path, name, lines, encoding):
    (tmp_path / name).write_bytes("\r\n".join(lines).encode(encoding))
    assert Prompts.from_file(tmp_path / name) == Prompts.of(TEXTS)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", b"\n \n", "no prompts"),
        ("a.csv", b"scene,id\npark,1\n", "no column headed"),
        ("a.csv", b"id,prompt\n1,a park, at night\n", "line 2"),
        ("a.csv", b'id,prompt\n1,"a park\n2,a beach\n', "line 3"),
        ("a.xlsx", b"PK\x03\x04\x14\x00\x00\x00\x08\x00\x81\x9d", "not a readable XLSX"),
        ("absent.txt", None, "No such file"),
    ],
)
def test_bad_files_are_named_with_the_cause(tmp_path, name, content, cause):
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(SynthGaitError, match=f"{name}.*{cause}"):
        Prompts.from_file(tmp_path / name)
