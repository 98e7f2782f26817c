"""The datasets that `load_dataset` knows by name, and how each is had."""

from pathlib import Path

from synthgait_data.known import CacheDir, Known


def _fetch_pathological_gait(out: Path, cache_dir: CacheDir) -> None:
    from synthgait_builders.pathological_gait import build_pathological_gait

    build_pathological_gait(out=out, cache_dir=cache_dir)


DATASETS = {
    "gpjatk": Known(
        "Accept the agreement at https://zenodo.org/records/15130800, download the archive, "
        "and run `synthgait build gpjatk RAW` on it."
    ),
    "gpjatk-vace": Known("Build gpjatk, then run `synthgait build gpjatk-vace` on a machine with a GPU."),
    "pathological-gait": Known("Run `synthgait build pathological-gait`.", _fetch_pathological_gait),
    "pd4t": Known(
        "Ask for it with the form at https://github.com/Plrbear/PECoP, and run `synthgait build pd4t RAW` "
        "on what you are sent."
    ),
}
