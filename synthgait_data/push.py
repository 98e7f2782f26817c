"""Uploading a dataset to the Hugging Face Hub, unless its terms forbid that."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import httpx2
from huggingface_hub import DatasetInfo, HfApi, errors, get_token

from synthgait_data.cards import facts_of
from synthgait_data.errors import DataError, SourceError, SynthGaitError
from synthgait_data.permission import doubtful_clause, forbids_passing_on
from synthgait_data.shards.manifest import CARD_NAME, CHECKSUMS_NAME, CROISSANT_NAME, MANIFEST_NAME, PLOT_NAME
from synthgait_data.sources.locate import open_source
from synthgait_data.verify import verify_dataset


def push_dataset(
    source: str | os.PathLike[str],
    repo: str | None = None,
    *,
    public: bool = False,
    replace: bool = False,
    terms_allow: bool = False,
    token: str | None = None,
) -> str:
    """Upload a dataset on this machine with its card, and return its address. A second call resumes.

    Args:
        source: A folder, or the name of a built dataset.
        repo: `owner/name`, or a name in your own account. By default the dataset's name.
        public: Let everyone see it. Without this, an existing public repository is refused.
        replace: Allow a repository that holds something else. Such a one is never made public.
        terms_allow: You have read terms that are not understood here, and they allow the upload.
    """
    if isinstance(source, str) and not Path(source, MANIFEST_NAME).is_file():
        # By its name alone, so that nothing is fetched only to be refused.
        _check_terms(source, facts_of(source.lower()).terms)
    location, manifest = open_source(source, token=token)
    _check_terms(os.fspath(source), manifest.terms)
    if not terms_allow and (clause := doubtful_clause(manifest.terms)):
        raise SynthGaitError(
            f"push cannot tell whether {clause!r} lets {os.fspath(source)} be passed on. "
            f"If its terms do, pass --terms-allow. They are: {manifest.terms}"
        )
    if location.is_remote:
        raise SynthGaitError(f"push takes a dataset on this machine, and {location.url} is not.")
    if not (token or get_token()):
        raise SynthGaitError(
            "To push, log in with `hf auth login`, or set HF_TOKEN to a token that may write."
        )
    folder, repo = Path(location.url), repo or manifest.name
    if problems := verify_dataset(folder).problems:
        raise DataError(f"{folder} is damaged, so nothing was uploaded. {problems[0]}")

    data = {file.path: file.sha256 for file in (*manifest.shards, manifest.index) if file}
    about = [CARD_NAME, PLOT_NAME, CROISSANT_NAME, CHECKSUMS_NAME, MANIFEST_NAME]
    api = HfApi(token=token, library_name="synthgait-data")
    try:
        address = api.create_repo(repo, repo_type="dataset", private=not public, exist_ok=True)
        repo = address.repo_id
        found = api.dataset_info(repo, files_metadata=True)
        if not (public or found.private):
            raise SynthGaitError(f"{repo} exists and is public. Pass --public, or choose another name.")
        other_files = partial(_other_files, api, data=data, about=about, folder=folder)
        for version in _history(api, found) if public and found.private else ():
            if other := next(other_files(version), None):
                raise SynthGaitError(
                    f"{repo} is private and holds or once held other data ({other}), which --public would "
                    "show to everyone. Choose another name."
                )
        if not replace and (other := next(other_files(found), None)):
            raise SynthGaitError(
                f"{repo} holds other data ({other}). Pass --replace, or choose another name."
            )
        upload = partial(api.upload_folder, repo_id=repo, repo_type="dataset", folder_path=folder)
        upload(allow_patterns=list(data), delete_patterns="data/*.tar", commit_message="Add the shards")
        # The manifest goes last, since it is what makes the files a dataset.
        upload(allow_patterns=about, commit_message="Add the card and the manifest")
        if public and found.private:
            api.update_repo_settings(repo, repo_type="dataset", private=False)
    except errors.HFValidationError as error:
        raise SynthGaitError(
            f"{repo!r} cannot name a Hub repository. Give one such as owner/name."
        ) from error
    except (OSError, httpx2.HTTPError, RuntimeError, ValueError) as error:
        if isinstance(error, errors.HfHubHTTPError) and error.response.status_code in (401, 403):
            raise SourceError(
                f"The Hub does not let this token write to {repo}. See `hf auth whoami`."
            ) from error
        cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        raise SourceError(f"The upload to {repo} stopped: {cause}. The same command resumes it.") from error
    return str(address)


def _check_terms(name: str, terms: str) -> None:
    if forbids_passing_on(terms):
        raise SynthGaitError(
            f"{name} may not be passed on, to a private repository either. Its terms: {terms}"
        )


def _history(api: HfApi, found: DatasetInfo) -> Iterator[DatasetInfo]:
    """Every commit of every branch, tag and pull request. The Hub's own conversions follow from those."""
    refs = api.list_repo_refs(found.id, repo_type="dataset", include_pull_requests=True)
    for ref in (*refs.branches, *refs.tags, *(refs.pull_requests or ())):
        for commit in api.list_repo_commits(found.id, repo_type="dataset", revision=ref.target_commit):
            yield api.dataset_info(found.id, revision=commit.commit_id, files_metadata=True)


def _other_files(
    api: HfApi, found: DatasetInfo, data: dict[str, str], about: list[str], folder: Path
) -> Iterator[str]:
    """Those in the repository that an earlier push of this very dataset would not have left."""
    for file in found.siblings or ():
        name = file.rfilename
        if name in data and file.lfs:
            is_ours = file.lfs.sha256 == data[name]
        elif (name in data or name in about) and (folder / name).is_file():
            theirs = Path(str(api.hf_hub_download(found.id, name, repo_type="dataset", revision=found.sha)))
            is_ours = theirs.read_bytes() == (folder / name).read_bytes()
        else:
            is_ours = name == ".gitattributes"
        if not is_ours:
            yield name
