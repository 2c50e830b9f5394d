"""One function for one target, which needs no driver to be active."""

import copy
import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import triton
from triton._C.libtriton import get_cache_invalidating_env_vars
from triton.compiler import ASTSource, make_backend
from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import JITFunction, KernelInterface, compute_cache_key, create_function_from_signature

from .._gpu import Gpu, gpu
from .._reports import Finding, Run
from .._request import Options, Size
from ._autotune import Policy, policy_of, prune_to_one, require_fit
from ._driver import Driver, standing_in
from ._launch import Binary, Signature
from ._tensor import Tensor, adapt

_Grid = Size | Callable[[dict[str, Any]], Size]


class Kernel:
    """A `@triton.jit` or `@gluon.jit` function for one AMD target. As in Triton, `kernel[grid](*args, **options)` launches it.

    The function may be under `autotune` and `heuristics`. The launch returns a `Run`. `autotune` is as for `activate`,
    and the other options are as for `wavesmith.Kernel.launch`.
    """

    def __init__(
        self,
        function: Any,
        mcpu: str,
        *,
        check: bool = False,
        jobs: int | None = None,
        timeout: float | None = None,
        shuffle: int | None = None,
        arithmetic: str | None = None,
        autotune: str | int = "first",
    ) -> None:
        self._function = _retarget(function, gpu(mcpu), Options.of(check, jobs, timeout, shuffle, arithmetic), policy_of(autotune))

    def __getitem__(self, grid: _Grid) -> Callable[..., Run]:
        """`grid` counts programs, or is a function from the arguments by name to that."""
        return partial(self._launch, grid)

    def _launch(self, grid: _Grid, /, *args: object, **kwargs: object) -> Run:
        positional, named = adapt(args, kwargs)
        trials: list[Run] = []
        run: Run = self._function.run(*positional, grid=_Launch(grid, trials), warmup=False, **named)
        if len(trials) > 1:
            findings: dict[Finding, None] = dict.fromkeys(finding for trial in trials for finding in trial.findings)
            return dataclasses.replace(run, findings=tuple(findings))
        return run


@dataclasses.dataclass
class _Launch:
    """It passes through Triton's wrappers as the grid, and gathers the runs that autotuning makes."""

    grid: _Grid
    runs: list[Run]

    def __call__(self, arguments: dict[str, Any]) -> Size:
        if not callable(self.grid):
            return self.grid
        return self.grid({name: value.array if isinstance(value, Tensor) else value for name, value in arguments.items()})


def _retarget(function: Any, target: Gpu, options: Options, policy: Policy) -> Any:
    """Copies the wrappers around a function, so that what they remember is of this target alone."""
    if isinstance(function, JITFunction):
        return _Function(function, target, options)
    if not isinstance(function, KernelInterface) or not hasattr(function, "fn"):
        raise TypeError(f"a `@triton.jit` function is needed, not a {type(function).__name__}")
    wrapper = copy.copy(function)
    wrapper.fn = _retarget(function.fn, target, options, policy)
    if isinstance(wrapper, Autotuner):
        wrapper.cache = {}
        wrapper.prune_configs = partial(prune_to_one, wrapper, gpu=target, policy=policy)
    return wrapper


class _Function:
    """Stands in for a `JITFunction`, whose own `run` goes by the active driver."""

    def __init__(self, function: Any, target: Gpu, options: Options) -> None:
        self._gpu, self._options = target, options
        # As in Triton, what has been compiled lasts as long as the function.
        compilers = vars(function).setdefault("_wavesmith_compilers", {})
        key = target.processor, *sorted(get_cache_invalidating_env_vars().items())
        if key not in compilers:
            compilers[key] = _Compiler(function, target)
        self._compiler: _Compiler = compilers[key]

    def run(self, *args: Any, grid: _Launch, warmup: bool, **kwargs: Any) -> Any:
        bound, signature, binary = self._compiler.specialise(args, kwargs)
        if warmup:
            return signature
        require_fit(signature.metadata, self._gpu)
        grid.runs.append(signature.launch(binary, grid(bound), list(bound.values()), self._options))
        return grid.runs[-1]


class _Compiler:
    def __init__(self, function: Any, target: Gpu) -> None:
        self._function = function
        self._driver = Driver(target)
        self._backend = make_backend(self._driver.get_current_target())
        self._bind = create_function_from_signature(function.signature, function.params, self._backend)
        self._keys: dict[Any, Any] = {}
        self._compiled: dict[Any, tuple[Signature, Binary]] = {}

    def specialise(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[dict[str, Any], Signature, Binary]:
        """Triton's own binder picks types and hints, so that the code is what a launch on a GPU would compile."""
        function = self._function
        kwargs["debug"] = kwargs.get("debug", function.debug) or triton.knobs.runtime.debug
        for hook in function.pre_run_hooks:
            hook(*args, **kwargs)
        bound, specialization, options = self._bind(*args, **kwargs)
        key = compute_cache_key(self._keys, specialization, options), function.cache_key
        if key not in self._compiled:
            options, *description = function._pack_args(self._backend, kwargs, bound, specialization, options)
            source = _source_type(function)(function, *description)
            # A kernel can ask the active driver for its target while it is compiled.
            with standing_in(self._driver):
                compiled = triton.compile(source, target=self._driver.get_current_target(), options=options.__dict__)
            self._compiled[key] = Signature(source, compiled.metadata), Binary(compiled.name, compiled.kernel)
        return bound, *self._compiled[key]


def _source_type(function: Any) -> Any:
    if not function.is_gluon():
        return ASTSource
    from triton.experimental.gluon._runtime import GluonASTSource

    return GluonASTSource
