"""Weights that others published: Meta's V-JEPA 2, and the SynthGait authors' GaitXFormer."""

import json
import os
import pickle
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open

from synthgait_baselines.checkpoint import WEIGHTS_FILE, Weights, find_file, fitting

VJEPA2 = "facebook/vjepa2-vitl-fpc64-256"
OFFICIAL_DATASET = "synthgait-19k"

_RENAMED = {
    "embeddings.patch_embeddings.": "patch_embed.",
    "layernorm.": "norm.",
    "layer.": "blocks.",
    ".attention.": ".attn.",
}


def read_vjepa2(name: str | os.PathLike[str]) -> tuple[dict[str, Any], Weights]:
    """The encoder's shape and its weights under our names, from a model in transformers' layout."""
    path = find_file(name, "config.json")
    with fitting(path, "V-JEPA 2"):
        settings = json.loads(path.read_bytes())
        shape = {
            "channels": settings["hidden_size"],
            "layers": settings["num_hidden_layers"],
            "heads": settings["num_attention_heads"],
        }
    weights = {}
    with fitting(path := find_file(name, WEIGHTS_FILE), "V-JEPA 2"), safe_open(path, "pt") as file:
        for stored in file.keys():  # noqa: SIM118 (not a dict)
            if stored.startswith("encoder."):
                key = stored.removeprefix("encoder.")
                for theirs, ours in _RENAMED.items():
                    key = key.replace(theirs, ours)
                weights[key] = file.get_tensor(stored).float()
        for key in [key for key in weights if ".query." in key]:
            parts = [weights.pop(key.replace("query", part)) for part in ("query", "key", "value")]
            weights[key.replace("query", "qkv")] = torch.cat(parts)
    return shape, weights


def read_official(path: Path) -> Weights:
    """`{"model": state_dict}`, saved from a GPU. No code in the file is run."""
    try:
        return torch.load(path, map_location="cpu", weights_only=True, mmap=True)["model"]
    except pickle.UnpicklingError as error:
        raise ValueError("it holds more than weights, and loading it could run its code.") from error
