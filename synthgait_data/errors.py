"""Errors that a user can act on. The command line prints them without a traceback."""

from importlib.util import find_spec


class SynthGaitError(Exception):
    """Bad input or a bad request. The message names the file, the cause and what to do."""


class MissingExtraError(SynthGaitError, ImportError):
    """An optional dependency is not installed."""


class DataError(SynthGaitError):
    """Stored bytes are cut, damaged or unusable. Only these errors can be skipped on request."""


class NoPersonError(DataError):
    """A clip that has to be cropped to its walker shows nobody."""


class SourceError(SynthGaitError):
    """A source is missing, refuses access or cannot be reached."""


def refuse_newer(what: object, version: int, newest: int) -> None:
    if version > newest:
        raise SynthGaitError(
            f"{what} has format version {version}, and this release reads up to {newest}. "
            "Upgrade synthgait-data."
        )


def require_extra(extra: str, *modules: str) -> None:
    """Stop with the line that installs `extra` unless every one of `modules` can be imported."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise MissingExtraError(
            f'This needs {", ".join(missing)}. In the synthgait-data folder, run: pip install ".[{extra}]"'
        )


def require_extra_for(url: str) -> None:
    if url.startswith(("s3://", "s3a://")):
        require_extra("s3", "s3fs")
