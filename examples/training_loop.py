"""Stream the side view into a PyTorch loop of your own. Stop it at any time: the same command resumes it.

python examples/training_loop.py synthgait-demo
"""

from pathlib import Path

import torch
import typer
from torch import nn

from synthgait_data import LABELS, load_dataset
from synthgait_data.torch import loader


def main(
    source: str,
    checkpoint: Path = Path("loop.pt"),
    epochs: int = 10,
    batch_size: int = 16,
    workers: int = 2,
    save_every: int = 50,
) -> None:
    # This reads the labels. Each video is fetched when its batch is made.
    rows = load_dataset(source, split="train", view="side")
    batches = loader(rows, batch_size=batch_size, shuffle=True, augment=True, num_workers=workers)
    labels = rows.to_pandas()[list(LABELS)].astype("float32")
    mean, spread = torch.tensor(labels.mean().tolist()), torch.tensor(labels.std().clip(1e-3).tolist())

    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv3d(3, 32, kernel_size=(2, 16, 16), stride=(2, 16, 16)),
        nn.GELU(),
        nn.AdaptiveAvgPool3d((16, 2, 2)),
        nn.Flatten(),
        nn.Linear(32 * 16 * 2 * 2, len(LABELS)),
    )
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

    # The loader is saved like the other two. A model with dropout would add torch's random state.
    parts = {"model": model, "optimizer": optimizer, "batches": batches}
    if checkpoint.exists():
        for name, state in torch.load(checkpoint, weights_only=True).items():
            parts[name].load_state_dict(state)

    def save() -> None:
        partial = checkpoint.with_suffix(".partial")
        torch.save({name: part.state_dict() for name, part in parts.items()}, partial)
        partial.replace(checkpoint)

    for epoch in range(batches.epoch, epochs):
        for step, batch in enumerate(batches, 1):
            target = (batch["labels"] - mean) / spread
            known = target.isfinite()  # a missing label is NaN
            loss = nn.functional.mse_loss(model(batch["video"] / 255)[known], target[known])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            print(f"epoch {epoch}, loss {loss.item():.4f}")
            if step % save_every == 0:
                save()
        save()


if __name__ == "__main__":
    typer.run(main)
