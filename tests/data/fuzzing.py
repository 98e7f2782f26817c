"""Mutations of valid files, and the readers of this package that they are fed to."""

import io
import json
import os
import random
import re
import resource
import signal
import tarfile
import warnings
from contextlib import contextmanager, suppress

import psutil

from synthgait_data import SynthGaitError
from synthgait_data.shards import Manifest, Shard
from synthgait_data.shards.index_file import index_table, index_to_bytes
from synthgait_data.shards.manifest import StoredFile
from synthgait_data.shards.rows import read_row
from synthgait_data.shards.sample import pack_sample
from synthgait_data.shards.scan import scan_tar
from tests.data.standins.release import sample_members
from tests.data.standins.samples import make_sample

MOST_BYTES, MOST_CPU_S = 1 << 30, 10
_WORDS = [
    *(b"", b"0", b"-1", b"-512", b"nan", b"NaN", b"-inf", b"Infinity", b"1e999", b"1e-320", b"1e300", b"1,5"),
    *(b"null", b"true", b"[]", b"{}", b"[[1]]", b'"a"', b'"\\ud800"', b'"', b"'", b"<", b"(", b"#", b"*"),
    *(b",", b";", b"\t", b"\r", b"\n", b"\0", b"\xff", b".", b"..", b"/", "é٣²".encode()),
    *(b"9" * 12, b"9" * 30, b"9" * 400, b"9" * 5000, b"9" * 60_000 + b"x", b"[" * 60_000, b"(" * 60_000),
]


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 5])):
        start, kind = chance.randrange(len(data) + 1), chance.randrange(10)
        end = start + chance.choice([1, 2, 8, 100])
        if kind < 5 and (word := re.compile(rb'"\w*"|[\w.+-]+').search(data, start)):
            data[word.start() : word.end()] = chance.choice(_WORDS)
        elif kind < 7:
            data[start : start + 1] = chance.randbytes(1)
        elif kind == 7:
            data[start:start] = chance.choice([data[start:end] * chance.choice([1, 500]), *_WORDS])
        else:
            del data[start : chance.choice([end, end, len(data)])]
    return bytes(data)


@contextmanager
def _capped():
    def too_slow(*_):
        raise KeyboardInterrupt  # which no reader catches

    limits, handler = resource.getrlimit(resource.RLIMIT_AS), signal.signal(signal.SIGPROF, too_slow)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + MOST_BYTES, limits[1]))
    try:
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
        resource.setrlimit(resource.RLIMIT_AS, limits)


def only_refuses(read, make, count):
    """`read` takes each of `count` files from `make(chance)`, or raises one of our errors."""
    chance, faults, taken = random.Random(os.environ.get("STRESS_SEED", "0")), {}, 0
    with _capped():
        for number in range(count):
            data = make(chance)
            signal.setitimer(signal.ITIMER_PROF, MOST_CPU_S)
            try:
                with suppress(SynthGaitError):
                    read(data)
                    taken += 1
            except (Exception, KeyboardInterrupt) as error:
                faults.setdefault(f"{type(error).__name__}: {error}"[:70], number)
    assert not faults, "\n".join(f"file {number}: {fault}" for fault, number in faults.items())
    assert 0 < taken < count, "the mutations must give both files that are taken and files that are refused"


def _tar(members, dialect):
    with tarfile.open(fileobj=(output := io.BytesIO()), mode="w", format=dialect) as archive:
        for name, data in members.items():
            header = tarfile.TarInfo(name)
            header.size, header.mtime = len(data), 0.5
            archive.addfile(header, io.BytesIO(data))
    return output.getvalue()


def _with_odd_header(tar, chance):
    """A mutated field under a right checksum, so that it is believed."""
    data = bytearray(tar)
    start = chance.choice([match.start() - 257 for match in re.finditer(b"ustar", tar)])
    size = chance.choice([0, 1, 511, -1, -512, -1024, 2**26, 2**33, 2**80, chance.randrange(len(tar))])
    fields = [
        (124, tarfile.itn(size, 12, tarfile.GNU_FORMAT)),
        (156, bytes([chance.choice(b"0125LKSxgX7\0")])),
        (chance.randrange(500), chance.randbytes(2)),
    ]
    for place, value in chance.sample(fields, chance.choice([1, 2])):
        data[start + place : start + place + len(value)] = value
    data[start + 148 : start + 156] = b"%06o\0 " % tarfile.calc_chksums(data[start : start + 512])[0]
    return bytes(data[:start] + data[start : start + 1024] * chance.choice([0] * 20 + [2000]) + data[start:])


def tar_scan(_):
    with tarfile.open(fileobj=io.BytesIO(pack_sample(make_sample(1)) + bytes(1024))) as archive:
        ours = {member.name: archive.extractfile(member).read() for member in archive}
    official = sample_members(1, "random", "train", b"video") | sample_members(2, "frontal", "train", b"v")

    def make(chance):
        members, kind = dict(chance.choice([ours, official])), chance.randrange(4)
        if kind < 2:
            name = chance.choice([name for name in members if name.endswith(("json", "npz"))])
            members[name] = mutated(members[name], chance)
        tar = _tar(members, chance.choice([tarfile.PAX_FORMAT, tarfile.GNU_FORMAT]))
        return tar if kind < 2 else (_with_odd_header, mutated)[kind - 2](tar, chance)

    def read(tar):
        shard = Shard("a.tar", len(tar), "", "train")
        samples = list(scan_tar(lambda offset, size: tar[offset : offset + size], len(tar), "a.tar"))
        assert all(0 <= size <= len(tar) - offset for one in samples for offset, size in one.spans.values())
        index_to_bytes(index_table([read_row(sample, shard, "a.tar") for sample in samples]), [shard])

    return read, make


def manifest(_):
    shard, index = Shard("data/a.tar", 9, "ab", "train", "side", 3), StoredFile("index.parquet", 9, "ab")
    valid = Manifest("a", "None", shards=(shard,), index=index, card="pd4t", classes={"gait": ["a"]})
    text = json.dumps(json.loads(valid.to_bytes())).encode()

    def read(data):
        found = Manifest.parse(data, "a")
        assert all(
            isinstance(one, str) for one in (found.name, found.terms, found.card or "", *found.views())
        )
        hash((found.shards, found.index, found.to_bytes()))

    return read, lambda chance: mutated(text, chance)


TARGETS = {"tar_scan": tar_scan, "manifest": manifest}
"""Each takes a scratch folder, and gives the `read` and `make` of `only_refuses`."""
