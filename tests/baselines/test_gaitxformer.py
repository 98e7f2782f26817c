import os
import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch.nn import functional

from synthgait_baselines import STT, GaitXFormer
from synthgait_baselines.checkpoint import read_record, write_tensors
from synthgait_baselines.devices import has_bfloat16
from synthgait_baselines.gaitxformer import model as model_module
from synthgait_baselines.gaitxformer.model import normalise
from synthgait_baselines.gaitxformer.presets import PRESETS
from synthgait_baselines.gaitxformer.speed import FastModel, blockwise_attention
from synthgait_baselines.rows import label_array
from synthgait_data import SynthGaitError
from tests.baselines.stand_ins import tiny_vjepa2

TINY = PRESETS["smoke"].model


def official_shapes():
    """From the authors' model definition, and not from ours."""
    layers = {"encoder.patch_embed.proj": (1024, 3, 2, 16, 16), "encoder.norm": (1024,)}
    block = {
        "attn.qkv": (3072, 1024),
        "attn.proj": (1024, 1024),
        "mlp.fc1": (4096, 1024),
        "mlp.fc2": (1024, 4096),
    }
    decoder = {"cross_attn.out_proj": (1024, 1024), "ffn.0": (2048, 1024), "ffn.3": (1024, 2048)}
    for prefix, count, parts in (("encoder.blocks", 24, block), ("cross_attn_layers", 3, decoder)):
        parts = parts | {"norm1": (1024,), "norm2": (1024,)}
        layers |= {f"{prefix}.{n}.{name}": shape for n in range(count) for name, shape in parts.items()}
    layers |= {f"gait_heads.{n}": (1, 1024) for n in range(6)}
    layers = {f"{name}.": shape for name, shape in layers.items()}
    layers |= {f"cross_attn_layers.{n}.cross_attn.in_proj_": (3072, 1024) for n in range(3)}
    shapes = {f"{name}weight": shape for name, shape in layers.items()}
    return (
        shapes | {f"{name}bias": shape[:1] for name, shape in layers.items()} | {"gait_tokens": (1, 6, 1024)}
    )


def save_official(path, monkeypatch, **changes):
    """Tagged for CUDA, as the real one is. Each tensor is one number, so the file is small."""
    weights = {name: torch.full((1,), 0.01).expand(shape) for name, shape in official_shapes().items()}
    with monkeypatch.context() as patch:
        patch.setattr(torch.serialization, "location_tag", lambda _: "cuda:0")
        torch.save({"model": {k: v for k, v in (weights | changes).items() if v is not None}}, path)
    return path


def test_the_official_checkpoint_loads_strictly(tmp_path, monkeypatch):
    save_official(tmp_path / "gaitxformer.pth.tr", monkeypatch)
    model = GaitXFormer.from_pretrained(tmp_path)
    assert len(model.state_dict()) == 341
    assert sum(weight.numel() for weight in model.parameters()) == 329_097_222
    assert model.device.type == "cpu" and not model.training

    for change in ({"gait_tokens": None}, {"surplus": torch.zeros(1)}):
        with pytest.raises(SynthGaitError, match=f"other.tr does not hold.*{next(iter(change))}"):
            GaitXFormer.from_pretrained(save_official(tmp_path / "other.tr", monkeypatch, **change))


def test_the_official_checkpoint_takes_its_units_from_the_training_split(
    tmp_path, monkeypatch, rendered, splits
):
    model = GaitXFormer.from_pretrained(save_official(tmp_path / "gaitxformer.pth.tr", monkeypatch))
    monkeypatch.setattr(model_module, "OFFICIAL_DATASET", str(rendered))
    labels = label_array(splits[0])
    assert model.label_scale().to_units(torch.ones(6)) == pytest.approx(labels.mean(0) + labels.std(0))


def test_a_pickle_is_not_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model": Trap()}, tmp_path / "model.pt")
    (tmp_path / "bare.pt").write_bytes(pickle.dumps(Trap()))
    for name, cause in (("model.pt", "more than weights"), ("bare.pt", "not a checkpoint")):
        with pytest.raises(SynthGaitError, match=cause):
            GaitXFormer.from_pretrained(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_the_encoder_equals_transformers_on_square_frames_and_follows_the_grid_on_others(tmp_path):
    reference = tiny_vjepa2(tmp_path)
    encoder, video = GaitXFormer.from_vjepa2(tmp_path).encoder, torch.randn(2, 3, 4, 48, 48)
    with torch.no_grad():
        torch.testing.assert_close(
            encoder(video), reference.get_vision_features(video.transpose(1, 2)), atol=2e-4, rtol=0
        )

        # Told each token's true place in its square grid, transformers is right on narrower frames too.
        places = torch.arange(18).view(2, 3, 3)[..., :2].flatten()[None]
        tokens = reference.encoder.embeddings(video[..., :32].transpose(1, 2))
        for layer in reference.encoder.layer:
            tokens = layer(tokens, places)[0]
        torch.testing.assert_close(
            encoder(video[..., :40]), reference.encoder.layernorm(tokens), atol=2e-4, rtol=0
        )


def test_the_decoder_is_torchs_post_norm_layer():
    model, tokens = GaitXFormer(replace(TINY, decoder="transformer")).eval(), torch.randn(2, 7, 48)
    reference = torch.nn.TransformerDecoderLayer(48, 2, 96, activation="gelu", batch_first=True).eval()
    ours = model.cross_attn_layers[0]
    reference.self_attn, reference.multihead_attn = ours.self_attn, ours.cross_attn
    reference.linear1, reference.linear2 = ours.ffn[0], ours.ffn[3]
    angles = np.arange(6)[:, None] / 10000 ** (np.arange(48) // 2 * 2 / 48)
    positions = torch.tensor(np.where(np.arange(48) % 2, np.cos(angles), np.sin(angles))).float()
    queries = reference((model.gait_tokens + positions).expand(2, -1, -1), tokens)
    expected = torch.cat([head(queries[:, n]) for n, head in enumerate(model.gait_heads)], dim=1)
    torch.testing.assert_close(model.decode(tokens), expected)


def test_black_is_normalised_as_any_other_colour():
    video = torch.tensor([0, 255], dtype=torch.uint8).expand(1, 3, 1, 1, 2)
    expected = (np.array([0, 1]) - np.array([[0.485], [0.456], [0.406]])) / [[0.229], [0.224], [0.225]]
    np.testing.assert_allclose(normalise(video)[0, :, 0, 0], expected, atol=1e-5)


def test_a_checkpoint_holds_its_shape_and_its_units(smoke_run, tmp_path):
    model, video = (
        GaitXFormer.from_pretrained(smoke_run),
        torch.randint(256, (2, 3, 8, 32, 32), dtype=torch.uint8),
    )
    again = GaitXFormer.from_pretrained(model.save_pretrained(tmp_path))
    assert again.config == TINY and again.summary == {
        "kind": "gaitxformer",
        "trained_on": "walks",
        "backends": ["render"],
    }
    np.testing.assert_array_equal(again.estimate(video), model.estimate(video))
    assert 50 < again.estimate(video)[0, 0] < 160


def test_a_checkpoint_that_was_halved_still_runs(smoke_run, tmp_path):
    model, video = GaitXFormer.from_pretrained(smoke_run), torch.ones(1, 3, 8, 32, 32, dtype=torch.uint8)
    exact = model.estimate(video)
    halved = GaitXFormer.from_pretrained(model.half().save_pretrained(tmp_path))
    np.testing.assert_allclose(halved.estimate(video), exact, rtol=0.01, atol=1e-3)


def test_unusable_checkpoints_are_named(smoke_run, tmp_path):
    whole = (smoke_run / "model.safetensors").read_bytes()
    (tmp_path / "cut").write_bytes(whole[:-100])
    save_file({"weight": torch.zeros(1)}, tmp_path / "foreign")
    write_tensors(tmp_path / "newer", {}, {"format_version": 99})
    write_tensors(tmp_path / "empty", {}, read_record(smoke_run / "model.safetensors"))
    causes = {"cut": "damaged", "foreign": "not a checkpoint", "newer": "version 99", "empty": "Missing key"}
    for name, cause in causes.items():
        with pytest.raises(SynthGaitError, match=f"{name}.*{cause}"):
            GaitXFormer.from_pretrained(tmp_path / name)
    with pytest.raises(SynthGaitError, match="no file or folder"):
        GaitXFormer.from_pretrained(tmp_path / "absent")
    with pytest.raises(SynthGaitError, match="gaitxformer, and stt is needed"):
        STT.from_pretrained(smoke_run)


def test_blockwise_attention_is_attention():
    parts = torch.randn(3, 2, 600, 2, 8).transpose(2, 3)
    torch.testing.assert_close(blockwise_attention(*parts), functional.scaled_dot_product_attention(*parts))


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_bfloat16_stays_close(tmp_path, device):
    if (device == "cuda" and not torch.cuda.is_available()) or not has_bfloat16(torch.device(device)):
        pytest.skip(f"needs a {device} device with bfloat16")
    tiny_vjepa2(tmp_path)
    video = torch.randn(1, 3, 4, 32, 48)
    exact, fast = (
        FastModel(GaitXFormer.from_vjepa2(tmp_path), device, kind, compile=device == "cuda").tokens(video)
        for kind in ("float32", "bfloat16")
    )
    assert 0.99 < torch.cosine_similarity(exact, fast.float(), dim=-1).min() < 1


def test_the_small_model_ignores_how_much_padding_its_batch_has():
    model = GaitXFormer(PRESETS["small"].model).eval()
    video = torch.randint(256, (2, 3, 32, 96, 64), dtype=torch.uint8)
    video[0, :, 12:] = 0
    with torch.no_grad():
        torch.testing.assert_close(
            model(normalise(video))[:1], model(normalise(video[:1])), atol=1e-5, rtol=0
        )
