import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from synthgait_data import load_dataset
from synthgait_data.torch import loader


@pytest.mark.parametrize("kind", ["ddp", "accelerate"])
def test_two_torchrun_processes_share_an_epoch_and_resume(kind, walks, tmp_path, free_port):
    launch = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {free_port}"
    command = [
        sys.executable,
        *launch.split(),
        Path(__file__).with_name("distributed_job.py"),
        kind,
        walks,
        tmp_path,
    ]
    loopback = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    subprocess.run(command, check=True, timeout=300, env=os.environ | loopback)
    first, second = (json.loads((tmp_path / f"rank{rank}.json").read_text()) for rank in range(2))

    # 17 rows in global batches of 8 would leave one rank without a third batch.
    rows = load_dataset(walks, split="train", cadence=(91, None))
    assert len(first["steps"]) == len(second["steps"]) == 3
    assert sorted(key for keys in first["steps"] + second["steps"] for key in keys) == list(rows["key"])
    assert (first["resumed"], second["resumed"]) == (first["steps"][1:], second["steps"][1:])

    alone = loader(rows, batch_size=5, shuffle=True, size=(32, 24))
    alone.load_state_dict(second["state"])
    rest = [key for batch in alone for key in batch["key"]]
    assert sorted(first["steps"][0] + second["steps"][0] + rest) == list(rows["key"])
