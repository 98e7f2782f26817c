"""What the vace backend costs on this GPU. It prints one JSON line for each run.

    python benchmarks/diffusion.py --model 14b --videos 6     # seconds for each video that curation keeps
    python benchmarks/diffusion.py --model 14b --random-weights --offload none model blocks

With --random-weights nothing is downloaded. The layers have their full sizes, so the time of a step and the
memory are real. How many steps the cache skips, and how many clips pass, depend on the trained weights.
"""

import argparse
import gc
import json
import string
import time
from dataclasses import replace

import diffusers
import numpy as np
import torch
import transformers

from gait2vid.backends import vace
from gait2vid.backends.step_cache import WARM_UP_STEPS
from gait2vid.backends.wan import Wan
from gait2vid.camera import HEIGHT, WIDTH
from gait2vid.prompts import Prompts

ARCHITECTURES = {
    "14b": {},  # the class's defaults
    "1.3b": {"num_attention_heads": 12, "ffn_dim": 8960, "num_layers": 30, "vace_layers": [*range(0, 30, 2)]},
}
UMT5_XXL = {"vocab_size": 256384, "d_model": 4096, "d_ff": 10240, "num_layers": 24, "num_heads": 64}


def kept_videos(backend, videos):
    from gait2vid.body import load_body
    from gait2vid.camera import draw_camera
    from gait2vid.curation import Curator
    from gait2vid.curation.fidelity import SMPL_LIMB_JOINTS
    from gait2vid.parametric import Walker
    from gait2vid.scene import Ground, Performance, Scene

    body, curator, rng = load_body(), Curator(), np.random.default_rng(0)
    curator.estimator.check()
    wan = vace.load(backend)
    kept, computed_steps, start = 0, [], time.perf_counter()
    for index in range(videos):
        performance = Performance.of(replace(Walker.draw(rng), steps=12).motion(body), body)
        view = ("front", "side", "random")[index % 3]
        camera = draw_camera(view, performance.heading, performance.vertices.reshape(-1, 3), rng)
        scene = Scene(performance, camera, Ground.draw(performance, rng))
        frames = backend.frames(scene, Prompts.built_in().choose(index, 0), index)
        scores = curator.score(frames, scene.joints_2d[:, SMPL_LIMB_JOINTS], scene.boxes)
        kept += not curator.limits.broken_by(scores)
        computed_steps.append(wan.computed_steps)
    seconds = time.perf_counter() - start
    return {
        "offload": wan.offload,
        "candidates": videos,
        "kept": kept,
        "computed_steps": computed_steps,
        "s_per_candidate": seconds / videos,
        "s_per_kept_video": seconds / kept if kept else None,
    }


def random_pipeline(model):
    pieces = ["<pad>", "</s>", "<unk>", "▁", *string.ascii_letters]
    with torch.device("cuda"):
        text_encoder = transformers.UMT5EncoderModel(transformers.UMT5Config(**UMT5_XXL)).bfloat16().cpu()
        transformer = diffusers.WanVACETransformer3DModel(**ARCHITECTURES[model])
    for name, weight in transformer.named_parameters():
        if set(name.split(".")).isdisjoint(transformer._keep_in_fp32_modules):  # as when it is loaded
            weight.data = weight.data.bfloat16()
    return diffusers.WanVACEPipeline(
        tokenizer=transformers.T5Tokenizer(vocab=[(piece, -1.0) for piece in pieces], extra_ids=0),
        text_encoder=text_encoder.eval(),
        vae=diffusers.AutoencoderKLWan().eval(),
        scheduler=diffusers.UniPCMultistepScheduler(prediction_type="flow_prediction", use_flow_sigmas=True),
        transformer=transformer.cpu().eval(),
    )


def step_costs(backend, frames):
    """One clip whose last step but one comes from the cache, and all the others from the blocks."""
    backend = replace(backend, steps=WARM_UP_STEPS + 2, step_cache=np.inf)
    pipeline = random_pipeline(backend.model)
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    wan = Wan(pipeline, backend)
    moments = []

    def note_time(*_):
        torch.cuda.synchronize()
        moments.append(time.perf_counter())

    pipeline.transformer.register_forward_pre_hook(note_time)
    pipeline.transformer.register_forward_hook(note_time)
    control = np.random.default_rng(0).integers(0, 256, (frames, HEIGHT, WIDTH), np.uint8)
    start = time.perf_counter()
    wan.generate(control, Prompts.built_in().choose(0, 0), 0)
    seconds = time.perf_counter() - start
    steps = np.diff(np.reshape(moments, (backend.steps, 2, 2))).sum(axis=(1, 2))  # two passes each
    return {
        "offload": wan.offload,
        "frames": frames,
        "first_step_s": steps[0],
        "computed_step_s": np.median(steps[1:WARM_UP_STEPS]),
        "cached_step_s": steps[WARM_UP_STEPS],
        "encode_and_decode_s": seconds - steps.sum(),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", choices=ARCHITECTURES, default="14b")
    parser.add_argument("--offload", nargs="+", default=["auto"])
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--videos", type=int, default=6)
    parser.add_argument("--random-weights", action="store_true")
    parser.add_argument("--frames", type=int, nargs="+", default=[81], help="with --random-weights")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        parser.exit(1, "This benchmark needs an NVIDIA GPU.\n")
    setting = {
        "gpu": torch.cuda.get_device_name(),
        "torch": torch.__version__,
        "diffusers": diffusers.__version__,
        "model": options.model,
        "weights": "random" if options.random_weights else "trained",
        "compile": options.compile,
    }
    for offload in options.offload:
        backend = vace.VaceBackend(options.model, offload=offload, compile=options.compile)
        for size in options.frames if options.random_weights else [options.videos]:
            vace.load.cache_clear()
            gc.collect()
            torch.cuda.reset_peak_memory_stats()
            result = (step_costs if options.random_weights else kept_videos)(backend, size)
            peak = {"peak_gib": torch.cuda.max_memory_allocated() / 2**30}
            print(json.dumps(setting | result | peak), flush=True)


if __name__ == "__main__":
    main()
