"""Chooses an autotuner's configuration. The emulator's times say nothing of a GPU's, so nothing is timed."""

from collections.abc import Callable
from typing import Any, Literal

from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.autotuner import Autotuner
from triton.runtime.errors import OutOfResources

from .._gpu import Gpu
from .._reports import refusal

Policy = Literal["first", "all"] | int

_prune = Autotuner.prune_configs


def policy_of(value: str | int) -> Policy:
    match str(value):
        case "first":
            return "first"
        case "all":
            return "all"
        case digits if digits.isdecimal():
            return int(digits)
    raise refusal(f"autotuning takes `first`, `all` or the number of a configuration, not {value!r}")


def require_fit(metadata: Any, gpu: Gpu) -> None:
    """Raises what Triton does when it loads a kernel that the GPU is too small for."""
    if metadata.shared > gpu.lds_size:
        raise OutOfResources(metadata.shared, gpu.lds_size, "shared memory")
    if metadata.num_warps * metadata.warp_size > gpu.MAX_THREADS_PER_BLOCK:
        raise OutOfResources(metadata.num_warps * metadata.warp_size, gpu.MAX_THREADS_PER_BLOCK, "threads")


def prune_to_one(tuner: Any, kwargs: dict[str, Any], gpu: Gpu, policy: Policy) -> list[Any]:
    """Stands in for `Autotuner.prune_configs`."""
    # Before 3.8, Triton times even a single configuration, and may store it on disk as the best.
    tuner.do_bench, tuner.cache_results = _untimed, False
    configs = list(_prune(tuner, kwargs))
    is_launch = kwargs.get("warmup") is False
    if len(configs) == 1 or not is_launch:
        return configs
    start = policy % len(configs) if isinstance(policy, int) else 0
    usable = (config for config in configs[start:] + configs[:start] if _is_usable(tuner, config, kwargs, gpu))
    if policy == "all":
        tried = list(usable)
        _run_each(tuner, tried, kwargs)
        usable = (config for config in tried)
    # If none is usable, launching the first raises the reason.
    chosen = next(usable, configs[0])
    # After tuning, Triton clears what `reset_to_zero` names, and programs count on it.
    tuner.pre_hook({**tuner.nargs, **kwargs, **chosen.all_kwargs()}, reset_only=True)
    return [chosen]


def _untimed(launch: Callable[[], None], quantiles: object) -> list[float]:
    return [0.0]


def _is_usable(tuner: Any, config: Any, kwargs: dict[str, Any], gpu: Gpu) -> bool:
    """Compiles it, and runs nothing."""
    options = {**kwargs, **config.all_kwargs()}
    if config.pre_hook:
        config.pre_hook({**tuner.nargs, **options})
    try:
        require_fit(tuner.fn.run(*tuner.nargs.values(), **{**options, "warmup": True}).metadata, gpu)
    except (OutOfResources, CompileTimeAssertionFailure):
        return False
    return True


def _run_each(tuner: Any, configs: list[Any], kwargs: dict[str, Any]) -> None:
    """Triton's own trial calls the hooks that reset and restore arguments."""

    def once(launch: Callable[[], None], quantiles: object) -> None:
        launch()

    tuner.do_bench = once
    for config in configs:
        tuner._bench(*tuner.nargs.values(), config=config, **kwargs)
    tuner.do_bench = _untimed
