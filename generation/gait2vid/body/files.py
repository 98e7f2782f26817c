"""Loading bodies. SMPL's official files are pickles, which are read here without running their code."""

import hashlib
import io
import pickle
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
from threadpoolctl import threadpool_limits

from gait2vid.body.model import NUM_BETAS, Body
from synthgait_data.cache import cache_root
from synthgait_data.errors import SynthGaitError
from synthgait_data.files import write_to_cache
from synthgait_data.gait.skeleton import PARENTS

OPEN_BODY = "open-body-1"
LARGEST_VALUE = 10  # metres, or a weight
KEYS = ("v_template", "shapedirs", "f", "weights", "J_regressor", "posedirs", "kintree_table")


@cache
def load_body(path: str | Path | None = None) -> Body:
    """The SMPL model in a `.pkl` or `.npz` file, or with no path the built-in open body."""
    if path is None:
        return _open_body()
    try:
        return _from_arrays(_read(Path(path)))
    except FileNotFoundError:
        raise SynthGaitError(
            f"{path}: no such file. SMPL's files come from smpl.is.tue.mpg.de; "
            "leave out --body to use the built-in body."
        ) from None
    except Exception as error:  # a damaged pickle or archive can raise nearly anything
        raise SynthGaitError(f"{path}: not a usable SMPL model: {error}") from error


def _open_body() -> Body:
    path = cache_root() / "bodies" / f"{OPEN_BODY}.npz"
    with suppress(Exception):  # whatever is wrong with the cached copy, it can be made again
        return _from_arrays(_read(path), OPEN_BODY)
    from gait2vid.body.rig import build_open_body

    with threadpool_limits(1):  # or its last bits would depend on which worker came first
        arrays: dict[str, Any] = build_open_body()
    np.savez_compressed(archive := io.BytesIO(), **arrays)
    write_to_cache(path, archive.getvalue())
    return _from_arrays(arrays, OPEN_BODY)


def _read(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as file:
        is_npz = path.suffix.lower() == ".npz"
        stored = np.load(file) if is_npz else _ArrayUnpickler(file, encoding="latin1").load()
        if missing := [key for key in KEYS if key not in stored]:
            raise ValueError(f"it lacks {', '.join(missing)}")
        return {key: np.asarray(stored[key]) for key in KEYS}


@np.errstate(all="ignore")
def _from_arrays(arrays: Mapping[str, np.ndarray], name: str | None = None) -> Body:
    tree = arrays["kintree_table"][0]
    if tuple(tree[1:]) != PARENTS[1:]:
        raise ValueError(f"its tree of {len(tree)} joints is not SMPL's of 24 (SMPL-H and SMPL-X do not fit)")
    count = len(arrays["v_template"])
    arrays = {**arrays, "shapedirs": arrays["shapedirs"][..., :NUM_BETAS]}
    shapes = {
        "v_template": (count, 3),
        "shapedirs": (count, 3, NUM_BETAS),
        "weights": (count, 24),
        "J_regressor": (24, count),
        "posedirs": (count, 3, 207),
    }
    for key, shape in shapes.items():
        if arrays[key].shape != shape or not (np.abs(arrays[key]) < LARGEST_VALUE).all():
            raise ValueError(
                f"{key} should hold numbers under {LARGEST_VALUE} in the shape {shape}; its own is "
                f"{arrays[key].shape}"
            )
    faces = arrays["f"]
    if faces.shape[1:] != (3,) or not ((faces >= 0) & (faces < count)).all():
        raise ValueError(f"f should hold triangles of its {count} vertices")
    shaped = np.dstack([arrays["v_template"], arrays["shapedirs"]]).astype(np.float64)
    return Body(
        # Named by content, so that a renamed or converted file is still the same body.
        name=name or "smpl-" + hashlib.sha256(shaped.astype("<f4").tobytes()).hexdigest()[:12],
        shaped_vertices=shaped,
        faces=faces.astype(np.int32),
        weights=arrays["weights"].astype(np.float64),
        joint_regressor=arrays["J_regressor"].astype(np.float64),
        pose_dirs=arrays["posedirs"].astype(np.float32),
    )


class _Chumpy:
    """Takes the place of a chumpy array, whose values are its attribute `x`."""

    x: np.ndarray

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.x, dtype)


class _SparseColumns:
    """Takes the place of a pickled `csc_matrix` of any SciPy version."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        state = vars(self)
        matrix = scipy.sparse.csc_array((state["data"], state["indices"], state["indptr"]), state["_shape"])
        matrix.check_format(full_check=True)
        return np.asarray(matrix.toarray(), dtype)


class _ArrayUnpickler(pickle.Unpickler):
    ALLOWED = frozenset(
        {
            ("numpy", "ndarray"),
            ("numpy", "dtype"),
            ("numpy._core.multiarray", "_reconstruct"),
            ("numpy._core.multiarray", "scalar"),
            ("numpy._core.numeric", "_frombuffer"),
            ("_codecs", "encode"),
            *((module, "_reconstructor") for module in ("copy_reg", "copyreg")),
            *((module, name) for module in ("__builtin__", "builtins") for name in ("set", "object")),
        }
    )

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("chumpy.ch", "Ch"):
            return _Chumpy
        if module.startswith("scipy.sparse") and name in ("csc_matrix", "csc_array"):
            return _SparseColumns
        module = module.replace("numpy.core", "numpy._core")
        if (module, name) not in self.ALLOWED:
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}, and only arrays are read")
        return super().find_class(module, name)
