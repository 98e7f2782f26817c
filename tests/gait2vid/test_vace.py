import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from gait2vid.backends import vace
from gait2vid.backends.step_cache import StepCache
from gait2vid.backends.vace import VaceBackend
from gait2vid.backends.wan import choose_offload
from gait2vid.conditioning import encode_depth
from gait2vid.pretrained import ModelError
from synthgait_data.errors import SynthGaitError
from tests.gait2vid.tiny_models import save_vace

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")


@pytest.fixture(scope="module")
def backend(tmp_path_factory):
    return VaceBackend(save_vace(tmp_path_factory.mktemp("tiny-vace")), steps=2, device="cpu")


def control(frames=5, height=16, width=32, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (frames, height, width), np.uint8)


def spy(monkeypatch, owner, name):
    """The (arguments, result) of each call of a method."""
    calls, method = [], getattr(owner, name)

    def recording(*arguments, **options):
        calls.append((arguments, method(*arguments, **options)))
        return calls[-1][1]

    monkeypatch.setattr(owner, name, recording)
    return calls


def test_depth_is_inverse_with_one_range_for_the_clip():
    depth = np.array([[[2, 4, np.inf]], [[8, 4, np.inf]]], np.float32)
    assert encode_depth(depth).tolist() == [[[255, 128, 0]], [[64, 128, 0]]]


def test_defaults_are_the_papers():
    settings = VaceBackend().settings()
    assert settings["model"] == "Wan-AI/Wan2.1-VACE-14B-diffusers"
    assert (settings["steps"], settings["step_cache"]) == (50, 0.3)
    assert VaceBackend("1.3B").source == "Wan-AI/Wan2.1-VACE-1.3B-diffusers"


def test_without_a_gpu_or_weights_it_names_the_render_backend(monkeypatch, tmp_path):
    with pytest.raises(ModelError, match=r"Cannot load the model.*--backend render"):
        VaceBackend(str(tmp_path), device="cpu").check()
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(ModelError, match=r"GPU.*--backend render"):
        VaceBackend().check()


def test_frames_follow_from_depth_prompt_and_seed_alone(backend):
    first = backend.frames_from_control(control(), "a park", 1)
    for other in [(control(seed=1), "a park", 1), (control(), "a beach", 1), (control(), "a park", 2)]:
        assert not np.array_equal(first, backend.frames_from_control(*other))
    assert np.array_equal(
        first, pickle.loads(pickle.dumps(backend)).frames_from_control(control(), "a park", 1)
    )


@pytest.mark.parametrize(("count", "diffused"), [(1, 1), (5, 5), (6, 9), (8, 9)])
def test_every_frame_has_its_own_depth_and_an_open_mask(backend, monkeypatch, count, diffused):
    pipeline = vace.load(backend).pipeline
    conditions = spy(monkeypatch, pipeline, "preprocess_conditions")
    decoded = spy(monkeypatch, pipeline.vae, "decode")
    depth = control(count)
    frames = backend.frames_from_control(depth, "a park", 0)

    video, mask, _ = conditions[0][1]
    assert video.shape == (1, 3, diffused, 16, 32)
    assert np.allclose(video[0, :, :count], depth / 127.5 - 1, atol=1e-6)
    assert np.allclose(video[0, :, count:], depth[-1] / 127.5 - 1, atol=1e-6)
    assert (mask == 1).all()
    # The first frames are kept, as uint8 over the whole range, with no colour wrapped round.
    expected = (decoded[0][1][0][0].permute(1, 2, 3, 0).numpy()[:count] + 1) * 127.5
    assert frames.dtype == np.uint8
    assert np.abs(frames - expected).max() <= 0.501


def test_it_equals_the_pipeline_called_plainly(backend):
    depth = control()
    plain = vace.load(backend).pipeline(
        prompt="a park",
        negative_prompt=backend.negative_prompt,
        video=[Image.fromarray(frame).convert("RGB") for frame in depth],
        height=16,
        width=32,
        num_frames=5,
        num_inference_steps=2,
        generator=torch.Generator().manual_seed(4),
    )
    assert np.abs(backend.frames_from_control(depth, "a park", 4) - plain.frames[0] * 255).max() <= 0.51


@pytest.mark.parametrize(
    ("depth", "message"), [(control(width=40, height=30), "Use 32×32"), (control(83), "1 to 81 frames")]
)
def test_sizes_that_the_pipeline_would_change_are_refused_before_loading(depth, message):
    with pytest.raises(SynthGaitError, match=message):
        VaceBackend("nowhere/nothing").frames_from_control(depth, "a park", 0)


def test_frames_of_another_size_are_refused(backend, monkeypatch):
    monkeypatch.setattr(vace.load(backend), "generate", lambda *_: np.zeros((5, 16, 16, 3), np.uint8))
    with pytest.raises(ModelError, match="returned frames"):
        backend.frames_from_control(control(), "a park", 0)


def test_each_prompt_is_embedded_once(backend, monkeypatch):
    vace.load.cache_clear()
    calls = spy(monkeypatch, vace.load(backend).pipeline.text_encoder, "forward")
    for seed, prompt in enumerate(["a park", "a beach", "a park"]):
        backend.frames_from_control(control(1), prompt, seed)
    assert len(calls) == 3  # two prompts and the negative one


def test_a_prompt_that_is_cut_short_gets_a_warning(backend, caplog):
    backend.frames_from_control(control(1), "park " * 200, 0)
    assert "first 512 tokens" in caplog.text


@pytest.mark.parametrize(("threshold", "computed"), [(0, 10), (np.inf, 6)])
def test_a_cached_step_runs_no_block(backend, monkeypatch, threshold, computed):
    backend = replace(backend, steps=10, step_cache=threshold)
    wan = vace.load(backend)
    model = wan.pipeline.transformer
    calls = [spy(monkeypatch, blocks[-1], "forward") for blocks in (model.blocks, model.vace_blocks)]
    first = backend.frames_from_control(control(1), "a park", 0)
    assert [len(passes) for passes in calls] == [2 * computed] * 2
    assert wan.computed_steps == computed
    assert np.array_equal(first, backend.frames_from_control(control(1), "a park", 0))


@torch.no_grad()
def test_a_cached_pass_on_unchanged_input_equals_the_computed_one(backend):
    model = vace.load(backend).pipeline.transformer
    torch.manual_seed(0)
    latents, hints, texts = torch.randn(1, 16, 2, 4, 4), torch.randn(1, 96, 2, 4, 4), torch.randn(2, 1, 8, 16)

    def passes():
        return torch.cat([model(latents, torch.tensor([500]), text, None, hints)[0] for text in texts])

    computed = passes()
    with StepCache(model, threshold=np.inf, steps=50, passes_per_step=2) as cache:
        cached = [passes() for _ in range(7)][-1]
    assert cache.computed_steps == 5
    assert torch.allclose(cached, computed, atol=1e-5)


@pytest.mark.parametrize(("free_gib", "offload"), [(79, "none"), (47, "model"), (23, "blocks")])
def test_offloading_is_chosen_by_free_memory(free_gib, offload):
    assert choose_offload(free_gib << 30, 33 << 30, 11 << 30) == offload


@needs_gpu
@pytest.mark.parametrize("offload", ["auto", "model", "blocks"])
def test_offloading_leaves_the_frames_unchanged(backend, offload):
    backend = replace(backend, device="cuda", steps=10, step_cache=np.inf, offload="none")
    jobs = [(control(7), "a park", 0), (control(13), "a beach", 1)]
    expected = [backend.frames_from_control(*job) for job in jobs]
    assert vace.load(backend).pipeline.transformer.proj_out.weight.dtype == torch.bfloat16
    for job, frames in zip(jobs, expected, strict=True):
        assert np.array_equal(replace(backend, offload=offload).frames_from_control(*job), frames)
