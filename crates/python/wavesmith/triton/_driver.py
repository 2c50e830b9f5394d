"""The driver, through which Triton finds its target, loads what it has compiled, and launches it."""

import contextlib
import dataclasses
import functools
import importlib.util
import inspect
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any

import triton
from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase
from triton.runtime.autotuner import Autotuner
from triton.runtime.jit import JITFunction

from .._gpu import Gpu, gpu
from .._reports import CheckError, Finding, Run, source_line
from .._request import Options
from ._autotune import Policy, policy_of, prune_to_one
from ._launch import Binary, Signature
from ._tensor import adapt

__tracebackhide__ = True  # pytest then ends a traceback at the launch

Listener = Callable[[Run, str], None]
"""It gets a launch whose findings are errors, and a line that says which launch that was."""


def report(findings: Iterable[Finding], launch: str) -> str:
    return "\n".join([launch, *(str(finding) + source_line(finding.site.location) for finding in findings)])


def _raise(run: Run, launch: str) -> None:
    error = CheckError(report(run.findings, launch))
    error.run = run
    raise error


class Driver(DriverBase):
    """It is also its own `utils`, which in Triton's drivers is a module written in C."""

    def __init__(self, target: Gpu, device: int = 0, options: Options | None = None, autotune: Policy = "first") -> None:
        self.gpu = target
        self.options = options or Options()
        self.autotune = autotune
        self.allowed: set[str] = set()
        """The rules and kinds whose findings are dropped."""
        self.on_errors: Listener = _raise
        self.launches = 0
        self.utils = self
        self.launcher_cls = _Launcher
        self._device = device
        self._warned: dict[Any, Any] = {}

    def judge(self, run: Run, kernel: str) -> None:
        """Passes on a launch's findings."""
        file, line = _caller()
        launch = f"{file}:{line}: in the launch of {kernel} on {self.gpu.processor}"
        findings = [it for it in run.findings if self.allowed.isdisjoint({it.rule, it.kind})]
        if remarks := [it for it in findings if it.severity != "error"]:
            warnings.warn_explicit(report(remarks, launch), UserWarning, file, line, registry=self._warned)
        if errors := tuple(it for it in findings if it.severity == "error"):
            self.on_errors(dataclasses.replace(run, findings=errors), launch)

    @classmethod
    def is_active(cls) -> bool:
        return isinstance(triton.runtime.driver._active, cls)

    def get_current_target(self) -> Any:
        return GPUTarget("hip", self.gpu.processor, self.gpu.wave_size)

    def get_current_device(self) -> int:
        return self._device

    def set_current_device(self, device: int) -> None:
        """There is one."""

    def get_current_stream(self, device: int | None = None) -> int:
        return 0

    def get_device_capability(self, device: int | None = None) -> tuple[int, int]:
        return self.gpu.capability

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cuda", 0)

    def get_device_interface(self) -> Any:
        import torch

        return torch.cuda

    def get_benchmarker(self) -> Any:
        return triton.testing.do_bench

    def get_empty_cache_for_benchmark(self) -> None:
        """The emulator has no cache to flush."""

    def clear_cache(self, cache: None) -> None:
        """The emulator has no cache to flush."""

    def map_python_to_cpp_type(self, ty: str) -> str:
        from triton.backends.amd.driver import ty_to_cpp

        return str(ty_to_cpp(ty))

    def get_device_properties(self, device: int | None = None) -> dict[str, Any]:
        return {
            "arch": self.gpu.processor,
            "warpSize": self.gpu.wave_size,
            "max_shared_mem": self.gpu.lds_size,
            "max_num_regs": self.gpu.REGISTERS_PER_BLOCK,
            "multiprocessor_count": self.gpu.multiprocessors,
            "max_threads_per_sm": self.gpu.threads_per_multiprocessor,
            "sm_clock_rate": 1000 * self.gpu.clock_mhz,
            "mem_clock_rate": 1000 * self.gpu.memory_clock_mhz,
            "mem_bus_width": self.gpu.memory_bus_bits,
            "cooperativeLaunch": 1,
        }

    def load_binary(self, name: str, code: bytes, shared: int, device: int) -> tuple[Binary, Binary, int, int, int]:
        """The module, the function, its registers, its spilled registers and its most threads."""
        binary = Binary(name, code)
        vgprs, scratch_size, max_threads = binary.module.resources(name) or (0, 0, 0)
        return binary, binary, vgprs, scratch_size // 4, min(max_threads, self.gpu.MAX_THREADS_PER_BLOCK)

    def unload_module(self, module: Binary) -> None:
        """It goes with its last reference."""


class _Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self._source = source
        self._signature = Signature(source, metadata)

    def __call__(self, x: int, y: int, z: int, stream: int, binary: Binary, packed: object, about: object, enter: Any, leave: Any, *args: Any) -> None:
        driver = _activated[-1]
        if enter is not None:
            enter(about)
        driver.launches += 1
        run = self._signature.launch(binary, (x, y, z), args, driver.options, stream or 0)
        if leave is not None:
            leave(about)
        if run.findings:
            driver.judge(run, self._describe(binary))

    def _describe(self, binary: Binary) -> str:
        """Its constants tell which of an autotuner's configurations it is."""
        names = list(self._source.signature)
        constants = [f"{names[path[0]]}={value}" for path, value in getattr(self._source, "constants", {}).items() if len(path) == 1]
        return f"`{binary.name}`({', '.join([*constants, f'num_warps={self._signature.metadata.num_warps}'])})"


def _caller() -> tuple[str, int]:
    """The file and line of the user's launch."""
    frame: FrameType | None = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("wavesmith", "triton"):
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame else ("<unknown>", 0)


_activated: list[Driver] = []
"""The latest driver for each target, in the order of their use."""
_swapping = threading.RLock()


@contextlib.contextmanager
def standing_in(driver: Driver) -> Iterator[None]:
    with _swapping:
        previous = triton.runtime.driver._active
        triton.runtime.driver.set_active(driver)
        try:
            yield
        finally:
            triton.runtime.driver.set_active(previous)


def activate(
    mcpu: str,
    *,
    check: bool = False,
    jobs: int | None = None,
    timeout: float | None = None,
    shuffle: int | None = None,
    arithmetic: str | None = None,
    autotune: str | int = "first",
) -> None:
    """Makes wavesmith Triton's driver for the rest of the process, and PyTorch's `"cuda"` device if PyTorch is installed.

    Call it before anything asks which GPU there is. A later call changes the target and the options.

    Args:
        mcpu: The target, such as `gfx942`.
        check: Whether to look for defects. A launch that has an error raises `CheckError`.
        jobs: How many threads a launch uses, by default one for each core.
        timeout: Seconds after which a launch raises `LimitError`.
        shuffle: The seed of a random order of the waves, as for `wavesmith.Kernel.launch`.
        arithmetic: `"exact"` or `"fast"`, as for `wavesmith.Kernel.launch`.
        autotune: `"first"` takes an autotuner's first configuration that compiles and fits. A number starts the search at that one.
            `"all"` first runs each of them once, so that each is checked.
    """
    target = gpu(mcpu)
    # Triton keeps what it has compiled by the device's number, so each target needs its own.
    same = [driver for driver in _activated if driver.gpu == target]
    driver = Driver(target, same[0].get_current_device() if same else len(_activated), Options.of(check, jobs, timeout, shuffle, arithmetic), policy_of(autotune))
    if not _activated:
        _extend_triton()
    _activated[:] = [*(other for other in _activated if other.gpu != target), driver]
    triton.runtime.driver._default = driver
    triton.runtime.driver.set_active(driver)
    if importlib.util.find_spec("torch"):
        from .._torch import install

        install(target)


def _extend_triton() -> None:
    """A driver has no say in which arguments Triton takes, or in how many configurations it compiles."""

    def taking_arrays(run: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(run)
        def adapted(self: Any, /, *args: Any, grid: Any = None, **kwargs: Any) -> Any:
            positional, named = adapt(args, kwargs)
            return run(self, *positional, grid=grid, **named)

        return adapted

    JITFunction.run = taking_arrays(JITFunction.run)
    Autotuner.run = taking_arrays(Autotuner.run)
    Autotuner.prune_configs = lambda tuner, kwargs: prune_to_one(tuner, kwargs, _activated[-1].gpu, _activated[-1].autotune)
