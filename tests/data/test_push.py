import copy
import shutil

import pytest
from datasets import Dataset, concatenate_datasets
from huggingface_hub import constants

from gait2vid import demo
from synthgait_data import SynthGaitError, load_dataset, load_manifest, prepare_dataset, push_dataset
from synthgait_data.cards import facts_of
from synthgait_data.permission import doubtful_clause, forbids_passing_on
from synthgait_data.terms import UNSTATED, UNSTATED_OF_RECORDINGS, UNSTATED_OF_VIDEOS, terms_of
from synthgait_data.video import Recipe
from tests.data.standins.samples import flip_bit, folder_contents, make_sample, write_dataset, write_skeletons
from tests.data.standins.uploads import TOKEN, Repo, UploadHub

RESTRICTED = ["synthgait-19k", "gpjatk", "gpjatk-vace", "pd4t", "pathological-gait"]


@pytest.fixture(scope="module")
def walks(tmp_path_factory):
    samples = [make_sample(i, split="train" if i < 3 else "validation") for i in range(6)]
    return write_dataset(tmp_path_factory.mktemp("walks"), samples, terms="CC BY 4.0")


@pytest.fixture
def walks_copy(walks, tmp_path):
    return shutil.copytree(walks, tmp_path / "my wälks [1] #2 *")


@pytest.fixture
def uploads(monkeypatch):
    with UploadHub() as running:
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, running.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", running.url)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        monkeypatch.setenv("SYNTHGAIT_PATHOLOGICAL_GAIT_URL", f"{running.url}/archive.zip")
        yield running


def test_a_dataset_goes_up_privately_with_its_card_and_without_stray_files(walks_copy, uploads, synthgait):
    expected = folder_contents(walks_copy) | {".gitattributes": b""}
    (walks_copy / "patient names.txt").write_text("private")
    assert synthgait("push", walks_copy) == (0, f"{uploads.url}/datasets/me/walks\n")
    assert uploads.repos["me/walks"] == Repo(private=True, files=expected)
    assert synthgait("push", walks_copy, "me/walks", "--public")[0] == 0
    assert not uploads.repos["me/walks"].private


def test_a_broken_upload_resumes_and_is_no_dataset_meanwhile(walks, uploads):
    uploads.blobs_allowed = 3
    with pytest.raises(SynthGaitError, match="same command resumes"):
        push_dataset(walks, "lab/gait")
    assert uploads.stored and "dataset_manifest.json" not in uploads.repos["lab/gait"].files
    uploads.blobs_allowed = 99
    push_dataset(walks, "lab/gait")
    assert len(uploads.stored) == len(set(uploads.stored)) == 7
    assert folder_contents(walks).items() <= uploads.repos["lab/gait"].files.items()


def test_a_public_or_occupied_repository_needs_a_flag(walks, tmp_path, uploads):
    uploads.repos["me/open"] = Repo(private=False)
    with pytest.raises(SynthGaitError, match="is public"):
        push_dataset(walks, "open")
    assert not uploads.stored
    push_dataset(walks)
    smaller = write_dataset(tmp_path, [make_sample(0)], terms="MIT")
    with pytest.raises(SynthGaitError, match="--replace"):
        push_dataset(smaller)
    push_dataset(smaller, replace=True)
    assert uploads.repos["me/walks"].files == folder_contents(smaller) | {".gitattributes": b""}


@pytest.mark.parametrize("name", ["README.md", "patients.csv", "data/train-side-00000.tar"])
def test_someones_file_is_not_overwritten_unasked_and_never_made_public(walks, uploads, name):
    uploads.repos["lab/x"] = Repo(True, {name: b"theirs"})
    with pytest.raises(SynthGaitError, match=rf"other data \({name}\). Pass --replace"):
        push_dataset(walks, "lab/x")
    with pytest.raises(SynthGaitError, match=rf"\({name}\), which --public would show"):
        push_dataset(walks, "lab/x", public=True, replace=True)
    assert uploads.repos["lab/x"] == Repo(True, {name: b"theirs"})


@pytest.mark.parametrize("hidden", [{"past": [{"README.md": b"names"}]}, {"proposed": {"names.csv": b""}}])
def test_a_history_or_pull_request_is_never_made_public(walks, uploads, hidden):
    uploads.repos["lab/x"] = copy.deepcopy(Repo(True, **hidden))
    push_dataset(walks, "lab/x")
    with pytest.raises(SynthGaitError, match="once held other data"):
        push_dataset(walks, "lab/x", public=True, replace=True)
    assert uploads.repos["lab/x"].private


def test_mistakes_are_one_message_and_upload_nothing(walks_copy, uploads, monkeypatch, synthgait):
    assert "cannot name a Hub repository" in synthgait("push", walks_copy, "a/b/c d")[0]
    monkeypatch.setenv("HF_TOKEN", "hf_expired")
    assert "token" in synthgait("push", walks_copy)[0]
    flip_bit(walks_copy / "data/train-side-00000.tar", 1000)
    assert "is damaged" in synthgait("push", walks_copy)[0]
    monkeypatch.delenv("HF_TOKEN")
    assert "hf auth login" in synthgait("push", walks_copy)[0]
    assert not uploads.repos


@pytest.mark.parametrize("name", RESTRICTED)
def test_restricted_data_is_refused_by_name_or_renamed_before_any_request(name, tmp_path, uploads, synthgait):
    renamed = write_dataset(tmp_path, [make_sample(0)], name="mine", terms=facts_of(name).terms)
    for source in (name, renamed):
        message = synthgait("push", source, "--terms-allow")[0]
        assert "may not be passed on" in message and facts_of(name).terms in message
    assert not uploads.requests


def test_the_release_and_clips_prepared_from_it_are_refused(release, walks, tmp_path, uploads):
    rows = load_dataset(release.folder, split="validation[:1]")
    columns = rows.column_names
    mixed = [
        load_dataset(walks, split="train[:1]").select_columns(columns),
        rows.map(lambda _: {"prompt": ""}),
    ]
    prepare_dataset(
        concatenate_datasets(mixed).filter(lambda _: True),
        tmp_path / "small",
        recipe=Recipe("frame", 4, 32, 32),
    )
    for folder in (release.folder, tmp_path / "small"):
        with pytest.raises(SynthGaitError, match=r"may not be passed on.*SynthGait-19K"):
            push_dataset(folder)


@pytest.mark.parametrize(
    ("terms", "allowed"),
    [
        ("CC BY 4.0; redistribution allowed.", True),
        ("Apache License 2.0", True),
        ("BSD-3-Clause", True),
        ("Creative Commons Attribution-NonCommercial 4.0 International", True),
        ("Internal. NO\nredistribution.", False),
        ("Do not redistribute", False),
        ("No commercial use or redistribution.", False),
        ("No commercial use (e.g. sale) or re-distribution", False),
        ("Redistribution is prohibited.", False),
        ("Redistribution not permitted", False),
        ("Redistribution requires written permission.", False),
        ("Forbidden: sale; distribution.", False),
        ("Don't redistribute", False),
        ("no-redistribution", False),
        ("Non-redistributable", False),
        ("Must not be shared", False),
        ("No commercial use; redistribution allowed.", True),
        ("No clinical use. Share it with anyone.", True),
        ("No commercial use, share alike.", True),
    ],
)
def test_a_users_own_terms(terms, allowed):
    assert forbids_passing_on(terms) != allowed
    assert (doubtful_clause(terms) is None) == allowed


@pytest.mark.parametrize(
    "terms",
    [
        "Keine Weitergabe.",
        "禁止再分发",
        "CC BY 4.0. Diffusion interdite.",
        "Confidential",
        "Internal use only.",
        "Sharing allowed, within the study team",
        "The terms of the hospital's agreement apply.",
    ],
)
def test_terms_that_are_not_understood_need_the_users_word(terms, tmp_path, uploads, synthgait):
    write_dataset(tmp_path, [make_sample(0)], terms=terms)
    assert "--terms-allow" in synthgait("push", tmp_path)[0] and not uploads.requests
    assert synthgait("push", tmp_path, "--terms-allow")[0] == 0


def test_the_terms_that_the_package_writes_by_itself_are_understood():
    for terms in (UNSTATED, UNSTATED_OF_RECORDINGS, UNSTATED_OF_VIDEOS, demo.TERMS):
        assert doubtful_clause(terms) is None


def test_rows_keep_their_terms_in_someone_elses_dataset(tmp_path):
    own = load_dataset(write_dataset(tmp_path / "own", [make_sample(0)]), split="all")
    folder = write_dataset(tmp_path / "theirs", [make_sample(1)], terms="No redistribution.")
    theirs = load_dataset(folder, split="all")
    joined = concatenate_datasets([own, Dataset.from_pandas(theirs.to_pandas(), features=theirs.features)])
    for mixed in (joined, joined.to_iterable_dataset(), own.add_item(theirs[0])):
        assert terms_of([mixed]) == "Be kind. No redistribution."
    assert terms_of([joined.select([0])]) == "Be kind."

    skeletons = load_dataset(write_skeletons(tmp_path / "skeletons"), split="all")
    bare = Dataset.from_pandas(skeletons.to_pandas(), features=skeletons.features)
    for rows in (bare, bare.to_iterable_dataset()):
        assert terms_of([rows]) == load_manifest(tmp_path / "skeletons").terms
