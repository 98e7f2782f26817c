"""Tsai's camera model, as GPJATK's calibration files state it."""

from dataclasses import dataclass, replace
from typing import Any, Self
from xml.etree import ElementTree

import numpy as np
from scipy.spatial.transform import Rotation

from gait2vid.camera import Camera
from synthgait_data.errors import DataError
from synthgait_data.tables import decode_text

_NEWTON_STEPS = 12
_LARGEST = 1e6


@dataclass(frozen=True, eq=False)
class TsaiCamera:
    pinhole: Camera
    """The camera without its lens distortion, in metres."""
    kappa1: float
    """Undistorted = distorted × (1 + kappa1 r²), with r the distorted radius in rows of pixels."""

    @classmethod
    def parse(cls, xml: bytes) -> Self:
        try:
            # As text, since an editor that changes the encoding leaves the declared one as it was.
            elements = ElementTree.fromstring(decode_text(xml, "replace"))
            stated = {name: text for element in elements for name, text in element.items()}

            def numbers(names: str) -> np.ndarray:
                values = np.array([float(stated[name].replace(",", ".")) for name in names.split()])
                if not (np.abs(values) < _LARGEST).all():
                    raise ValueError(f"one of {names} is not a number under {_LARGEST:g}")
                return values

            focal, kappa1, cx, cy, sx, dpx, dpy = numbers("focal kappa1 cx cy sx dpx dpy")
            # Lower case turns about fixed axes, x first: Rz Ry Rx.
            rotation = Rotation.from_euler("xyz", numbers("rx ry rz")).as_matrix()
            width, height = numbers("width height")
            if not min(focal, sx, dpx, dpy) > 1 / _LARGEST:
                raise ValueError("focal, sx, dpx and dpy must be positive")
            intrinsics = np.array([[sx * focal / dpx, 0, cx], [0, focal / dpy, cy], [0, 0, 1]])
            pinhole = Camera(intrinsics, rotation, numbers("tx ty tz") / 1000, int(width), int(height))
        except (ElementTree.ParseError, KeyError, ValueError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise DataError(f"it is not a Tsai calibration: {cause}.") from error
        return cls(pinhole, float(kappa1 * dpy**2))

    def above(self, floor_m: float) -> Self:
        """The same camera, for a world whose z = 0 lies at this one's z = `floor_m`."""
        translation = self.pinhole.translation + floor_m * self.pinhole.rotation[:, 2]
        return replace(self, pinhole=replace(self.pinhole, translation=translation))

    def project(self, points_world: np.ndarray) -> np.ndarray:
        """Pixels (..., 2) of points (..., 3) in metres. NaN where the lens cannot show a point."""
        (focal_x, _, cx), (_, focal_y, cy), _ = self.pinhole.intrinsics.tolist()
        projected = self.pinhole.project(points_world)
        x, y = projected[..., 0] - cx, projected[..., 1] - cy
        bend = self.kappa1 * ((x * focal_y / focal_x) ** 2 + y**2)
        # Past this, a lens with a negative kappa1 would fold the picture back.
        bend[(projected[..., 2] <= 0) | (bend < -4 / 27)] = np.nan
        shrink = np.ones_like(bend)  # solves shrink + bend × shrink³ = 1
        for _ in range(_NEWTON_STEPS):
            cubic = bend * shrink * shrink
            shrink = (1 + 2 * cubic * shrink) / (1 + 3 * cubic)
        return np.stack([cx + shrink * x, cy + shrink * y], axis=-1)

    def to_json(self) -> dict[str, Any]:
        return {**self.pinhole.to_json(), "kappa1": self.kappa1}
