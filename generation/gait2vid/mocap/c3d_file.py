"""The C3D container: its header, its parameters, and its frames of points and analog samples.

It is read with NumPy because ezc3d can crash on a damaged file and stops at frame 65,535. The tests compare
the two.
"""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from gait2vid.mocap.recording import MocapError, check_size

BLOCK_BYTES = 512
C3D_KEY = 0x50  # every C3D file's second byte
INTEL, DEC, MIPS = 84, 85, 86  # the processor that wrote the file decides byte order and the form of floats
WORD = 1 << 16
TEXT, FLOAT = -1, 4  # a parameter's type; 1 and 2 are integers of so many bytes
DAMAGED = "the C3D file is cut short or damaged"


class C3dFile:
    """Only the header and the parameters are read at first."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            header = file.read(BLOCK_BYTES)
            if header[1:2] != bytes([C3D_KEY]):
                raise MocapError("it is not a C3D file")
            file.seek(max(header[0] - 1, 0) * BLOCK_BYTES)
            section = file.read(256 * BLOCK_BYTES)
        if len(header) < BLOCK_BYTES or len(section) < 4 or section[3] not in (INTEL, DEC, MIPS):
            raise MocapError(DAMAGED)
        self._processor, self._order = section[3], ">" if section[3] == MIPS else "<"
        words = np.frombuffer(header, f"{self._order}u2").tolist()
        self.point_count, self.analog_words, self._first, self._last = words[1:5]
        self._start = (words[8] - 1) * BLOCK_BYTES
        if not header[0] < words[8] or self._start > path.stat().st_size:
            raise MocapError(DAMAGED)
        try:
            self._parameters = dict(self._records(section[: (words[8] - header[0]) * BLOCK_BYTES]))
        except (ValueError, IndexError) as error:
            raise MocapError(f"{DAMAGED}, in its parameters") from error

        scale, rate_hz = self._decoded(header[12:16] + header[20:24], FLOAT).tolist()
        self._scale = self.number("POINT:SCALE") or scale  # negative where the frames hold floats
        stated_hz = self.number("POINT:RATE") or rate_hz
        self.rate_hz = stated_hz if not rate_hz or math.isclose(rate_hz, stated_hz, rel_tol=0.01) else None
        if self.number("POINT:USED") not in (0, self.point_count):
            raise MocapError(f"{DAMAGED}: it states two numbers of points")
        if not self.point_count:
            raise MocapError("it holds no points")

    def numbers(self, name: str) -> np.ndarray:
        """A parameter such as `ANALOG:SCALE`, flat, its first axis running fastest. Empty if it is absent."""
        kind, _, data = self._parameters.get(name, (TEXT, 0, b""))
        return np.zeros(0) if kind == TEXT else self._decoded(data, kind).astype(float)

    def number(self, name: str) -> float:
        """0 if it is absent."""
        return float(self.numbers(name)[:1].sum())

    def texts(self, name: str) -> list[str]:
        kind, width, data = self._parameters.get(name, (TEXT, 0, b""))
        starts = range(0, len(data), width) if kind == TEXT and data else ()
        return [data[start : start + width].decode(errors="replace").strip(" \0") for start in starts]

    def points(self) -> np.ndarray:
        """float32 (T, point_count, 3) in the file's unit, NaN where unseen."""
        words = self._frames()[:, : 4 * self.point_count].reshape(-1, self.point_count, 4)
        positions = words[..., :3] * np.float32(1 if self._scale < 0 else self._scale)
        positions[words[..., 3] < 0] = np.nan
        return positions

    def analogs(self, channels: np.ndarray) -> tuple[np.ndarray, int]:
        """Those channels (len(channels), samples) in their own units, and how many samples a frame has."""
        used, scales = self.number("ANALOG:USED"), self.numbers("ANALOG:SCALE")
        in_range = (channels >= 0) & (channels < min(used, len(scales)))
        if not (in_range.all() and used % 1 == 0 and self.analog_words >= used) or self.analog_words % used:
            raise MocapError(f"{DAMAGED}: its analog channels are not as it states")
        channels, frames = channels.astype(int), self._frames()[:, 4 * self.point_count :]
        values = frames.reshape(len(frames), self.analog_words // int(used), int(used))[..., channels]
        samples = values.reshape(-1, len(channels)).astype(float)
        offsets = np.r_[self.numbers("ANALOG:OFFSET"), np.zeros(len(scales))][channels]
        if self.texts("ANALOG:FORMAT") == ["UNSIGNED"]:
            samples, offsets = samples if self._scale < 0 else samples % WORD, offsets % WORD
        scales = scales[channels] * (self.number("ANALOG:GEN_SCALE") or 1)
        return ((samples - offsets) * scales).T, values.shape[1]

    def _frames(self) -> np.ndarray:
        """(T, words): four for each point, then the analog samples."""
        width, kind = 4 * self.point_count + self.analog_words, FLOAT if self._scale < 0 else 2
        held = (self._path.stat().st_size - self._start) // (width * kind)
        count = stated = (self._last - self._first + 1) % WORD
        # Past 65,535, a writer stops the header's counter or lets it wrap. Some state the rest elsewhere.
        if self._last == WORD - 1 or held >= stated + WORD:
            start, end = (self._long(f"TRIAL:ACTUAL_{edge}_FIELD") for edge in ("START", "END"))
            count, stated = held, int(max(stated, end - max(start, 1) + 1))
        if held < stated:
            raise MocapError(f"the C3D file is cut short: it holds {held} of its {stated} frames")
        check_size(count, self.point_count)
        data = np.fromfile(self._path, np.uint8, count * width * kind, offset=self._start)
        return self._decoded(data.data, kind).reshape(count, width)

    def _long(self, name: str) -> int:
        """A number that is stored as two words, the low one first."""
        kind, _, data = self._parameters.get(name, (TEXT, 0, b""))
        words = self._decoded(data, kind).tolist() if kind == 2 else []
        return sum(word % WORD * weight for word, weight in zip(words, (1, WORD), strict=False))

    def _decoded(self, data: bytes | memoryview, kind: int) -> np.ndarray:
        if kind == FLOAT and self._processor == DEC:
            # Its two words are swapped, and its exponent is 2 higher.
            return np.frombuffer(data, "<u2").reshape(-1, 2)[:, ::-1].ravel().view("<f4") / 4
        return np.frombuffer(data, f"{self._order}{'f' if kind == FLOAT else 'i'}{kind}")

    def _records(self, section: bytes) -> Iterator[tuple[str, tuple[int, int, bytes]]]:
        """Each `GROUP:NAME`, with its type, the length of its first axis, and its bytes."""
        groups, found, place = {}, [], 4
        while place + 2 <= len(section) and section[place]:
            length, group = np.frombuffer(section, np.int8, 2, place).tolist()
            name = section[place + 2 : (place := place + 2 + abs(length))].decode("latin-1").upper()
            (onward,) = np.frombuffer(section, f"{self._order}u2", 1, place).tolist()
            if group < 0:
                groups[-group] = name
            else:
                kind, axes = TEXT if section[place + 2] == 0xFF else section[place + 2], section[place + 3]
                shape = section[place + 4 : (start := place + 4 + axes)]
                size = abs(kind) * math.prod(shape)
                if kind not in (TEXT, 1, 2, FLOAT) or start + size > len(section):
                    raise ValueError(name)
                found.append((group, name, (kind, shape[0] if shape else 1, section[start : start + size])))
            place = place + onward if onward else len(section)
        return ((f"{groups.get(group)}:{name}", value) for group, name, value in found)
