"""A download in GPJATK's layout, made from model walks. Its videos show the left ankle as a white dot.

The projection is written out here from Tsai's equations, in millimetres, and shares no code with the builder.
"""

from dataclasses import dataclass, replace

import av
import numpy as np
from scipy.spatial.transform import Rotation

from gait2vid.parametric import Walker
from synthgait_data.gait.skeleton import Joint
from tests.gait2vid.recordings import at_rate, markers_of, moved, write_c3d

XML = """<?xml version="1.0" encoding="UTF-8"?>
<Camera name="{name}">
\t<Geometry width="960" height="540" ncx="9.600000e+002" nfx="9.600000e+002" dx="1.000000e+000" \
dy="1.000000e+000" dpx="1.000000e+000" dpy="1.000000e+000"/>
\t<Intrinsic focal="{focal}" kappa1="{kappa1}" cx="{cx}" cy="{cy}" sx="{sx}"/>
\t<Extrinsic tx="{tx}" ty="{ty}" tz="{tz}" rx="{rx}" ry="{ry}" rz="{rz}"/>
</Camera>
"""
LENS = {"focal": 550.0, "kappa1": 3e-7, "cx": 480.0, "cy": 270.0, "sx": 1.002}
CENTRES_MM = {"c1": (3200, 0, 1300), "c2": (0, 5100, 1300), "c3": (-3500, 0, 1300), "c4": (0, -5100, 1300)}
HEADINGS_DEG = {1: -90, 2: -60, 3: 90, 0: 120}
FLOOR_M = 0.04  # a walkway, so that the fit's floor is not the laboratory's
MARGIN = 12  # MoCap samples of walking on either side of the video


def calibration_xml(name, numbers):
    three_digits = {
        key: f"{value:.6e}".replace("e+", "e+0").replace("e-", "e-0") for key, value in numbers.items()
    }
    return XML.format(name=name, **three_digits)


def rotation_of(numbers):
    (cx, cy, cz), (sx, sy, sz) = (of([numbers[f"r{axis}"] for axis in "xyz"]) for of in (np.cos, np.sin))
    about_x, about_y = [[1, 0, 0], [0, cx, -sx], [0, sx, cx]], [[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]]
    return np.array([[cz, -sz, 0], [sz, cz, 0], [0, 0, 1]]) @ about_y @ about_x


def looking_at_the_middle(centre):
    ahead = np.array([0, 0, 900]) - centre
    ahead = ahead / np.linalg.norm(ahead)
    right = np.cross(ahead, [0, 0, 1]) / np.hypot(*ahead[:2])
    rows = np.array([right, np.cross(ahead, right), ahead])
    angles = np.arctan2(rows[2, 1], rows[2, 2]), -np.arcsin(rows[2, 0]), np.arctan2(rows[1, 0], rows[0, 0])
    return LENS | dict(zip(["tx", "ty", "tz", "rx", "ry", "rz"], [*-rows @ centre, *angles], strict=True))


def project(numbers, points_mm):
    inside = points_mm @ rotation_of(numbers).T + [numbers["tx"], numbers["ty"], numbers["tz"]]
    distorted = undistorted = numbers["focal"] * inside[..., :2] / inside[..., 2:]
    for _ in range(50):
        distorted = undistorted / (1 + numbers["kappa1"] * (distorted**2).sum(-1, keepdims=True))
    return distorted * [numbers["sx"], 1] + [numbers["cx"], numbers["cy"]]


def write_avi(path, dots):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", rate=25)
        codec = stream.codec_context
        codec.width, codec.height, codec.codec_tag = 960, 540, "XVID"
        for x, y in np.rint(dots).astype(int):
            planes = np.full((810, 960), 128, np.uint8)
            planes[:540][max(y - 3, 0) : y + 4, max(x - 3, 0) : max(x + 4, 0)] = 235
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv420p")))
        container.mux(stream.encode())


def veering(motion, from_s):
    """The walk, bent to the left by 50° a second."""
    turn = Rotation.from_rotvec(np.radians(50) * np.maximum(motion.times - from_s, 0)[:, None] * [0, 0, 1])
    poses = motion.poses.copy()
    poses[:, 0] = (turn * Rotation.from_rotvec(poses[:, 0])).as_rotvec()
    steps = turn.apply(np.diff(motion.trans, axis=0, prepend=motion.trans[:1]))
    return replace(motion, poses=poses, trans=motion.trans[0] + steps.cumsum(axis=0))


@dataclass
class Sequence:
    name: str
    walker: Walker
    offset: int = 0
    has_mocap: bool = True
    start: int = 60
    mocap_end: int | None = None
    turns_at_s: float | None = None

    def write(self, root, body):
        """Sets `joints_2d`, the true joints (T, 24, 2) by camera, and `strikes_s` on the video's timeline."""
        folder, motion = root / "Sequences" / self.name, self.walker.motion(body)
        heading = HEADINGS_DEG[int(self.name.partition("s")[2]) % 4]
        if self.turns_at_s:
            motion = veering(motion, self.turns_at_s)
        motion = moved(motion, body, np.radians(heading), 0)
        motion = moved(motion, body, 0, [*-body.joints(motion)[:, 0, :2].mean(0), FLOOR_M])
        joints = body.joints(at_rate(motion))[MARGIN:-MARGIN:4]
        self.strikes_s, self.joints_2d = self.walker.heel_strikes_s - MARGIN / 100, {}
        (folder / "Calibration").mkdir(parents=True)
        for name, centre in CENTRES_MM.items():
            numbers = looking_at_the_middle(np.array(centre))
            (folder / f"Calibration/{name}.xml").write_text(calibration_xml(name, numbers))
            self.joints_2d[name] = project(numbers, joints * 1000)
            write_avi(
                folder / f"Images/{name}_{self.start:04d}.avi", self.joints_2d[name][:, Joint.LEFT_ANKLE]
            )
            write_avi(folder / f"Background/{name}.avi", [(0, 0)])
        if self.has_mocap:
            write_c3d(folder / f"MoCap/{self.name}.c3d", self._points(motion, body))
            (folder / f"MoCap/{self.name}.amc").write_text(":FULLY-SPECIFIED\n")
        return (
            f"* {self.name} \r\n\tstart frame: {self.start}, number of frames: {len(joints)}, "
            f"frames offset: {self.offset}, MoCap data: {'Yes' if self.has_mocap else 'No'}\r\n"
        )

    def _points(self, motion, body):
        """191 points. The person first stands with the arms out, which would spoil the arm swing."""
        before, points = 4 * self.start + self.offset - MARGIN, {}
        arms_out = np.where(np.arange(24)[:, None] < Joint.LEFT_COLLAR, motion.poses, 0)
        standing = markers_of(replace(motion, poses=arms_out), body)
        for name, path in markers_of(motion, body).items():
            points[f"{name:6}"] = np.vstack([np.tile(standing[name][0], (before, 1)), path])[: self.mocap_end]
        outputs = {
            f"Output{number}": np.full_like(points["C7    "], 0.02) for number in range(191 - len(points))
        }
        return points | outputs


def write_gpjatk(root, sequences, body):
    entries = [sequence.write(root, body) for sequence in sequences]
    (root / "ListOfSequences.txt").write_bytes("".join(["List of sequences\r\n\r\n", *entries]).encode())
    (root / "Readme.txt").write_text("A look-alike.")
    return root
