"""Motion-capture files made from model walks, whose labels are therefore known."""

from dataclasses import replace

import ezc3d
import numpy as np
import scipy.io
from scipy.spatial.transform import Rotation

from gait2vid.body.model import at_shape
from gait2vid.kinematics import forward_kinematics
from gait2vid.mocap.landmarks import LANDMARKS, locate
from synthgait_data.gait.skeleton import PARENTS

RATE = 100


def marker_set(sided, midline, left, right):
    """Marker names to landmarks, spelled out here and not read from the tables under test."""
    pairs = [entry.split("=") for entry in sided.split()]
    names = {left.format(name): f"left_{place}" for name, place in pairs}
    names |= {right.format(name): f"right_{place}" for name, place in pairs}
    return names | dict(entry.split("=") for entry in midline.split())


PIG_LEGS = "ASI=asis PSI=psis THI=thigh_wand KNE=knee_lateral TIB=shank_wand ANK=ankle_lateral"
PIG_LEGS += " HEE=heel TOE=metatarsal_2"
PIG_ARMS = " SHO=acromion ELB=elbow_lateral WRA=wrist_radial WRB=wrist_ulnar FIN=knuckle_2"
TRUNK = "C7=c7 T10=t10 CLAV=jugular_notch STRN=xiphoid"
PLUG_IN_GAIT = marker_set(PIG_LEGS + PIG_ARMS, TRUNK, "L{}", "R{}")
LOWER_BODY = marker_set(PIG_LEGS, "", "L{}", "R{}")
ANATOMICAL = (
    "IAS=asis IPS=psis FTC=trochanter FLE=knee_lateral FME=knee_medial FAX=fibula_head FAL=ankle_lateral "
    "TAM=ankle_medial FCC=heel FM1=metatarsal_1 FM5=metatarsal_5"
)
SCHREIBER = marker_set(
    ANATOMICAL + " SAE=acromion HLE=elbow_lateral HME=elbow_medial RSP=wrist_radial UHE=wrist_ulnar",
    "CV7=c7 TV10=t10 SJN=jugular_notch SXS=xiphoid",
    "L_{}",
    "R_{}",
)
SANTOS = marker_set(ANATOMICAL.lower(), "", "{}_L", "{}_R")
WARMERDAM = marker_set(
    "asis=asis psis=psis th1=thigh_wand sk1=shank_wand ank=ankle_lateral heel=heel toe=metatarsal_2 "
    "sho=acromion elbl=elbow_lateral wrr=wrist_radial wru=wrist_ulnar",
    "m_ster1=sternum_plate",
    "l_{}",
    "r_{}",
)
BVH_JOINTS = (
    "Hips LeftUpLeg RightUpLeg Spine LeftLeg RightLeg Spine1 LeftFoot RightFoot Spine2 LeftToeBase "
    "RightToeBase Neck LeftShoulder RightShoulder Head LeftArm RightArm LeftForeArm RightForeArm "
    "LeftHand RightHand LeftFingers RightFingers"
)


def at_rate(motion, rate=RATE):
    return motion.resampled(0, int(motion.duration_s * rate) + 1, rate)


def markers_of(motion, body, names=PLUG_IN_GAIT, rate=RATE, misplaced_m=0.0):
    """Name to path (T, 3), in metres."""
    motion = at_rate(motion, rate)
    rest = at_shape(body.shaped_joints, motion.betas)
    rotations, joints = forward_kinematics(rest, motion.poses, motion.trans)
    rng = np.random.default_rng(0)
    paths = {}
    for name, place in names.items():
        segment = LANDMARKS[place].segment
        lever = at_shape(locate(body, LANDMARKS[place]), motion.betas) - rest[segment]
        paths[name] = joints[:, segment] + rotations[:, segment] @ (lever + rng.normal(0, misplaced_m, 3))
    return paths


def moved(motion, body, yaw, offset):
    """SMPL turns a body about its pelvis, so the translation has to make up the difference."""
    turn = Rotation.from_rotvec([0, 0, yaw])
    pelvis = at_shape(body.shaped_joints, motion.betas)[0]
    poses = motion.poses.copy()
    poses[:, 0] = (turn * Rotation.from_rotvec(poses[:, 0])).as_rotvec()
    return replace(motion, poses=poses, trans=turn.apply(motion.trans + pelvis) - pelvis + offset)


def write_c3d(path, markers, unit="mm", scale=1000, rate=RATE, forces=None, note=None):
    """`markers` is a dict or a list of pairs. `forces` is one plate's Fz, at ten times the rate."""
    pairs = list(markers.items() if isinstance(markers, dict) else markers)
    c3d = ezc3d.c3d()
    c3d["parameters"]["POINT"]["RATE"]["value"] = [rate]
    c3d["parameters"]["POINT"]["LABELS"]["value"] = [name for name, _ in pairs]
    c3d["parameters"]["POINT"]["UNITS"]["value"] = [unit]
    c3d["data"]["points"] = np.stack([points for _, points in pairs], axis=1).T * scale
    if note:
        c3d.add_parameter("SUBJECTS", "NAMES", [note])
    if forces is not None:
        c3d["parameters"]["ANALOG"]["RATE"]["value"] = [rate * 10]
        c3d["parameters"]["ANALOG"]["LABELS"]["value"] = ["Fx", "Fy", "Fz", "Mx", "My", "Mz"]
        c3d["data"]["analogs"] = (np.eye(6)[2, :, None] * forces)[None]
        plate = c3d["parameters"]["FORCE_PLATFORM"]
        plate["USED"]["value"], plate["TYPE"]["value"] = [1], [2]
        plate["CHANNEL"]["value"] = np.arange(1, 7)[:, None]
        plate["ORIGIN"]["value"] = np.zeros((3, 1))
        plate["CORNERS"]["value"] = np.array([[1, 0, 0, 1], [1, 1, 0, 0], [0, 0, 0, 0]])[..., None] * 500.0
    path.parent.mkdir(parents=True, exist_ok=True)
    c3d.write(str(path))
    return path


def _table(markers, width):
    """Millimetres, `width` columns a marker, with gaps as empty cells."""
    values = np.hstack([np.pad(points * 1000, ((0, 0), (0, width - 3))) for points in markers.values()])
    return ["\t".join("" if np.isnan(value) else f"{value:.3f}" for value in row) for row in values]


def write_trc(path, markers):
    rows = _table(markers, 3)
    header = [
        f"PathFileType\t4\t(X/Y/Z)\t{path.name}",
        "DataRate\tCameraRate\tNumFrames\tNumMarkers\tUnits\tOrigDataRate",
        f"{RATE}\t{RATE}\t{len(rows)}\t{len(markers)}\tmm\t{RATE}",
        "Frame#\tTime\t" + "\t\t\t".join(markers) + "\t\t",
        "\t\t" + "\t".join(f"{axis}{i + 1}" for i in range(len(markers)) for axis in "XYZ"),
        "",
    ]
    path.write_text("\n".join(header + [f"{i + 1}\t{i / RATE}\t{row}" for i, row in enumerate(rows)]) + "\n")
    return path


def write_bids(path, markers, rate, header=True):
    channels = [(f"{name}_POS_{part}", part, name) for name in markers for part in ("x", "y", "z", "err")]
    path.parent.mkdir(parents=True, exist_ok=True)
    titles = ["\t".join(name for name, *_ in channels)] if header else []
    path.write_text("\n".join(titles + _table(markers, 4)) + "\n")
    lines = ["name\tcomponent\ttracked_point\ttype\tunits\tsampling_frequency"]
    lines += ["\t".join([*channel, "POS", "mm", str(rate)]) for channel in channels]
    path.with_name(path.name.replace("_motion", "_channels")).write_text("\n".join(lines) + "\n")
    return path


def write_kiel_mat(path, markers, rate):
    pos = np.pad(np.stack(list(markers.values()), axis=2) * 1000, ((0, 0), (0, 1), (0, 0)))
    path.parent.mkdir(parents=True, exist_ok=True)
    scipy.io.savemat(
        path, {"data": {"pos": pos, "fs": rate, "marker_location": np.array(list(markers), object)}}
    )
    return path


def write_bvh(path, motion, body, scale=100, prefix="", t_pose=False, orders=("ZXY", "XYZ", "YZX")):
    """Y up, with the rotation order changing from joint to joint."""
    names = BVH_JOINTS.split()
    rest = at_shape(body.shaped_joints, motion.betas)
    y_up = Rotation.from_euler("x", -90, degrees=True)
    lines, columns = ["HIERARCHY"], [y_up.apply(motion.trans + rest[0]) * scale]

    def add(joint):
        order, turn = orders[joint % len(orders)], Rotation.from_rotvec(motion.poses[:, joint])
        columns.append((turn if joint else y_up * turn).as_euler(order, degrees=True, suppress_warnings=True))
        offset = (rest[joint] - rest[max(PARENTS[joint], 0)]) * scale
        channels = "3" if joint else "6 Xposition Yposition Zposition"
        lines.extend([f"{'JOINT' if joint else 'ROOT'} {prefix}{names[joint]}", "{"])
        lines.append("OFFSET " + " ".join(map(str, offset)))
        lines.append(f"CHANNELS {channels} " + " ".join(f"{axis}rotation" for axis in order))
        for child in np.flatnonzero(np.array(PARENTS) == joint):
            add(child)
        lines.extend(["}"] if joint in PARENTS else ["End Site", "{", "OFFSET 0 0 0", "}", "}"])

    add(0)
    values = np.hstack(columns)
    if t_pose:
        values = np.vstack([np.r_[values[0, :3], np.zeros(72)], values])
    lines += ["MOTION", f"Frames: {len(values)}", f"Frame Time: {1 / motion.fps:.6f}"]
    path.write_text("\n".join(lines + [" ".join(f"{value:.5f}" for value in row) for row in values]) + "\n")
    return path


def assert_labels(labels, walker, without=(), loose=1.0):
    tolerances = {
        "cadence": 1.0,
        "walking_speed": 0.01,
        "step_length_mean": 0.006,
        "step_width_mean": 0.008,
        "stoop_posture_mean": 0.02,
        "arm_swing": 0.015,
    }
    for label, tolerance in tolerances.items():
        if label in without:
            assert labels[label] is None, label
        else:
            assert abs(labels[label] - walker.labels[label]) < tolerance * loose, (label, labels[label])
