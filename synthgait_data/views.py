"""Camera views and their spellings."""

from collections.abc import Iterable

from synthgait_data.errors import SynthGaitError

# `frontal` is stored where a dataset does not tell front from back, as the official release does not.
VIEWS = ("side", "front", "back", "frontal", "oblique", "random")
_SPELLINGS = {"sagittal": "side", "saggital": "side"}


def canonical_view(name: str) -> str:
    return _SPELLINGS.get(name.lower(), name.lower())


def view_at(angle_deg: float, tolerance_deg: float) -> str:
    """The view of a walk that runs at this angle, from 0 to 180, to the direction towards the camera."""
    named = {"front": 0, "side": 90, "back": 180}
    return next((view for view, at in named.items() if abs(angle_deg - at) <= tolerance_deg), "oblique")


def stored_views(name: str, available: Iterable[str]) -> list[str]:
    """The views among `available` that `name` stands for."""
    view = canonical_view(name)
    meant = ("front", "back", "frontal") if view == "frontal" else (view,)
    return [view for view in available if view in meant]


def select_views(wanted: str | Iterable[str], available: Iterable[str], owner: str) -> list[str]:
    """The stored views that a request means. `owner` names the dataset in the error for one it lacks."""
    have = sorted(set(available))
    names = list(wanted) if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
    selected: set[str] = set()
    for name in names or [""]:
        views = stored_views(str(name), have)
        if not views:
            raise SynthGaitError(f"{owner} has no view {name!r}. Its views are: {', '.join(have)}.")
        selected.update(views)
    return sorted(selected)
