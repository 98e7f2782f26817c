"""A run's folder: its settings, its model, and the state from which it resumes."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors.torch import load_file
from torch import nn
from torch.distributed.checkpoint.state_dict import (
    StateDictOptions,
    get_model_state_dict,
    get_optimizer_state_dict,
    set_model_state_dict,
    set_optimizer_state_dict,
)
from torch.optim import Optimizer

from synthgait_baselines.checkpoint import (
    FORMAT_VERSION,
    WEIGHTS_FILE,
    Weights,
    read_record,
    write_tensors,
)
from synthgait_baselines.outputs import check_folder, sole_writer
from synthgait_data.errors import SynthGaitError, refuse_newer
from synthgait_data.files import atomic_write


def whole_weights(network: nn.Module) -> Weights:
    """Under the plain network's names, however it is wrapped or sharded. Every process must call it."""
    options = StateDictOptions(full_state_dict=True, cpu_offload=True)
    return get_model_state_dict(network, options=options)  # type: ignore[return-value]


@dataclass(frozen=True)
class RunFolder:
    path: Path
    writes: bool
    """Only the main process does."""
    saves_frozen_weights: bool

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    @property
    def _settings(self) -> Path:
        return self.path / "run.json"

    @property
    def _state(self) -> Path:
        return self.path / "resume.safetensors"

    def check(self, settings: Mapping[str, Any]) -> dict[str, Any] | None:
        """Refuse a folder that holds anything else than this run. Returns the result of a finished one."""
        if not self._settings.exists():
            check_folder(self.path)
            return None
        try:
            stored = json.loads(self._settings.read_bytes())
            refuse_newer(self._settings, int(stored["format_version"]), FORMAT_VERSION)
            theirs = _flat(stored["settings"])
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise SynthGaitError(f"{self._settings} is damaged, or is not a run's.") from error
        ours = _flat(json.loads(json.dumps(settings)))
        for name in {**ours, **theirs}:
            if ours.get(name) != theirs.get(name):
                raise SynthGaitError(
                    f"{self.path} holds another run: it has {name}={theirs.get(name)!r}, and this one "
                    f"{ours.get(name)!r}. Repeat its command to resume it, or choose another folder."
                )
        return stored.get("result") if (self.path / WEIGHTS_FILE).exists() else None

    @contextmanager
    def claimed(self, settings: Mapping[str, Any]) -> Iterator[None]:
        if not self.writes:
            yield
            return
        with sole_writer(self.path):
            # Another process may have come and gone since this one's first look.
            if self.check(settings) is not None:
                raise SynthGaitError(f"Another process has just finished this run in {self.path}.")
            self._write_settings(settings, None)
            try:
                yield
            finally:
                # A run that got nowhere must not bar the corrected command.
                if not self._state.exists() and not (self.path / WEIGHTS_FILE).exists():
                    shutil.rmtree(self.logs, ignore_errors=True)
                    self._settings.unlink()

    def finish(self, settings: Mapping[str, Any], result: Mapping[str, Any]) -> None:
        if self.writes:
            self._write_settings(settings, result)
            self.drop_state()

    def drop_state(self) -> None:
        """Of a finished run, which needs it no more."""
        if self._state.exists():
            self._state.unlink(missing_ok=True)

    def _write_settings(self, settings: Mapping[str, Any], result: Mapping[str, Any] | None) -> None:
        content = {"format_version": FORMAT_VERSION, "settings": settings, "result": result}
        with atomic_write(self._settings) as file:
            file.write(json.dumps(content, indent=2).encode())

    def save_state(self, network: nn.Module, optimizer: Optimizer, progress: Mapping[str, Any]) -> None:
        """All in one file, so that a kill leaves the whole of this state or of the last."""
        options = StateDictOptions(
            full_state_dict=True, cpu_offload=True, ignore_frozen_params=not self.saves_frozen_weights
        )
        weights: Any = get_model_state_dict(network, options=options)
        moments: Any = get_optimizer_state_dict(network, optimizer, options=options)
        if self.writes:
            tensors = {f"weight/{name}": tensor for name, tensor in weights.items()}
            for name, state in moments["state"].items():
                tensors |= {f"{kind}/{name}": tensor for kind, tensor in state.items()}
            write_tensors(self._state, tensors, {"groups": moments["param_groups"], "progress": progress})

    def load_state(self, network: nn.Module, optimizer: Optimizer) -> dict[str, Any] | None:
        """Returns the progress that was saved with it, or None if the run has saved nothing yet."""
        if not self._state.exists():
            return None
        record, moments = read_record(self._state), dict[str, Any]()
        weights: dict[str, Any] = {}
        for key, tensor in load_file(self._state).items():
            kind, name = key.split("/", 1)
            if kind == "weight":
                weights[name] = tensor
            else:
                moments.setdefault(name, {})[kind] = tensor
        options = StateDictOptions(full_state_dict=True, strict=False)
        set_model_state_dict(network, weights, options=options)
        state = {"state": moments, "param_groups": record["groups"]}
        set_optimizer_state_dict(network, optimizer, state, options=options)
        return record["progress"]


def _flat(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat
