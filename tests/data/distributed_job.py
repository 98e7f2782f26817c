"""A training job for `torchrun`: one epoch of DDP, with a checkpoint after its first step."""

import json
import sys
from pathlib import Path

import torch
import torch.distributed as dist

from synthgait_data import load_dataset
from synthgait_data.torch import loader

kind, source, out = sys.argv[1], sys.argv[2], Path(sys.argv[3])
if kind == "accelerate":
    from accelerate import Accelerator

    accelerator = Accelerator(cpu=True)
else:
    dist.init_process_group("gloo")

rows = load_dataset(source, split="train", streaming=kind == "accelerate").filter(
    lambda row: row["cadence"] > 90
)
batches = loader(rows, batch_size=4, shuffle=True, num_workers=1, size=(32, 24), num_frames=8)
model = torch.nn.Linear(3, 6)
if kind == "accelerate":
    model, batches = accelerator.prepare(model, batches)
    accelerator.register_for_checkpointing(batches)
else:
    model = torch.nn.parallel.DistributedDataParallel(model)

steps = []
for batch in batches:
    # The backward pass waits for every rank, so uneven batch counts would hang here.
    (model(batch["video"].float().mean((2, 3, 4))) - batch["labels"]).square().mean().backward()
    steps.append(batch["key"])
    if len(steps) == 1:
        state = batches.state_dict()
        if kind == "accelerate":
            accelerator.save_state(out / "checkpoint")

dist.barrier()
if kind == "accelerate":
    accelerator.load_state(out / "checkpoint")
else:
    batches.load_state_dict(state)
report = {"steps": steps, "state": state, "resumed": [batch["key"] for batch in batches]}
(out / f"rank{dist.get_rank()}.json").write_text(json.dumps(report))
dist.destroy_process_group()
