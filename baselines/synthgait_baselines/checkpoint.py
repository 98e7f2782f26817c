"""Checkpoints: one safetensors file, whose header holds a JSON record of everything else."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import torch
import xxhash
from pydantic import TypeAdapter, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from synthgait_baselines.labels import LabelScale
from synthgait_data.errors import SourceError, SynthGaitError, refuse_newer
from synthgait_data.files import atomic_write

FORMAT_VERSION = 1
WEIGHTS_FILE = "model.safetensors"
OFFICIAL, OFFICIAL_FILE = "SoroushMehraban/GaitXFormer", "gaitxformer.pth.tr"

Weights = dict[str, torch.Tensor]
T = TypeVar("T")


def write_tensors(path: Path, tensors: Mapping[str, torch.Tensor], record: Mapping[str, Any]) -> None:
    header = {"synthgait": json.dumps({"format_version": FORMAT_VERSION, **record})}
    with atomic_write(path) as file:
        mode = Path(file.name).stat().st_mode
        try:
            save_file(
                {name: value.detach().contiguous() for name, value in tensors.items()}, file.name, header
            )
        except SafetensorError as error:
            raise OSError(f"Cannot write {path}: {str(error).rpartition(': ')[2]}.") from error
        Path(file.name).chmod(mode)  # safetensors leaves it readable by its owner only


def read_record(path: Path) -> dict[str, Any]:
    try:
        with safe_open(path, "pt") as file:
            record = json.loads((file.metadata() or {})["synthgait"])
        refuse_newer(path, int(record["format_version"]), FORMAT_VERSION)
    except (SafetensorError, KeyError, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise SynthGaitError(f"{path} is damaged, or is not a checkpoint of synthgait-data.") from error
    return record


def find_file(name_or_path: str | os.PathLike[str], *names: str) -> Path:
    """The file itself, or the first of `names` in a folder or on the Hub."""
    import httpx2
    from huggingface_hub import hf_hub_download

    path, name = Path(name_or_path).expanduser(), os.fspath(name_or_path)
    if path.is_file():
        return path
    if path.is_dir():
        if found := next((path / file for file in names if (path / file).is_file()), None):
            return found
        raise SynthGaitError(f"The folder {name} holds no {' or '.join(names)}.")
    if name.count("/") != 1 or name.startswith(("/", ".", "~")) or path.parent.is_dir():
        raise SynthGaitError(f"There is no file or folder {name}.")
    try:
        return Path(hf_hub_download(name, names[0]))
    except (OSError, ValueError, httpx2.HTTPError) as error:
        cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        raise SourceError(f"{name} is not a folder, and cannot be fetched from the Hub: {cause}.") from error


def find_checkpoint(name_or_path: str | os.PathLike[str]) -> Path:
    names = (OFFICIAL_FILE,) if name_or_path == OFFICIAL else (WEIGHTS_FILE, OFFICIAL_FILE)
    return find_file(name_or_path, *names)


def is_torch_file(path: Path) -> bool:
    """By its content, as the Hub's cache and users both rename files."""
    with path.open("rb") as file:
        return file.read(4) == b"PK\x03\x04"


@contextmanager
def fitting(path: Path, kind: str) -> Iterator[None]:
    """Turn a file whose contents do not make this kind of model into one message."""
    try:
        yield
    except (
        SynthGaitError,
        SafetensorError,
        RuntimeError,
        TypeError,
        LookupError,
        ValueError,
        ArithmeticError,
        AssertionError,
        AttributeError,
    ) as error:
        cause = " ".join(str(error).split())[:300]
        raise SynthGaitError(f"{path} does not hold a {kind} model: {cause}") from error


def _typed(kind: type[T], fields: Any) -> T:
    """A dataclass from JSON values, each of which must have its field's type."""
    try:
        TypeAdapter(kind).validate_json(json.dumps(fields), strict=True)
    except ValidationError as error:
        fault = error.errors()[0]
        raise ValueError(f"{'.'.join(map(str, fault['loc'])) or kind.__name__}: {fault['msg']}.") from error
    return kind(**fields)


@dataclass(frozen=True)
class _Summary:
    kind: str
    trained_on: str | None
    backends: list[str]


def fingerprint(module: nn.Module) -> str:
    digest = xxhash.xxh3_128()
    for weight in module.state_dict().values():
        digest.update(weight.cpu().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


class Baseline(nn.Module):
    """A model that is built from a frozen dataclass, and is stored with it."""

    kind: ClassVar[str]
    config_type: ClassVar[type]
    paper: ClassVar[str] = 'Mehraban et al., "SynthGait-19K", arXiv:2609.08108'

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config = config
        self.scale: LabelScale | None = None
        """Turns outputs into the labels' units."""
        self.provenance: dict[str, Any] = {}
        """What it was trained on, and how."""

    def save_pretrained(self, folder: str | os.PathLike[str], weights: Weights | None = None) -> Path:
        """Write `model.safetensors`, with `weights` in place of the model's own if they are given."""
        record = {
            "kind": self.kind,
            "config": asdict(self.config),
            "labels": self.scale and asdict(self.scale),
            "provenance": self.provenance,
        }
        write_tensors(path := Path(folder, WEIGHTS_FILE), weights or self.state_dict(), record)
        return path

    @classmethod
    def from_pretrained(cls, name_or_path: str | os.PathLike[str]) -> Self:
        """From a file, a run's folder or a Hub repository, on the CPU and in evaluation mode."""
        record = read_record(path := find_checkpoint(name_or_path))
        if record.get("kind") != cls.kind:
            raise SynthGaitError(f"{path} is of the kind {record.get('kind')}, and {cls.kind} is needed.")
        with fitting(path, cls.kind):
            model = cls.assemble(_typed(cls.config_type, record["config"]), load_file(path))
            model.scale = None if record["labels"] is None else _typed(LabelScale, record["labels"])
            model.provenance = record["provenance"]
            _typed(_Summary, model.summary)
        return model

    @classmethod
    def assemble(cls, config: Any, weights: Weights) -> Self:
        """Strictly, and without first filling the layers with random numbers."""
        with torch.device("meta"):
            model = cls(config)
        formats = {name: tensor.dtype for name, tensor in model.state_dict().items()}
        # A file may have been halved to save room, and `assign` would take its format too.
        model.load_state_dict({name: own.to(formats.get(name)) for name, own in weights.items()}, assign=True)
        return model.eval()

    def label_scale(self) -> LabelScale:
        if self.scale is None:
            raise SynthGaitError("This model has not been trained, so its outputs have no units.")
        return self.scale

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @property
    def summary(self) -> dict[str, Any]:
        """What every output says of the model that made it."""
        data = self.provenance.get("data", {})
        return {"kind": self.kind, "trained_on": data.get("name"), "backends": data.get("backends", [])}
