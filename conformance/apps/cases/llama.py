"""llama.cpp runs SmolLM2-135M with every layer on the GPU. The variant is the weights' type.

TYPE-prompt times a prompt, and TYPE-split shares the layers between two GPUs.
"""

import kit

WEIGHTS, _, PHASE = kit.VARIANT.partition("-")
MODEL = ["-m", kit.MODELS / f"smollm2-{WEIGHTS}.gguf", "-t", kit.THREADS, "--no-warmup"]
DEVICE = {"gpu": ["-dev", "ROCm0,ROCm1" if PHASE == "split" else "ROCm0", "-ngl", "99"], "cpu": ["-dev", "none", "-ngl", "0"]}
# The model is sure of what follows, so rounding cannot change its choice.
PROMPT = "The days of the week, in their usual order, are Monday, Tuesday, Wednesday,"


def complete(device: str) -> str:
    options = ["-p", PROMPT, "-n", "3", "-c", "256", "--temp", "0", "-no-cnv", "--no-display-prompt"]
    return kit.run("llama-completion", *MODEL, *DEVICE[device], *options).strip()


def bench(units: int) -> list[str]:
    """A unit is a generated token, or a prompt of 64 tokens."""
    work = ["-p", "64", "-n", "0", "-r", str(units)] if PHASE else ["-p", "0", "-n", str(units), "-r", "1"]
    return ["llama-bench", *MODEL, *DEVICE[kit.MODE], *work]


if kit.MODE == "check":
    texts = complete("gpu"), complete("cpu")
    assert texts == ("Thursday, Friday",) * 2, f"the GPU and the CPU wrote {texts}"
elif kit.MODE == "gpu":
    kit.measure_command(bench, 1, 2 if PHASE else 4)
else:
    kit.measure_command(bench, 1, 32 if PHASE else 256)
